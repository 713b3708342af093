// The state of an Ethos-U55 or U65 while it runs a command stream: registers, regions and tables.
//
// Commands run one after another, and an operation reads all of its input before it writes. Every
// access to memory goes through `Machine::memory`, which checks it.

#ifndef INGOT_TOOLS_SIMULATORS_NPU_MACHINE_H
#define INGOT_TOOLS_SIMULATORS_NPU_MACHINE_H

#include "runtime/Error.h"
#include "runtime/npu/Api.h"
#include "runtime/npu/Stream.h"

#include <bitset>
#include <map>

namespace ingot::sim::npu {

using namespace runtime::npu;
using runtime::concat;

/// Something that is wrong, or that the simulator does not know.
class Finding : public std::runtime_error {
public:
  template <typename... Parts>
  explicit Finding(const Parts &...parts) : std::runtime_error(concat(parts...)) {}
};

std::string hex(uint64_t number);

constexpr int64_t signExtend(uint64_t value, int bits) {
  return int64_t(value << (64 - bits)) >> (64 - bits);
}

/// What differs between configurations, as far as results depend on it.
struct Model {
  /// Throws for one that is not simulated.
  explicit Model(const Configuration &configuration);

  int addressBits;
  /// They take alternate output channels.
  int cores;
  /// The output channels that a core computes at once.
  int microblockDepth;
  /// The internal memory of a core. Its last `kTableBytes` hold the lookup tables.
  int64_t sharedBytes;
};

using Regions = std::array<std::span<std::byte>, kRegionCount>;

class Machine {
public:
  static constexpr int64_t kTableBytes = 2048;

  Machine(const Model &model, const Regions &regions) : model(model), regions(regions) {}

  /// Throws `Finding`.
  void run(std::span<const uint32_t> words);

  /// The command that last set a register. These all throw if none has.
  const Command &setting(Code code) const;
  uint32_t operator[](Code code) const { return setting(code).parameter; }
  int64_t size(Code code) const { return setting(code).parameter + 1; }
  int64_t address(Code code) const;
  int64_t stride(Code code) const { return signExtend(address(code), model.addressBits); }
  /// The cores that share the output channels.
  int activeCores() const;

  std::span<std::byte> memory(const char *what, uint32_t region, int64_t offset,
                              int64_t bytes) const;
  std::span<const std::byte> table(int64_t offset, int64_t bytes) const;

  const Model model;

private:
  void execute(const Command &command);
  void copy();
  /// Calls `visit` with the offset of each run of bytes on one side of a copy.
  template <typename Visit>
  void forEachRun(Code region, Code start, int64_t runs, Visit visit) const;

  Regions regions;
  std::map<Code, Command> registers;
  std::array<std::byte, kTableBytes> tables{};
  std::bitset<kTableBytes> isLoaded;
};

/// The operations. Each is in the file of its name.
void convolve(const Machine &machine, bool isDepthwise);
void pool(const Machine &machine, uint32_t mode);
void elementwise(const Machine &machine, uint32_t mode);

} // namespace ingot::sim::npu

#endif // INGOT_TOOLS_SIMULATORS_NPU_MACHINE_H
