// Mutates protocol buffers and JSON one value at a time, so that they still parse.
//
// It knows no schema. A value's kind is the path of field numbers or keys that leads to it, and
// values of one kind are taken to be interchangeable: so a node gets another model's operator,
// attribute or input.

#ifndef INGOT_TEST_FUZZ_MUTATOR_H
#define INGOT_TEST_FUZZ_MUTATOR_H

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

namespace ingot::fuzz {

class Mutator {
public:
  /// `mutateBytes` knows no structure.
  // NOLINTNEXTLINE(bugprone-random-generator-seed): `mutate` seeds it.
  explicit Mutator(std::function<void(std::string &)> mutateBytes)
      : mutateBytes(std::move(mutateBytes)) {}

  std::string mutate(std::string_view input, unsigned seed);

private:
  /// False if `document` has no structure.
  bool mutateValue(std::string &document);
  void overwriteNumber(std::string &bytes);
  int64_t pickInteger(int64_t old);
  double pickReal();
  size_t below(size_t count) { return random() % count; }

  std::function<void(std::string &)> mutateBytes;
  std::mt19937_64 random;
  /// A sample of the values that have been seen, by their kind.
  std::unordered_map<uint64_t, std::vector<std::string>> seen;
};

} // namespace ingot::fuzz

#endif // INGOT_TEST_FUZZ_MUTATOR_H
