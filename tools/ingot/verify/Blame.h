// Finds the pass, or the kernel generator, that makes a case go wrong.
//
// The module is copied after every pass, and the reference path finishes each copy. So a pass is
// judged by what its output means, and not by the kernels that it leads to.

#ifndef INGOT_TOOLS_INGOT_VERIFY_BLAME_H
#define INGOT_TOOLS_INGOT_VERIFY_BLAME_H

#include "tools/ingot/verify/Lab.h"

namespace ingot::cli::verify {

/// A sentence such as "the pass ingot-fuse causes it". `given` must show a mismatch.
std::string findCause(const Lab &lab, Case &given);

} // namespace ingot::cli::verify

#endif // INGOT_TOOLS_INGOT_VERIFY_BLAME_H
