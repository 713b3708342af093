// Describes compiled code in the artifact's terms.

#ifndef INGOT_LIB_DRIVER_PACKAGE_H
#define INGOT_LIB_DRIVER_PACKAGE_H

#include "lib/driver/Code.h"
#include "lib/driver/artifact/ArtifactWriter.h"

#include <deque>

namespace ingot::driver {

/// The signature, the hashes and the fallbacks of a module that still has its function.
artifact::Manifest describeModel(ModuleOp module);

artifact::Device describeHost(const cpu::Machine &machine);

/// An artifact, and the bytes that it borrows from nowhere else.
struct Package {
  /// `module` holds the plan. It and `code` must outlive the package.
  Package(artifact::Manifest model, ModuleOp module, const Code &code, const Backends &backends);

  artifact::Artifact artifact;

private:
  /// Gives the size of them all.
  uint64_t addWeights(const Code &code, int64_t device, std::vector<artifact::WeightPiece> &pieces);
  void addGpu(const Code &code, const GpuCode &own, const cuda::Gpu &gpu);
  void addNpu(const Code &code, const npu::Npu &npu);

  std::deque<SmallVector<char, 0>> storage;
};

artifact::ElementType toArtifactType(Type element);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_PACKAGE_H
