// How the simulator stops: an exception, which the driver API's boundary turns into a result.

#ifndef INGOT_TOOLS_SIMULATORS_CUDA_FAILURE_H
#define INGOT_TOOLS_SIMULATORS_CUDA_FAILURE_H

#include "tools/simulators/cuda/DriverApi.h"

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace ingot::sim {

struct Failure {
  CUresult code;
  std::string text;
  unsigned lane = 0; ///< For a finding in a kernel: which lane of the running warp is at fault.
};

struct Hex {
  uint64_t value;
};

inline void append(std::string &text, std::string_view part) { text += part; }
template <std::integral T>
void append(std::string &text, T part) {
  text += std::to_string(part);
}
inline void append(std::string &text, Hex part) {
  std::array<char, 16> digits;
  text.append("0x").append(digits.data(),
                           std::to_chars(digits.begin(), digits.end(), part.value, 16).ptr);
}

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(CUresult code, const Parts &...parts) {
  throw Failure{code, concat(parts...)};
}

/// For instructions. The scheduler adds the kernel, the line, the block and the thread.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void failInLane(unsigned lane, CUresult code,
                                                       const Parts &...parts) {
  throw Failure{code, concat(parts...), lane};
}

/// For the loader.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void failAtLine(uint32_t line, const Parts &...parts) {
  throw Failure{CUDA_ERROR_INVALID_PTX, concat("PTX line ", line, ": ", parts...)};
}

} // namespace ingot::sim

#endif // INGOT_TOOLS_SIMULATORS_CUDA_FAILURE_H
