// Imports a Paddle model as a whole: what keeps it from being imported, its inputs and its outputs.

#include "lib/frontends/paddle/Importer.h"
#include "dialects/graph/ShapeRules.h"
#include "lib/frontends/Entry.h"
#include "lib/frontends/Unsupported.h"
#include "lib/frontends/checkpoint/PaddleRecord.h"
#include "lib/frontends/paddle/BodyImporter.h"
#include "lib/frontends/paddle/Files.h"

#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/Support/StringSaver.h"

namespace ingot::frontends::paddle {
using namespace graph;

namespace {
class Importer {
public:
  Importer(FileLineColLoc file, const Program &program,
           const llvm::StringMap<ElementsAttr> &weights)
      : file(file), program(program), weights(weights) {}

  OwningOpRef<ModuleOp> run(const InputOptions &options);

private:
  LogicalResult declareInputs();
  void nameExtents(const InputOptions &options);
  /// The module holds all that could be imported, even on failure.
  LogicalResult import(const InputOptions &options, OwningOpRef<ModuleOp> &module);

  FileLineColLoc file;
  const Program &program;
  const llvm::StringMap<ElementsAttr> &weights;
  SmallVector<DeclaredInput, 0> inputs;
  llvm::BumpPtrAllocator texts;
};
} // namespace

LogicalResult Importer::declareInputs() {
  llvm::StringSet<> names;
  for (const Port &port : program.inputs) {
    Recorded type = recordedType(program, port.value);
    Type element = checkpoint::paddleElement(file.getContext(), type.dtype);
    if (!element || !type.dims)
      return emitError(file) << "input '" << port.name
                             << "' is not a dense tensor of a supported type";
    if (port.name.empty() || !names.insert(port.name).second)
      return emitError(file) << "input '" << port.name << "' has no name of its own";
    inputs.push_back({port.name, element, llvm::to_vector_of<DeclaredInput::Extent>(*type.dims)});
  }
  return success();
}

/// The symbols that every run of `body` needs to be equal.
static llvm::EquivalenceClasses<StringRef> findEqualSymbols(Block &body, llvm::StringSaver &saver) {
  llvm::EquivalenceClasses<StringRef> equal;
  auto join = [&](const Dim &a, const Dim &b, bool atMost) {
    if (!atMost && a.asSymbol() && b.asSymbol())
      equal.unionSets(saver.save(*a.asSymbol()), saver.save(*b.asSymbol()));
  };
  for (Operation &op : body) {
    if (auto check = dyn_cast<CheckOp>(op))
      join(check.getSides()[0], check.getSides()[1], check.getAtMost());
    if (auto tensorOp = dyn_cast<TensorOp>(op)) {
      ShapeRules rules(&op);
      tensorOp.inferShape(rules);
      for (const ShapeRules::Requirement &need : rules.undecided())
        join(need.lhs, need.rhs, need.atMost);
    }
  }
  return equal;
}

/// Paddle writes -1 for every dynamic extent. A trial import shows which of them the model needs to
/// be equal, and those share a symbol. The first input's first axis is called "batch".
void Importer::nameExtents(const InputOptions &options) {
  ScopedDiagnosticHandler silence(file.getContext(), [](Diagnostic &) { return success(); });
  Signature own = resolveSignature(file, inputs, {});
  if (own.failed)
    return;
  llvm::StringSaver saver(texts);
  llvm::EquivalenceClasses<StringRef> equal;
  if (llvm::count_if(own.types, [](graph::TensorType type) { return !type.isStatic(); }) > 1) {
    OwningOpRef<ModuleOp> trial;
    (void)import({}, trial);
    equal = findEqualSymbols(cast<func::FuncOp>(trial->getBody()->front()).front(), saver);
  }

  SmallVector<DeclaredInput, 0> named = inputs;
  std::optional<StringRef> batch;
  for (auto [input, type] : llvm::zip_equal(named, own.types))
    for (auto [axis, extent] : llvm::enumerate(type.getShape())) {
      if (extent.isConstant())
        continue;
      StringRef leader = equal.getOrInsertLeaderValue(saver.save(*extent.asSymbol()));
      if (axis == 0 && &input == named.begin())
        batch = leader;
      // Extents with one text share a symbol, which is named after the first unless the text is a
      // name.
      (*input.shape)[axis] = leader == batch ? StringRef("batch") : saver.save("as " + leader);
    }
  // Options may give such extents different sizes, where one of them is to broadcast.
  if (!resolveSignature(file, named, options).failed ||
      resolveSignature(file, inputs, options).failed)
    inputs = std::move(named);
}

LogicalResult Importer::import(const InputOptions &options, OwningOpRef<ModuleOp> &module) {
  OpBuilder builder(file.getContext());
  Entry entry(builder, file, "paddle");
  Signature signature = resolveSignature(file, inputs, options);
  BodyImporter importer(file, builder, program);
  for (const Port &port : program.parameters)
    importer.defineParameter(port, weights.lookup(port.name));
  for (auto [port, value] : llvm::zip_equal(program.inputs, entry.addInputs(inputs, signature)))
    importer.define(port.value, value);

  SmallVector<std::string> values, names;
  for (const Port &port : program.outputs) {
    values.push_back(port.value);
    names.push_back(port.name.empty() ? "output" : port.name);
  }
  FailureOr<SmallVector<Value>> results = importer.importMain(values);
  if (succeeded(results))
    entry.addOutputs(*results, names);
  module = std::move(entry.module);
  return success(succeeded(results) && !signature.failed);
}

OwningOpRef<ModuleOp> Importer::run(const InputOptions &options) {
  if (failed(declareInputs()))
    return nullptr;
  nameExtents(options);
  OwningOpRef<ModuleOp> module;
  return succeeded(import(options, module)) ? std::move(module) : nullptr;
}

static void walk(const Body &body, function_ref<void(const Op &)> visit) {
  for (const Op &op : body.ops) {
    visit(op);
    for (const Body &inner : op.bodies)
      walk(inner, visit);
  }
}

static LogicalResult checkIsForInference(Location file, const Program &program) {
  constexpr StringLiteral kOptimizers[] = {"sgd",     "momentum", "adam", "adamw",
                                           "adagrad", "rmsprop",  "lamb"};
  constexpr StringLiteral kAdvice =
      "; save the model with paddle.jit.save or paddle.static.save_inference_model";
  const Op *training = nullptr;
  walk(program.main, [&](const Op &op) {
    StringRef type = StringRef(op.written).rtrim('_');
    if (!training &&
        (op.trains || type.ends_with("_grad") || llvm::is_contained(kOptimizers, type)))
      training = &op;
  });
  if (training)
    return emitError(file) << "this is a training program: '" << training->name
                           << "' belongs to a backward pass or an optimizer" << kAdvice;
  if (program.outputs.empty())
    return emitError(file) << "the program fetches no outputs" << kAdvice;
  return success();
}

static support::Failure readProgram(StringRef bytes, Program &program) {
  if (formatOf(bytes) == Format::Pir)
    return readPir(bytes, program);
  LegacyProgram legacy;
  support::Failure failure = readLegacy(bytes, legacy);
  return failure ? failure : translate(std::move(legacy), program);
}

OwningOpRef<ModuleOp> importPaddle(FileLineColLoc location, StringRef bytes,
                                   const InputOptions &options) {
  Program program;
  if (support::Failure failure = readProgram(bytes, program)) {
    emitError(location) << *failure;
    return nullptr;
  }
  if (failed(checkIsForInference(location, program)))
    return nullptr;
  prune(program);
  UnsupportedOps unsupported;
  walk(program.main, [&](const Op &op) {
    if (!findOperator(op.type))
      unsupported.add(op.written, op.name);
  });
  bool isSupported = succeeded(unsupported.report(location));
  FailureOr<llvm::StringMap<ElementsAttr>> weights =
      loadWeights(location, program, options.weights);
  if (failed(weights))
    return nullptr;
  OwningOpRef<ModuleOp> module = Importer(location, program, *weights).run(options);
  return isSupported ? std::move(module) : nullptr;
}

} // namespace ingot::frontends::paddle
