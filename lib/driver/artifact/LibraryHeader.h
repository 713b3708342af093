// The C header of a model's own library, and the names that go with it.

#ifndef INGOT_LIB_DRIVER_ARTIFACT_LIBRARYHEADER_H
#define INGOT_LIB_DRIVER_ARTIFACT_LIBRARYHEADER_H

#include "lib/driver/artifact/ArtifactWriter.h"

namespace ingot::artifact {

/// "resnet" for "out/libresnet.so.1".
std::string libraryNameOf(const std::string &path);
/// Why `name` cannot start the names in a library, if it cannot.
[[nodiscard]] support::Failure checkLibraryName(const std::string &name);

/// NAME.h, beside the library at `path`.
std::string headerPathOf(const std::string &path, const std::string &name);
/// Refuses to replace a header that someone wrote.
[[nodiscard]] support::Failure checkHeaderPath(const std::string &path);

/// It has all of ingot/runtime.h under the library's name, and a function for each tensor.
std::string generateLibraryHeader(const Bundle &bundle, const std::string &name,
                                  bool isStatic) noexcept;

} // namespace ingot::artifact

#endif // INGOT_LIB_DRIVER_ARTIFACT_LIBRARYHEADER_H
