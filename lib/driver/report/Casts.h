// Notes the casts that the compiler adds to a model.

#ifndef INGOT_LIB_DRIVER_REPORT_CASTS_H
#define INGOT_LIB_DRIVER_REPORT_CASTS_H

#include "lib/driver/report/Origins.h"

#include "mlir/Pass/PassManager.h"

namespace ingot::driver::report {

struct InsertedCast {
  /// Of the first op that reads it.
  Location location;
  graph::TensorType from;
  Type to;
  bool isForPrecision;
  /// Whether it is done while compiling.
  bool isOfConstant;
  std::string why;
};

/// Has `passes` append to `casts` those that unifying types and lowering the precision make.
void watchCasts(PassManager &passes, std::vector<InsertedCast> &casts);

llvm::json::Array describeCasts(ArrayRef<InsertedCast> casts, Origins &origins);

} // namespace ingot::driver::report

#endif // INGOT_LIB_DRIVER_REPORT_CASTS_H
