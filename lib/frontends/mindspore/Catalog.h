// What the names in a model stand for, and what can be told of its graphs without importing them.

#ifndef INGOT_LIB_FRONTENDS_MINDSPORE_CATALOG_H
#define INGOT_LIB_FRONTENDS_MINDSPORE_CATALOG_H

#include "lib/frontends/mindspore/Model.h"
#include "lib/frontends/mindspore/Operators.h"

#include "llvm/ADT/StringSet.h"

namespace ingot::frontends::mindspore {

/// Null if it is not supported.
const Operator *findOperator(StringRef name);
/// The node's name is its scope path. Its module is the dotted path of the cell, which the names
/// of parameters begin with: "body.0" for "Default/body-SequentialCell/0-Conv2d/Conv2D-op0".
Location locate(const NodeProto &node, FileLineColLoc file);
/// "fc.weight" for "1_construct:fc.weight".
StringRef withoutGraph(StringRef name);

class Catalog {
public:
  /// How a graph ends, if it gives the result of a call. Loops are made of such calls.
  struct Tail {
    const NodeProto *call = nullptr;
    SmallVector<const GraphProto *, 2> targets;
  };

  explicit Catalog(const ModelProto &model);

  // Each is null if there is none.
  const Primitive *findPrimitive(const NodeProto &node) const;
  const GraphProto *findGraph(StringRef name) const { return graphs.lookup(name); }
  /// The node that gives a value. Names are unique across graphs.
  const NodeProto *findNode(StringRef name) const { return nodes.lookup(name); }
  /// The name of what a node calls.
  static StringRef calleeOf(const NodeProto &node);

  bool isUsed(StringRef name) const { return used.contains(name); }
  const Tail &tailOf(const GraphProto *graph) const { return tails.find(graph)->second; }
  /// The node with which a graph always raises an exception, or null.
  const NodeProto *findRaise(const GraphProto &graph) const;
  /// What that says, with "..." for each part that only a run can tell.
  std::string describeRaise(const NodeProto &raise) const;

  /// Reports a model that computes gradients or updates its parameters by them.
  LogicalResult refuseTraining(FileLineColLoc file) const;
  void reportUnsupported(FileLineColLoc file) const;

private:
  StringRef opOf(const NodeProto *node) const;
  bool findTargets(StringRef callee, Tail &tail, int depth = 0) const;
  Tail findTail(const GraphProto &graph) const;

  SmallVector<const GraphProto *> all;
  llvm::StringMap<const Primitive *> primitives;
  llvm::StringMap<const GraphProto *> graphs;
  llvm::StringMap<const NodeProto *> nodes;
  llvm::StringSet<> used;
  DenseMap<const GraphProto *, Tail> tails;
};

} // namespace ingot::frontends::mindspore

#endif // INGOT_LIB_FRONTENDS_MINDSPORE_CATALOG_H
