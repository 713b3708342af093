// Finds what some values need, and copies that into a function of its own.

#include "tools/ingot/verify/Excerpts.h"
#include "dialects/graph/Builder.h"
#include "dialects/graph/Locations.h"
#include "dialects/graph/Signature.h"
#include "tools/ingot-run/Summary.h"
#include "tools/ingot/verify/Rewrites.h"

#include "mlir/IR/IRMapping.h"

namespace ingot::cli::verify {
using namespace graph;

Excerpts::Excerpts(const Lab &lab, const Case &model)
    : lab(lab), module(copyOf(*model.module)), function(functionOf(*module)) {
  SmallVector<Dim> symbols;
  for (Operation &op : body()) {
    if (isa<TensorOp>(op) && variablesOf(&op).empty())
      fixed.insert(&op);
    if (auto write = dyn_cast<WriteStateOp>(op))
      writers[write.getName()] = write;
    for (const Dim &symbol : getBoundSymbols(&op))
      binders[*symbols.emplace_back(symbol).asSymbol()] = &op;
  }
  OpBuilder insertion(body().getTerminator());
  for (const Dim &symbol : symbols) {
    Value size = graph::Builder(insertion, function.getLoc()).extents(symbol, {});
    sizes[*symbol.asSymbol()] = size;
    fixed.insert(size.getDefiningOp());
  }
  for (auto [argument, data] : llvm::zip_equal(function.getArguments(), model.inputs)) {
    known[argument] = data;
    for (auto [extent, size] : llvm::zip_equal(shapeOf(argument), data->view().shape))
      if (std::optional<StringRef> name = extent.asSymbol())
        inputSizes[*name] = size;
  }
}

SmallVector<Value> Excerpts::variablesOf(Operation *op) const {
  return llvm::filter_to_vector(readBy(op),
                                [&](Value v) { return !fixed.contains(v.getDefiningOp()); });
}

Excerpts::Needs Excerpts::findNeeds(ArrayRef<Value> values, const Cuts &cuts,
                                    bool followsState) const {
  Needs needs;
  llvm::SetVector<Operation *> ops;
  auto needSymbol = [&](StringRef name) {
    // Any other symbol is bound within a region.
    if (auto binder = binders.find(name); binder != binders.end() && !cuts.contains(binder->second))
      ops.insert(binder->second);
    else if (binder != binders.end() || inputSizes.contains(name))
      needs.symbols.insert(name);
  };
  auto need = [&](Value value) {
    if (Operation *op = value.getDefiningOp(); op && !cuts.contains(op))
      ops.insert(op);
    else if (needs.inputs.insert(value))
      for (const Dim &extent : shapeOf(value))
        extent.forEachSymbol(needSymbol);
  };
  llvm::for_each(values, need);
  for (size_t i = 0; i < ops.size(); ++i) {
    Operation *op = ops[i];
    llvm::for_each(readBy(op), need);
    forEachSymbol(op, needSymbol);
    if (auto read = dyn_cast<ReadStateOp>(op); read && followsState)
      if (Operation *write = writers.lookup(read.getName()))
        ops.insert(write);
  }
  needs.ops = ops.takeVector();
  llvm::sort(needs.ops, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return needs;
}

SmallVector<Operation *> Excerpts::stepsTo(ArrayRef<Value> values, const Cuts &cuts) const {
  return llvm::filter_to_vector(findNeeds(values, cuts, /*followsState=*/false).ops,
                                [&](Operation *op) { return !fixed.contains(op); });
}

absl::Status Excerpts::fetch(ArrayRef<Value> values) {
  llvm::SetVector<Value> missing;
  for (Value value : values)
    if (!known.contains(value))
      missing.insert(value);
  if (missing.empty())
    return absl::OkStatus();
  // One run serves for all symbols.
  for (Operation *op : findNeeds(missing.getArrayRef(), {}, /*followsState=*/false).ops)
    for (const Dim &symbol : getBoundSymbols(op))
      missing.insert(sizes.lookup(*symbol.asSymbol()));
  absl::StatusOr<Case> prefix = make(missing.getArrayRef());
  INGOT_RETURN_IF_ERROR(prefix.status());
  INGOT_RETURN_IF_ERROR(lab.findReference(*prefix));
  for (auto [value, data] : llvm::zip_equal(missing, prefix->reference.back()))
    known[value] = data;
  return absl::OkStatus();
}

/// An input's extents must be sizes or plain symbols, and only inputs can bind a symbol. So other
/// extents get new symbols, and the symbols that remain go into the shape of an empty input.
absl::Status Excerpts::addInputs(const Needs &needs, Case &excerpt, func::FuncOp into,
                                 IRMapping &copies) {
  mlir::Builder builder(into);
  llvm::StringSet<> bound, names;
  auto freeName = [](const std::string &stem, function_ref<bool(StringRef)> isTaken) {
    std::string name = stem;
    for (int number = 2; isTaken(name); ++number)
      name = stem + "_" + std::to_string(number);
    return name;
  };
  auto add = [&](graph::TensorType type, const std::string &stem, const Data &data) {
    std::string name = freeName(stem, [&](StringRef n) { return !names.insert(n).second; });
    auto attributes = builder.getDictionaryAttr({{kNameAttr, builder.getStringAttr(name)}});
    (void)into.insertArgument(into.getNumArguments(), type, attributes, into.getLoc());
    excerpt.inputs.push_back(data);
    return into.getArguments().back();
  };

  INGOT_RETURN_IF_ERROR(fetch(needs.inputs.getArrayRef()));
  Signature signature(function);
  for (Value value : needs.inputs) {
    Shape shape(shapeOf(value));
    for (Dim &extent : shape) {
      if (!extent.isConstant() && !needs.symbols.contains(extent.asSymbol().value_or("")))
        extent = Dim::symbol(freeName("size", [&](StringRef n) {
          return sizes.contains(n) || inputSizes.contains(n) || bound.contains(n);
        }));
      extent.forEachSymbol([&](StringRef name) { bound.insert(name); });
    }
    auto argument = dyn_cast<BlockArgument>(value);
    std::string node = Origin::of(value.getLoc()).node;
    copies.map(value, add(graph::TensorType::get(shape, elementOf(value)),
                          argument       ? signature.inputs[argument.getArgNumber()].name
                          : node.empty() ? "value"
                                         : node,
                          known.lookup(value)));
  }

  Shape loose{0};
  std::vector<int64_t> extents{0};
  for (StringRef name : needs.symbols) {
    if (bound.contains(name))
      continue;
    loose.push_back(Dim::symbol(name));
    Value size = sizes.lookup(name);
    if (size)
      INGOT_RETURN_IF_ERROR(fetch(size));
    extents.push_back(size ? int64_t(numberAt(known.at(size)->view(), 0)) : inputSizes.at(name));
  }
  if (loose.size() == 1)
    return absl::OkStatus();
  absl::StatusOr<Data> empty = copyOf({ElementType::Bool, extents, {}});
  INGOT_RETURN_IF_ERROR(empty.status());
  add(graph::TensorType::get(loose, builder.getI1Type()), "sizes", *empty);
  return absl::OkStatus();
}

absl::StatusOr<Case> Excerpts::make(ArrayRef<Value> values, const Cuts &cuts) {
  Needs needs = findNeeds(values, cuts, /*followsState=*/true);
  OpBuilder builder(*module);
  Case excerpt{ModuleOp::create(builder, module->getLoc())};
  builder.setInsertionPointToEnd(excerpt.module->getBody());
  auto main =
      func::FuncOp::create(builder, function.getLoc(), "main", builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(main.addEntryBlock());
  IRMapping copies;
  INGOT_RETURN_IF_ERROR(addInputs(needs, excerpt, main, copies));
  if (auto bounds = function->getAttrOfType<DictionaryAttr>(kBoundsAttr))
    main->setAttr(kBoundsAttr, builder.getDictionaryAttr(
                                   llvm::filter_to_vector(bounds, [&](NamedAttribute entry) {
                                     return needs.symbols.contains(entry.getName());
                                   })));

  // An input gets its own extents back where it is first read, as their symbols are bound by then.
  auto restore = [&](Value value) {
    copies.map(
        value,
        graph::Builder(builder, value.getLoc()).reshape(copies.lookup(value), shapeOf(value)));
    return copies.lookup(value);
  };
  for (Operation *op : needs.ops) {
    llvm::for_each(readBy(op), restore);
    builder.clone(*op, copies);
  }
  SmallVector<Value> returned = llvm::map_to_vector(values, restore);
  func::ReturnOp::create(builder, function.getLoc());
  setResults(main, returned);
  return excerpt;
}

} // namespace ingot::cli::verify
