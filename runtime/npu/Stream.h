// A command stream as Vela writes it: a header that says which NPU it is for, and the commands.

#ifndef INGOT_RUNTIME_NPU_STREAM_H
#define INGOT_RUNTIME_NPU_STREAM_H

#include "runtime/Memory.h"
#include "runtime/npu/Commands.h"

#include <string>
#include <vector>

namespace ingot::runtime::npu {

enum class Product : uint8_t { U55, U65, U85 };

/// An NPU's CONFIG and ID registers, or the values that a stream was compiled for.
struct Configuration {
  uint32_t config = 0;
  uint32_t id = 0;

  Product product() const { return Product(bitsOf(config, 28, 4)); }
  /// Multiply-adds in a cycle.
  int macs() const { return 1 << bitsOf(config, 0, 4); }
  /// As `--npu` spells it, such as "ethos-u65-256".
  std::string name() const;
  /// The name, and everything else that `runsOn` compares.
  std::string describe() const;
  /// By the rules of Arm's own driver.
  bool runsOn(const Configuration &hardware) const;
};

struct Stream {
  Configuration configuration;
  std::vector<uint32_t> words;
};

/// Reads the format called COP1, at any alignment. Throws `Error`.
Stream readStream(Bytes payload);

} // namespace ingot::runtime::npu

#endif // INGOT_RUNTIME_NPU_STREAM_H
