// An error with a formatted message, for readers that leave it to their callers to say where.

#ifndef INGOT_LIB_FRONTENDS_PROBLEM_H
#define INGOT_LIB_FRONTENDS_PROBLEM_H

#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingot::frontends {

template <typename... Arguments>
llvm::Error problem(const char *format, Arguments &&...arguments) {
  return llvm::createStringError(llvm::formatv(format, std::forward<Arguments>(arguments)...));
}

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_PROBLEM_H
