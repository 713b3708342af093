// Imports MindSpore's graphs by running them on items: calls are inlined, a Switch that only a run
// can decide becomes a graph.if, and tail recursion becomes a graph.while.

#ifndef INGOT_LIB_FRONTENDS_MINDSPORE_INTERPRETER_H
#define INGOT_LIB_FRONTENDS_MINDSPORE_INTERPRETER_H

#include "lib/frontends/Budget.h"
#include "lib/frontends/mindspore/Catalog.h"

namespace ingot::frontends::mindspore {

class Interpreter {
public:
  Interpreter(FileLineColLoc file, const Catalog &catalog, OpBuilder &builder, Literals &literals)
      : file(file), catalog(catalog), builder(builder), evaluator(builder), literals(literals),
        budget(builder, file, kMaxMindSporeNesting) {}

  /// Gives each tensor in `item` a cell, if it has none.
  Item settle(Item item);
  void defineParameter(StringRef name, const Item &item) { outermost.items[name] = item; }
  /// The result of the model's own graph. Invalid after reported errors.
  Item run(const GraphProto &graph, std::vector<Item> arguments);

private:
  /// The values of one call. A graph also sees those of its callers, as free variables.
  struct Frame {
    const GraphProto *graph = nullptr;
    Frame *caller = nullptr;
    llvm::StringMap<Item> items;
  };
  struct Loop;
  /// The node that makes a call, and for a tail call, the innermost loop that it may go on with.
  struct Caller {
    Location location;
    Loop *loop = nullptr;
  };

  Item lookUp(StringRef name, Location where);
  Item importNode(const NodeProto &node, Loop *loop);
  Item inlineGraph(const GraphProto &graph, std::vector<Item> arguments, const Caller &caller);
  Item error(Location where, const Twine &message);

  // In ControlFlow.cpp.
  Item call(const Item &callee, std::vector<Item> arguments, const Caller &caller);
  Item callGraph(const GraphProto &graph, std::vector<Item> arguments, const Caller &caller);
  Item callOneOf(Value index, ArrayRef<Item> callees, int64_t first,
                 const std::vector<Item> &arguments, const Caller &caller);
  Item branch(Site &site, graph::Builder &b, Value condition, function_ref<Item(bool)> side);
  Item importLoop(const GraphProto &header, std::vector<Item> arguments, const Caller &caller);
  Item repeat(Loop &loop, std::vector<Item> arguments, Location where);
  bool leadsTo(ArrayRef<const GraphProto *> starts, const Loop *loops,
               function_ref<bool(const GraphProto *)> isGoal) const;
  bool canLeave(const Item &callee, const Loop *loops) const;

  FileLineColLoc file;
  const Catalog &catalog;
  OpBuilder &builder;
  ShapeEvaluator evaluator;
  Literals &literals;
  Budget budget;
  Memory memory;
  Frame outermost, *frame = &outermost;
  bool hasFailed = false, hasMetUnsupported = false;
};

} // namespace ingot::frontends::mindspore

#endif // INGOT_LIB_FRONTENDS_MINDSPORE_INTERPRETER_H
