// Imports a program as a whole: its weights, the state that some of them are, and its outputs.

#include "lib/frontends/torch/Importer.h"
#include "dialects/graph/Locations.h"
#include "lib/frontends/Hashes.h"
#include "lib/frontends/Problem.h"
#include "lib/frontends/States.h"
#include "lib/frontends/compose/Site.h"
#include "lib/frontends/torch/Archive.h"
#include "lib/frontends/torch/Catalog.h"
#include "lib/frontends/torch/Inputs.h"
#include "lib/frontends/torch/Weights.h"

#include "llvm/ADT/MapVector.h"

namespace ingot::frontends::torch {
using namespace graph;
using Kind = Argument::Kind;

namespace {

class Importer {
public:
  /// `states` names the weights that the program writes to, and `loaded` has those from a
  /// checkpoint.
  Importer(FileLineColLoc location, Archive &archive, const Program &program,
           const llvm::StringSet<> &states, const llvm::StringMap<ElementsAttr> &loaded)
      : archive(archive), program(program), states(states), loaded(loaded), structure(program),
        context(program, location), importer(program.graph, context), b(context.builder, location) {
  }

  /// Null after reported errors.
  OwningOpRef<ModuleOp> run(const InputOptions &options);
  llvm::StringSet<> findWrittenWeights() const;

private:
  struct Weight {
    StringRef name;
    const StoredTensor *stored;
    std::shared_ptr<Tensor> tensor;
  };

  void importWeight(const Role &role, const Argument &input);
  llvm::Expected<Value> initialValueOf(StringRef name, const StoredTensor &stored);
  void writeStates();
  void applyMutation(const Role &role, Value value);
  void importOutputs(const llvm::StringSet<> &frozen);
  Value valueOf(const Argument &output);
  InFlightDiagnostic error() {
    hasFailed = true;
    return emitError(context.file);
  }

