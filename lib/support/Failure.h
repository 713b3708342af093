// How code that can use neither LLVM nor abseil reports a failure.

#ifndef INGOT_LIB_SUPPORT_FAILURE_H
#define INGOT_LIB_SUPPORT_FAILURE_H

#include <optional>
#include <string>

namespace ingot::support {

/// Empty for success; otherwise a message for the user, such as "cannot write 'm.ingot': ...".
using Failure = std::optional<std::string>;

} // namespace ingot::support

#endif // INGOT_LIB_SUPPORT_FAILURE_H
