// How launches become steps, and how their work is counted.

#include "runtime/Timeline.h"
#include "runtime/Reader.h"
#include "test/runtime/Fixtures.h"

namespace ingot::test {
namespace {

using runtime::evaluate;
using enum artifact::Term::Kind;

constexpr std::array<int64_t, 2> kWords = {0, 7};

TEST(Timeline, EvaluatesFormulasOverALaunchsWords) {
  EXPECT_EQ(evaluate({{Word, 1}, {Number, 3}, {Multiply}, {Number, -1}, {Add}}, kWords), 20);
  EXPECT_EQ(evaluate({{Number, 5}, {Number, -7}, {Number, 2}, {FloorDivide}, {Add}}, kWords), 1);
  EXPECT_EQ(evaluate({{Word, 1}, {Number, 4}, {Min}, {Number, 2}, {Max}}, kWords), 4);
}

TEST(Timeline, AFormulaThatMakesNoSenseIsUnknown) {
  for (const artifact::Formula &formula :
       std::vector<artifact::Formula>{{},
                                      {{Word, 2}},
                                      {{Word, -1}},
                                      {{Number, 1}, {Add}},
                                      {{Number, 1}, {Number, 1}},
                                      {{Number, 1}, {Word, 0}, {FloorDivide}},
                                      {{Number, 1}, {Number, 1}, {artifact::Term::Kind{99}}}})
    EXPECT_EQ(evaluate(formula, kWords), -1);
}

TEST(Timeline, TheEntriesOfOneVisitAreOneStep) {
  std::array<artifact::Site, 1> sites = {{{.multiplyAdds = {{Word, 1}}}}};
  runtime::Timeline timeline(sites);
  // Two rounds of a kernel with two entries, and then a site that the table lacks.
  for (auto [kernel, site] : {std::pair{3, 1}, {4, 1}, {3, 1}, {4, 1}, {5, 2}})
    timeline.addLaunch({.kernel = kernel, .wordCount = 2, .words = kWords.data(), .site = site},
                       runtime::Timeline::now());
  ASSERT_EQ(timeline.launches.size(), 5U);
  ASSERT_EQ(timeline.steps.size(), 3U);
  EXPECT_EQ(timeline.steps[1].start_ns, timeline.launches[2].start_ns);
  EXPECT_EQ(timeline.steps[1].end_ns, timeline.launches[3].end_ns);
  EXPECT_EQ(timeline.steps[1].multiply_adds, 7);
  EXPECT_EQ(timeline.steps[2].site, -1);
}

TEST(Timeline, SitesSurviveTheArtifact) {
  artifact::Artifact artifact = lookupArtifact();
  artifact.manifest.sites = {
      {"k", "f32[2]", {"a", "b"}, "m", "n.py:1", {{Word, 1}}, {{Number, -2}}}, {}};
  std::vector<std::byte> bytes = pack(artifact);
  EXPECT_EQ(readArtifact(bytes, runtime::Verify::Everything).manifest, artifact.manifest);

  ModuleHandle module = load(bytes);
  const ingot_site_info *site = ingot_module_site(module.get(), 0);
  ASSERT_EQ(site->layer_count, 2U);
  EXPECT_STREQ(site->layers[1], "b");
  EXPECT_STREQ(site->source, "n.py:1");
  EXPECT_EQ(ingot_module_site(module.get(), 2), nullptr);
  EXPECT_EQ(ingot_profile_step(createContext(module).get(), 0, 0), nullptr);
}

} // namespace
} // namespace ingot::test
