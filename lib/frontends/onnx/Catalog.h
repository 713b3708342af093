// What each node of a model calls: one of the model's own functions, a supported operator, or
// nothing that Ingot knows.

#ifndef INGOT_LIB_FRONTENDS_ONNX_CATALOG_H
#define INGOT_LIB_FRONTENDS_ONNX_CATALOG_H

#include "dialects/graph/Locations.h"
#include "lib/frontends/onnx/Operators.h"

#include <map>

namespace ingot::frontends::onnx {

bool isStandardDomain(StringRef domain);
/// "Relu" or "com.microsoft.Gelu", as in the tables of operators.
std::string qualifiedName(StringRef domain, StringRef name);
graph::Origin originOf(const NodeProto &node);

class Catalog {
public:
  explicit Catalog(const ModelProto &model);

  /// Checks the opsets and the functions that the model declares. Nothing can be imported unless
  /// this succeeds.
  LogicalResult readDeclarations(Location location);
  /// Lists, in one error, the unsupported operators of all graphs and of the functions in use.
  LogicalResult reportUnsupported(Location location) const;

  /// A function takes precedence, since it may redefine a standard name. Null if there is none.
  const FunctionProto *findFunction(const NodeProto &node) const;
  const Operator *findOperator(const NodeProto &node) const;
  /// The version of the standard operators in `function`, or for null, in the model's graph.
  int64_t getOpset(const FunctionProto *function) const { return opsets.at(function); }

private:
  /// A domain, which is empty for the standard one, a name and an overload.
  using Key = std::tuple<StringRef, StringRef, StringRef>;
  static Key keyOf(StringRef domain, StringRef name, StringRef overload);

  const ModelProto &model;
  std::map<Key, const Operator *> operators;
  std::map<Key, const FunctionProto *> functions;
  llvm::DenseMap<const FunctionProto *, int64_t> opsets;
};

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_CATALOG_H
