// A plan as the page shows it: a graph of steps, their kernels, and the memory between them.

#ifndef INGOT_LIB_DRIVER_REPORT_PROGRAM_H
#define INGOT_LIB_DRIVER_REPORT_PROGRAM_H

#include "lib/driver/report/Origins.h"

namespace ingot::driver::report {

/// The values of symbols for which dynamic amounts are counted and drawn.
struct Sizes {
  /// A symbol that has no value yet gets a typical one.
  int64_t evaluate(const Dim &dim);

  std::map<std::string, int64_t> values;
};

/// The fields "steps", "kernels" and "arenas".
llvm::json::Object describeProgram(ModuleOp module, Sizes &sizes, Origins &origins);

} // namespace ingot::driver::report

#endif // INGOT_LIB_DRIVER_REPORT_PROGRAM_H
