// Imports the calls of one graph in order, and keeps track of what its names stand for.

#ifndef INGOT_LIB_FRONTENDS_TORCH_GRAPHIMPORTER_H
#define INGOT_LIB_FRONTENDS_TORCH_GRAPHIMPORTER_H

#include "lib/frontends/Budget.h"
#include "lib/frontends/ShapeEvaluator.h"
#include "lib/frontends/torch/Aliases.h"
#include "lib/frontends/torch/Symbols.h"

namespace ingot::frontends::torch {

class Node;

class GraphImporter {
public:
  /// What the graphs of a program share.
  struct Context {
    Context(const Program &program, FileLineColLoc file)
        : program(program), file(file), builder(file.getContext()), evaluator(builder),
          budget(builder, file) {}

    const Program &program;
    FileLineColLoc file;
    OpBuilder builder;
    ShapeEvaluator evaluator;
    Budget budget;
    Symbols symbols;
    bool isInAutocast = false;
    bool hasReportedTraining = false;
  };

  GraphImporter(const Graph &graph, Context &context) : graph(graph), shared(context) {}

  /// Imports `graph` at the builder's insertion point, as a part of `caller`, and gives its
  /// outputs.
  static FailureOr<SmallVector<Item>> import(Node &caller, graph::Builder &b, const Graph &graph,
                                             ArrayRef<Item> inputs);
  /// A call that fails leaves stand-ins for its results, so that later ones report their errors
  /// too.
  LogicalResult importCalls();

  Context &context() const { return shared; }
  void define(StringRef name, Item item) { items[name] = std::move(item); }
  /// A tensor or a number, named or literal. Nothing for any other argument or an unknown name.
  std::optional<Item> find(const Argument &argument) const;
  /// Null if torch recorded nothing of that name.
  const TensorMeta *metaOf(const Argument &argument) const;
  bool isUsed(const Argument &result) const { return graph.used.contains(result.text); }
  /// Binds the symbol that torch knows a number by, if it is new.
  Number bindNumber(Site &site, graph::Builder &b, const Argument &result, const Number &number);

private:
  bool importCall(const Call &call, Location location);
  void defineResult(Node &node, size_t index);
  std::shared_ptr<Tensor> findAlias(Node &node, size_t index, Value value);
  void defineStandIn(const Argument &result, Location location);

  const Graph &graph;
  Context &shared;
  llvm::StringMap<Item> items;
};

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_GRAPHIMPORTER_H
