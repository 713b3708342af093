// Walks a graph from its results, numbering values, symbols and states as it meets them.

#include "lib/frontends/Hashes.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Functions.h"
#include "dialects/graph/Signature.h"
#include "lib/frontends/Fingerprint.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot::frontends {
using namespace graph;

static bool isWeight(ConstantOp op) {
  return op->hasAttr(kWeightAttr) || isa<DenseResourceElementsAttr>(op.getValue()) ||
         (isFloat(elementOf(op)) && rankOf(op) > 0);
}

template <typename Printable>
static std::string print(Printable thing) {
  std::string text;
  llvm::raw_string_ostream(text) << thing;
  return text;
}

namespace {
class Hasher {
public:
  explicit Hasher(ModuleOp module) {
    func::FuncOp function = functionOf(module);
    auto promotion = module->getAttrOfType<StringAttr>(kPromotionAttr);
    graph.add(promotion ? promotion.getValue() : "");
    add(function.front());
    for (const Signature::Symbol &symbol : Signature(function).symbols)
      graph.addAll(std::array{symbol.min, symbol.max});
  }

  Fingerprint graph, weights;

private:
  static int64_t numberOf(llvm::StringMap<int64_t> &names, StringRef name) {
    return names.try_emplace(name, names.size()).first->second;
  }

  /// A symbol first appears alone, where it is bound, so its number does not depend on its name.
  void add(ArrayRef<Dim> dims) {
    graph.add(dims.size());
    for (const Dim &dim : dims)
      graph.add(dim.substitute([&](const Dim::Atom &symbol) {
                     return Dim::symbol("s" + std::to_string(numberOf(symbols, symbol.name)));
                   })
                    .str());
  }

  void define(ValueRange defined) {
    graph.add(defined.size());
    for (Value value : defined) {
      values.try_emplace(value, values.size());
      graph.add(print(elementOf(value)));
      add(shapeOf(value));
    }
  }

  void addAttributes(Operation *op) {
    if (auto constant = dyn_cast<ConstantOp>(op)) {
      SmallVector<char> storage;
      ArrayRef<char> bytes = getBytes(constant.getValue(), storage);
      graph.add(isWeight(constant));
      (isWeight(constant) ? weights : graph).addBulk({bytes.data(), bytes.size()});
      return;
    }
    graph.add(op->getAttrs().size());
    for (NamedAttribute attribute : op->getAttrs()) {
      graph.add(attribute.getName().getValue());
      if (auto dims = dyn_cast<DimsAttr>(attribute.getValue()))
        add(dims.getValue());
      else if (attribute.getName() == "name" && isa<ReadStateOp, WriteStateOp>(op))
        graph.add(numberOf(states, cast<StringAttr>(attribute.getValue())));
      else if (attribute.getName() != "what") // Only the text of a message.
        graph.add(print(attribute.getValue()));
    }
  }

  void add(Operation *op) {
    graph.add(op->getName().getStringRef());
    graph.addAll(llvm::map_to_vector(op->getOperands(), [&](Value v) { return values.at(v); }));
    addAttributes(op);
    for (Region &region : op->getRegions())
      add(region.front());
    define(op->getResults());
  }

  /// A model can be one chain of a million ops, so this keeps its own stack.
  void addAfterOperands(Operation *root) {
    SmallVector<std::pair<Operation *, unsigned>> path{{root, 0}};
    while (!path.empty()) {
      auto [op, next] = path.back();
      if (next == op->getNumOperands()) {
        add(op);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      if (!values.contains(op->getOperand(next)))
        path.emplace_back(op->getOperand(next).getDefiningOp(), 0);
    }
  }

  /// What has a side effect keeps its order, and all else comes when it is first needed.
  void add(Block &block) {
    define(block.getArguments());
    for (Operation &op : block)
      if (!isa<TensorOp, AppendOp>(op))
        addAfterOperands(&op);
  }

  DenseMap<Value, int64_t> values;
  llvm::StringMap<int64_t> symbols, states;
};
} // namespace

void addHashes(ModuleOp module) {
  Hasher hasher(module);
  mlir::Builder builder(module);
  module->setAttr(kGraphHashAttr, builder.getStringAttr(hasher.graph.str()));
  module->setAttr(kWeightsHashAttr, builder.getStringAttr(hasher.weights.str()));
  if (!module->hasAttr(kFingerprintAttr))
    module->setAttr(kFingerprintAttr, module->getAttr(kGraphHashAttr));
  module.walk([](ConstantOp op) { op->removeAttr(kWeightAttr); });
}

} // namespace ingot::frontends
