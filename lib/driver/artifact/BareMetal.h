// Writes a model that lies wholly on an NPU as C, for Arm's bare-metal core driver.

#ifndef INGOT_LIB_DRIVER_ARTIFACT_BAREMETAL_H
#define INGOT_LIB_DRIVER_ARTIFACT_BAREMETAL_H

#include "lib/driver/artifact/ArtifactWriter.h"

namespace ingot::artifact {

/// How one of the model's inputs or outputs corresponds to one of the program's.
struct Handover {
  struct Quantization {
    float scale;
    int64_t zero, least, most;
  };
  struct Axis {
    int64_t extent, stride;
  };

  /// Which of the program's inputs or outputs it is. An input that nothing reads is none.
  std::optional<size_t> port;
  /// As the NPU has it.
  ElementType type = ElementType::I8;
  std::vector<int64_t> shape;
  /// If the model's tensor is of floats. The integers are of the NPU's type.
  std::optional<Quantization> quantization;
  /// Otherwise the model's elements are the NPU's, with these bits flipped.
  uint32_t flippedBits = 0;
  /// Nested loops that visit the destination's elements in order, and their strides in the source.
  std::vector<Axis> loops;
};

/// In the signature's order.
struct Handovers {
  std::vector<Handover> inputs, outputs;
};

/// Why `path` cannot name the source file, if it cannot. Its stem starts every name in the code.
[[nodiscard]] support::Failure checkBareMetalPath(const std::string &path);

/// Writes `NAME.c` and `NAME.h`, where `path` is the first or `NAME`. The artifact's last device is
/// an NPU with one program.
[[nodiscard]] support::Failure writeBareMetal(const Artifact &artifact, const Handovers &handovers,
                                              const std::string &path) noexcept;

} // namespace ingot::artifact

#endif // INGOT_LIB_DRIVER_ARTIFACT_BAREMETAL_H
