// Finds the files of a Paddle model, and reads its parameters.

#ifndef INGOT_LIB_FRONTENDS_PADDLE_FILES_H
#define INGOT_LIB_FRONTENDS_PADDLE_FILES_H

#include "lib/frontends/Frontend.h"
#include "lib/frontends/paddle/Program.h"

#include "llvm/ADT/StringMap.h"

namespace ingot::frontends::paddle {

enum class Format : uint8_t { None, Pir, Legacy };

/// By the start of a file's content.
Format formatOf(StringRef bytes);

/// The value of each parameter that is read, by its name. Every stored record is checked against
/// the program. `file` is the program's.
FailureOr<llvm::StringMap<ElementsAttr>> loadWeights(FileLineColLoc file, const Program &program,
                                                     const WeightsOptions &options);

} // namespace ingot::frontends::paddle

#endif // INGOT_LIB_FRONTENDS_PADDLE_FILES_H
