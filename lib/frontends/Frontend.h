// Turns a model file of any supported format into a module of the graph dialect.

#ifndef INGOT_LIB_FRONTENDS_FRONTEND_H
#define INGOT_LIB_FRONTENDS_FRONTEND_H

#include "dialects/graph/Dim.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <string>
#include <vector>

namespace ingot::frontends {

/// From --weights, --weights-key and --partial-weights.
struct WeightsOptions {
  /// Empty if the model keeps its own.
  std::string path;
  /// The dotted path of the weights in the checkpoint, where "." is its top. Empty to find them.
  std::string key;
  bool isPartial = false;
};

/// From --shape, --dim and --freeze. Each that matches nothing, or contradicts the model, is an
/// error that lists what exists.
struct InputOptions {
  struct FixedShape {
    std::string input;
    std::vector<int64_t> shape;
  };
  /// `name` is a symbol, or INPUT:AXIS. Equal bounds fix it.
  struct Range {
    std::string name;
    int64_t min, max;
  };
  /// The value of an input that becomes a constant.
  struct Frozen {
    std::string input;
    /// As graph IR spells it: "f32", "si64" or "i1".
    std::string element;
    std::vector<int64_t> shape;
    std::string bytes;
  };

  std::vector<FixedShape> shapes;
  std::vector<Range> dims;
  std::vector<Frozen> frozen;
  WeightsOptions weights;
};

/// On a module: how a call's nested arguments and result are made of its inputs and outputs, as
/// JSON.
inline constexpr StringLiteral kStructureAttr = "graph.structure";

/// Tells the format by content. Null after reported errors.
///
/// The module has one function, @main. Its arguments and results are named, and
/// each extent of an argument is a number or a plain symbol. Weights stay in the mapped files.
OwningOpRef<ModuleOp> importModel(MLIRContext &context, StringRef given,
                                  const InputOptions &options);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_FRONTEND_H
