// The functions that the library exports. No exception leaves them.

#include "tools/simulators/npu/File.h"

#include <bit>
#include <fcntl.h>

using namespace ingot::sim::npu;

struct ingot::runtime::npu::SimulatedFile : File {
  using File::File;
};

namespace {

/// Keeping a report allocates nothing, since it may be of a lack of memory.
thread_local std::array<char, 512> report;

/// Gives zero or a value of `errno`, which is `onFinding` for anything but a refusal.
template <typename Body>
int guarded(int onFinding, Body body) noexcept {
  auto keep = [](std::string_view text) {
    report[text.copy(report.data(), report.size() - 1)] = 0;
  };
  keep("");
  try {
    body();
    return 0;
  } catch (const Refusal &refusal) {
    keep(refusal.what());
    return refusal.number;
  } catch (const std::bad_alloc &) {
    keep("out of memory");
    return ENOMEM;
  } catch (const std::exception &error) {
    keep(error.what());
    return onFinding;
  }
}

} // namespace

SimulatedFile *ingotNpuOpen(uint32_t config, uint32_t id, int *descriptor) {
  SimulatedFile *opened = nullptr;
  guarded(EINVAL, [&] {
    auto file = std::make_unique<SimulatedFile>(chooseHardware({config, id}));
    *descriptor = fcntl(file->descriptor(), F_DUPFD_CLOEXEC, 0);
    if (*descriptor < 0)
      throw Finding("cannot share its memory: ", std::generic_category().message(errno));
    opened = file.release();
  });
  return opened;
}

void ingotNpuClose(SimulatedFile *file) { delete file; }

/// As with the real driver, a wait for a job that failed succeeds.
int ingotNpuIoctl(SimulatedFile *file, unsigned long request, void *argument) {
  return guarded(0, [&] { file->serve(request, argument); });
}

int ingotNpuExecute(const void *payload, size_t size, const uint64_t *bases, const size_t *sizes,
                    size_t count) {
  return guarded(EINVAL, [&] {
    Stream stream = readStream({static_cast<const std::byte *>(payload), size});
    Configuration hardware = chooseHardware(stream.configuration);
    if (!stream.configuration.runsOn(hardware))
      throw Finding("the commands are for ", stream.configuration.describe(), ", but the NPU is ",
                    hardware.describe());
    if (count > kRegionCount)
      throw Finding("there are ", count, " regions, of at most ", kRegionCount);
    Regions regions;
    for (size_t region = 0; region < count; ++region)
      regions[region] = {std::bit_cast<std::byte *>(bases[region]), sizes[region]};
    Machine(Model(hardware), regions).run(stream.words);
  });
}

const char *ingotSimulatorReport() { return report[0] ? report.data() : nullptr; }