  Archive &archive;
  const Program &program;
  const llvm::StringSet<> &states;
  const llvm::StringMap<ElementsAttr> &loaded;
  Structure structure;
  GraphImporter::Context context;
  GraphImporter importer;
  graph::Builder b;
  func::FuncOp main;
  /// By the entry that holds them. Tied weights are listed once.
  llvm::MapVector<StringRef, SmallVector<Weight, 1>> weights;
  llvm::StringMap<std::shared_ptr<Tensor>> byName;
  States kept{context.builder, context.file};
  bool hasFailed = false;
};

} // namespace

//===----------------------------------------------------------------------===//
// Weights and state
//===----------------------------------------------------------------------===//

static bool mayOverlap(const TensorMeta &a, const TensorMeta &b) {
  auto [first, end] = *findSpan(a);
  auto [otherFirst, otherEnd] = *findSpan(b);
  return a.dtype != b.dtype || (first < otherEnd && otherFirst < end);
}

llvm::Expected<Value> Importer::initialValueOf(StringRef name, const StoredTensor &stored) {
  ElementsAttr replacement = loaded.lookup(name);
  llvm::Expected<Value> value =
      replacement ? b.constant(replacement) : archive.load(b, stored, name);
  if (!value || !*value)
    return value;
  if (replacement)
    value->getDefiningOp()->setAttr(kWeightAttr, context.builder.getUnitAttr());
  for (const Weight &other : weights[stored.entry])
    if (loaded.contains(other.name) != bool(replacement) &&
        mayOverlap(stored.meta, other.stored->meta))
      return problem("shares memory with '{0}', but the checkpoint gives only one of them",
                     other.name);
  return value;
}

void Importer::importWeight(const Role &role, const Argument &input) {
  if (input.isNamed())
    importer.define(input.text, {});
  if (!llvm::is_contained({"parameter", "buffer", "tensor_constant"}, role.kind)) {
    error() << "the program takes a '" << role.kind << "', which is not supported: only tensors "
            << "and numbers are, and no script objects or operators with effects";
    return;
  }
  if (!importer.isUsed(input))
    return;
  auto found = program.weights.find(role.target);
  const TensorMeta *meta = importer.metaOf(input);
  if (found == program.weights.end() || !meta) {
    error() << "the archive is damaged: it does not list the weight '" << role.target << "'";
    return;
  }

  const StoredTensor &stored = found->second;
  SmallVector<Weight, 1> &neighbours = weights[stored.entry];
  const Weight *tied = llvm::find_if(
      neighbours, [&](const Weight &other) { return other.stored->meta == stored.meta; });
  if (tied == neighbours.end()) {
    llvm::Expected<Value> initial = initialValueOf(role.target, stored);
    if (!initial) {
      error() << "the weight '" << role.target << "' " << llvm::toString(initial.takeError());
      return;
    }
    Value value =
        *initial && states.contains(role.target) ? kept.read(role.target, *initial) : *initial;
    Site site(role.target, context.file, context.builder, context.evaluator);
    value = context.symbols.conform(site, b, value, *meta, "the stored weight");
    hasFailed |= !value;
    if (!value)
      return;
    tied = &neighbours.emplace_back(role.target, &stored, std::make_shared<Tensor>(value, meta));
  }
  byName[role.target] = tied->tensor;
  importer.define(input.text, {tied->tensor});
}

llvm::StringSet<> Importer::findWrittenWeights() const {
  llvm::StringSet<> names;
  for (const auto &[entry, neighbours] : weights)
    for (const Weight &weight : neighbours)
      if (weight.tensor->storage().isWritten)
        names.insert(weight.name);
  return names;
}

void Importer::writeStates() {
  for (const auto &[entry, neighbours] : weights)
    for (const Weight &weight : neighbours) {
      if (!states.contains(weight.name))
        continue;
      kept.write(weight.name, weight.tensor->read(b));
      for (const Weight &other : neighbours)
        if (&other != &weight && mayOverlap(weight.stored->meta, other.stored->meta))
          error() << "the model writes to '" << weight.name << "', which shares memory with '"
                  << other.name << "' in another layout; keep one, and take views of it in forward";
    }
  kept.finish();
}

//===----------------------------------------------------------------------===//
// Outputs
//===----------------------------------------------------------------------===//

Value Importer::valueOf(const Argument &output) {
  std::optional<Item> item = importer.find(output);
  if (item && (item->tensor || item->number))
    return item->tensor ? item->tensor->read(b) : item->number->toTensor(b);
  if (output.kind != Kind::None && output.kind != Kind::String)
    error() << "the output '" << output.text << "' is neither a tensor nor a number of the program";
  return {};
}

/// The decomposed form gives the new values of what it changes as outputs.
void Importer::applyMutation(const Role &role, Value value) {
  std::shared_ptr<Tensor> target = byName.lookup(role.target);
  if (role.kind == "user_input_mutation") {
    target = importer.find({.kind = Kind::Tensor, .text = role.target}).value_or(Item()).tensor;
  } else if (role.kind != "buffer_mutation" && role.kind != "parameter_mutation") {
    error() << "the program gives a '" << role.kind << "', but only inference is supported";
    return;
  } else if (!target) {
    // Nothing reads this weight.
    return;
  }
  // What copy_ was given stands here as it is, before its conversion.
  Value old = target ? target->read(b) : nullptr;
  value = old ? b.broadcast(b.cast(value, elementOf(old)), shapeOf(old)) : nullptr;
  // An observer that is off gives its buffers back as they were, and they stay constants.
  if (!value || (value != old && !target->write(b, value)))
    error() << "the program's new value for '" << role.target << "' does not fit it";
}

void Importer::importOutputs(const llvm::StringSet<> &frozen) {
  SmallVector<Value> results;
  SmallVector<std::string> names;
  for (const Structure::Leaf &leaf : structure.outputs)
    if (Value value = valueOf(*leaf.argument)) {
      results.push_back(value);
      names.push_back(leaf.name);
    }

  // All are read before any is written, because one may be the old value of another.
  SmallVector<std::pair<Role, Value>> mutations;
  for (auto [role, output] : llvm::zip_equal(program.outputs, program.graph.outputs))
    if (!role.isUsers())
      mutations.emplace_back(role, valueOf(output));
  for (const auto &[role, value] : mutations)
    applyMutation(role, value);
  for (const Structure::Leaf &leaf : structure.inputs) {
    std::shared_ptr<Tensor> input = importer.find(*leaf.argument).value_or(Item()).tensor;
    if (input && input->storage().isWritten && !frozen.contains(leaf.name)) {
      results.push_back(input->storage().contents);
      names.push_back(structure.addMutation(leaf));
    }
  }
  if (results.empty() && !hasFailed)
    error() << "the model gives no tensor and no number";
  writeStates();

  func::ReturnOp::create(context.builder, context.file, results);
  main.setType(
      context.builder.getFunctionType(main.getArgumentTypes(), ValueRange(results).getTypes()));
  for (auto [index, name] : llvm::enumerate(names))
    main.setResultAttr(index, kNameAttr, context.builder.getStringAttr(name));
}

OwningOpRef<ModuleOp> Importer::run(const InputOptions &options) {
  OpBuilder &builder = context.builder;
  OwningOpRef<ModuleOp> module = ModuleOp::create(context.file);
  (*module)->setAttr(kPromotionAttr, builder.getStringAttr("pytorch"));
  builder.setInsertionPointToEnd(module->getBody());
  main = func::FuncOp::create(builder, context.file, "main", builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(main.addEntryBlock());

  hasFailed |= failed(reportUnsupported(program.graph, context.file));
  bool hasInputs = succeeded(importInputs(importer, structure, main, options));
  for (auto [role, input] : llvm::zip_equal(program.inputs, program.graph.inputs))
    if (!role.isUsers())
      importWeight(role, input);
  if (!hasInputs || failed(importer.importCalls()) || hasFailed)
    return nullptr;

  llvm::StringSet<> frozen;
  for (const InputOptions::Frozen &value : options.frozen)
    frozen.insert(value.input);
  importOutputs(frozen);
  (*module)->setAttr(kStructureAttr, builder.getStringAttr(structure.toJson(frozen)));
  return hasFailed ? nullptr : std::move(module);
}

OwningOpRef<ModuleOp> importTorch(FileLineColLoc location, const std::shared_ptr<MappedFile> &file,
                                  const InputOptions &options) {
  Archive archive(file);
  Program program;
  if (support::Failure failure = archive.read(program)) {
    emitError(location) << *failure;
    return nullptr;
  }
  separateEmptyWeights(program);
  FailureOr<llvm::StringMap<ElementsAttr>> loaded =
      loadWeights(location, archive, program, options.weights);
  if (failed(loaded)) {
    (void)reportUnsupported(program.graph, location);
    return nullptr;
  }
  // The layers of a model repeat their errors, and their lines.
  llvm::StringSet<> shown;
  ScopedDiagnosticHandler onlyOnce(location.getContext(), [&](Diagnostic &diagnostic) {
    return success(
        !shown.insert(Origin::of(diagnostic.getLocation()).source() + diagnostic.str()).second);
  });

  // Only following the aliases tells which weights are written, and by then their values have been
  // taken for constants. So a program that has any is imported again.
  for (llvm::StringSet<> states;;) {
    Importer importer(location, archive, program, states, *loaded);
    OwningOpRef<ModuleOp> module = importer.run(options);
    size_t known = states.size();
    states.insert_range(importer.findWrittenWeights().keys());
    if (!module || states.size() == known)
      return module;
  }
}

} // namespace ingot::frontends::torch
