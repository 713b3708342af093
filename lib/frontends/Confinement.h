// The one way to open a file that another file names. It keeps a model from copying any of the
// user's files into the compiled module.

#ifndef INGOT_LIB_FRONTENDS_CONFINEMENT_H
#define INGOT_LIB_FRONTENDS_CONFINEMENT_H

#include "lib/frontends/MappedFile.h"

namespace ingot::frontends {

/// Opens `name` in the folder of the file `owner`, if with all links followed it lies below
///
/// - that folder;
/// - the folder of the owner's target, where the owner is itself a link; or
/// - the blobs of the Hugging Face cache whose snapshot holds the owner.
///
/// An `owner` that ends in a slash is the folder itself. The error is a reason without the path.
llvm::Expected<std::shared_ptr<MappedFile>> openBeside(StringRef owner, StringRef name);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_CONFINEMENT_H
