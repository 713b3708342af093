// Imports PaddlePaddle's inference models, in the formats of Paddle 3 and of Paddle 2.

#ifndef INGOT_LIB_FRONTENDS_PADDLE_IMPORTER_H
#define INGOT_LIB_FRONTENDS_PADDLE_IMPORTER_H

#include "lib/frontends/Frontend.h"

namespace ingot::frontends::paddle {

/// The program in the folder `given`, or the one that it names without a suffix, as Paddle's own
/// functions take it. Any other path comes back as it is.
FailureOr<std::string> findProgram(MLIRContext &context, StringRef given);
bool isProgram(StringRef bytes);
/// What is wrong with a file of no known format, if its name says that it is Paddle's.
std::optional<StringRef> explainUnreadable(StringRef name, StringRef bytes);

/// `location` names the file that holds `bytes`. Null after reported errors.
OwningOpRef<ModuleOp> importPaddle(FileLineColLoc location, StringRef bytes,
                                   const InputOptions &options);

} // namespace ingot::frontends::paddle

#endif // INGOT_LIB_FRONTENDS_PADDLE_IMPORTER_H
