// Writes a compiled model as a .ingot module or as a standalone executable.
// The same artifact always gives the same bytes.

#ifndef INGOT_LIB_DRIVER_ARTIFACT_ARTIFACTWRITER_H
#define INGOT_LIB_DRIVER_ARTIFACT_ARTIFACTWRITER_H

#include "lib/support/AtomicFile.h"
#include "runtime/Manifest.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ingot::artifact {

/// Bytes that belong at `offset` in the weights segment.
struct WeightPiece {
  uint64_t offset = 0;
  std::span<const std::byte> bytes;
};

/// What a device other than the host is given. Weights are laid out as the host's are.
struct DevicePayload {
  std::vector<CodeUnit> units;
  std::vector<WeightPiece> weights;
  uint64_t weightsSize = 0;
};

/// A model for one CPU. The spans are borrowed, and are streamed to the output with no copy.
struct Artifact {
  Manifest manifest;
  /// An ELF shared object that exports `abi::kProgramSymbol`.
  std::span<const std::byte> hostCode;
  /// The host's weights, in any order and without overlap. Gaps hold zeros.
  std::vector<WeightPiece> weights;
  /// Pads the weights with zeros to this size, if the last piece ends before it.
  uint64_t weightsSize = 0;
  /// One for each of the manifest's devices after the host.
  std::vector<DevicePayload> payloads;
};

/// Everything in a module.
struct Bundle {
  Bundle(const Artifact &only) : variants(&only, 1) {}
  Bundle(std::span<const Artifact> variants, std::string weightsPath)
      : variants(variants), weightsPath(std::move(weightsPath)) {}

  /// The best first. The runtime takes the first that its CPU can run.
  std::span<const Artifact> variants;
  /// If set, the weights go to this file, and the module records its name.
  std::string weightsPath;
};

/// Replaces `path` with the module. A failure leaves an earlier file untouched.
[[nodiscard]] support::Failure writeModule(const Bundle &bundle, const std::string &path) noexcept;

/// Likewise, with a copy of the program at `runnerPath` that has the module appended to it.
[[nodiscard]] support::Failure writeExecutable(const Bundle &bundle, const std::string &runnerPath,
                                               const std::string &path) noexcept;

/// Replaces the contents of `buffer` with the module, for `ingot_module_load_memory`.
[[nodiscard]] support::Failure writeModuleToMemory(const Bundle &bundle,
                                                   std::vector<std::byte> &buffer) noexcept;

/// Likewise for `abi::Linked`, and so without the host's code. A weights file joins `files`.
[[nodiscard]] support::Failure writeLinkedModule(const Bundle &bundle,
                                                 std::vector<std::byte> &buffer,
                                                 support::OutputFiles &files) noexcept;

} // namespace ingot::artifact

#endif // INGOT_LIB_DRIVER_ARTIFACT_ARTIFACTWRITER_H
