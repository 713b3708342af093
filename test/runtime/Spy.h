// A driver library that hands every call to the test, which can count, fail or forward it.

#ifndef INGOT_TEST_RUNTIME_SPY_H
#define INGOT_TEST_RUNTIME_SPY_H

#include <array>
#include <cstdint>

namespace ingot::test {

/// The driver takes only integers and pointers, and each of those travels in a word of its own. So
/// the longest list serves every function; what a function does not take is garbage.
using Words = std::array<uint64_t, 11>;

struct Spy {
  virtual ~Spy() = default;
  virtual uint64_t onCall(const char *symbol, const Words &words) = 0;
};

/// The library's `Spy *`.
inline constexpr const char *kSpySymbol = "ingotSpy";

} // namespace ingot::test

#endif // INGOT_TEST_RUNTIME_SPY_H
