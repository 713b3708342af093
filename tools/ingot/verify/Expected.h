// Matches the user's expected arrays to a model's outputs, and to values inside it.

#ifndef INGOT_TOOLS_INGOT_VERIFY_EXPECTED_H
#define INGOT_TOOLS_INGOT_VERIFY_EXPECTED_H

#include "tools/ingot-run/Npz.h"
#include "tools/ingot/verify/Lab.h"

namespace ingot::cli::verify {

struct Expected {
  /// An array goes by the name of an output, a node or a module, in that order. Arrays that were
  /// saved without names are the outputs in turn. `arrays` and `model` must outlive the result.
  static absl::StatusOr<Expected> match(const Arrays &arrays, ModuleOp model);

  /// One for each output, or null.
  std::vector<const Array *> outputs;

  struct Inner {
    /// The last that its node or its module computes, of those that have the array's shape.
    Value value;
    const Array *array;
  };
  /// In the model's order.
  std::vector<Inner> inner;
};

} // namespace ingot::cli::verify

#endif // INGOT_TOOLS_INGOT_VERIFY_EXPECTED_H
