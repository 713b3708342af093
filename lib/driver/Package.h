// Describes compiled code in the artifact's terms.

#ifndef INGOT_LIB_DRIVER_PACKAGE_H
#define INGOT_LIB_DRIVER_PACKAGE_H

#include "lib/driver/Code.h"
#include "lib/driver/artifact/ArtifactWriter.h"

#include <deque>

namespace ingot::driver {

/// The signature and the fingerprint of a module that still has its function.
artifact::Manifest describeModel(ModuleOp module);

/// An artifact, and the bytes that it borrows from nowhere else.
struct Package {
  /// `code` must outlive the package.
  Package(artifact::Manifest model, const Code &code, const cpu::Machine &machine);

  artifact::Artifact artifact;
  std::deque<SmallVector<char, 0>> storage;
};

artifact::ElementType toArtifactType(Type element);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_PACKAGE_H
