// Names the dynamic extents of inputs, binds torch's symbols to them, and checks what torch
// assumed.

#include "lib/frontends/torch/Inputs.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/Signature.h"
#include "lib/frontends/compose/Site.h"
#include "lib/frontends/torch/Expression.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::frontends::torch {
using namespace graph;
using Leaf = Structure::Leaf;

namespace {

class InputImporter {
public:
  InputImporter(GraphImporter &importer, const Structure &structure)
      : importer(importer), structure(structure), context(importer.context()),
        b(context.builder, context.file),
        site("the inputs", context.file, context.builder, context.evaluator) {}

  LogicalResult run(func::FuncOp main, const InputOptions &options);

private:
  std::optional<DeclaredInput> declare(const Leaf &leaf);
  StringRef nameSymbol(StringRef symbol, StringRef input, size_t axis);
  bool define(const Leaf &leaf, Value value);
  bool checkRange(StringRef expression, const Range &range);
  bool checkGuard(StringRef guard);
  std::optional<Number> resolve(ArrayRef<StringRef> path);

  GraphImporter &importer;
  const Structure &structure;
  GraphImporter::Context &context;
  graph::Builder b;
  Site site;
  /// The names that users see for torch's symbols, such as x_0 for s77.
  llvm::StringMap<std::string> names;
  llvm::StringSet<> taken;
  SmallVector<InputOptions::Range> bounds;
};

} // namespace

/// Torch traces every dynamic size as if it were at least 2, records that as its minimum, and
/// accepts less when it runs the program: a batch of 1, or a cache that is still empty.
static int64_t leastOf(const Range &range) {
  return range.min == 2 ? 0 : std::max(range.min.value_or(INT64_MIN), -kMaxExtent);
}

StringRef InputImporter::nameSymbol(StringRef symbol, StringRef input, size_t axis) {
  std::string &name = names[symbol];
  if (!name.empty())
    return name;
  name = llvm::isAlpha(input.front()) ? "" : "input";
  for (char c : input)
    name += llvm::isAlnum(c) ? c : '_';
  name += "_" + std::to_string(axis);
  while (!taken.insert(name).second)
    name += '_';
  if (auto found = context.program.ranges.find(symbol); found != context.program.ranges.end()) {
    int64_t least = std::clamp<int64_t>(leastOf(found->second), 0, kMaxExtent);
    int64_t most = found->second.max.value_or(INT64_MAX);
    if (least <= most && (least > 0 || most <= kMaxExtent))
      bounds.push_back({name, least, most <= kMaxExtent ? most : INT64_MAX});
  }
  return name;
}

std::optional<DeclaredInput> InputImporter::declare(const Leaf &leaf) {
  DeclaredInput input{leaf.name, {}, SmallVector<DeclaredInput::Extent>()};
  if (leaf.argument->isNamedNumber()) {
    input.element = Number::elementFor(leaf.argument->numberKind(), b.getContext());
    return input;
  }
  const TensorMeta *meta = importer.metaOf(*leaf.argument);
  input.element = meta ? convertDtype(b.getContext(), meta->dtype) : nullptr;
  if (!input.element || !meta->isStrided) {
    emitError(context.file) << "input '" << leaf.name << "' is "
                            << (!meta           ? "neither a tensor nor a number"
                                : input.element ? "sparse"
                                                : "a " + dtypeName(meta->dtype) + " tensor")
                            << ", which is not supported";
    return std::nullopt;
  }
  for (auto [axis, size] : llvm::enumerate(meta->sizes)) {
    if (size.expression.empty())
      input.shape->emplace_back(*size.example);
    else if (std::optional<StringRef> symbol = asSymbol(size.expression))
      input.shape->emplace_back(nameSymbol(*symbol, leaf.name, axis));
    else
      input.shape->emplace_back(size.expression);
  }
  return input;
}

bool InputImporter::define(const Leaf &leaf, Value value) {
  const Argument &argument = *leaf.argument;
  std::string role = "input '" + leaf.name + "'";
  if (argument.isNamedNumber()) {
    Number number = Number::ofTensor(b, value);
    // It may be an extent of another input too.
    std::optional<Number> known =
        context.symbols.evaluate(site, b, context.program.graph.numbers.lookup(argument.text));
    importer.define(argument.text,
                    {.number = known ? *known : importer.bindNumber(site, b, argument, number)});
    std::string what = role + " must be the size that it stood for in the export";
    if (!known || require(site, b, *apply(site, b, "eq", {number, *known}), what))
      return true;
    return bool(site.fail("{0}", what));
  }

  const TensorMeta *meta = importer.metaOf(argument);
  value = context.symbols.conform(site, b, value, *meta, role);
  for (const Size &size : meta->sizes)
    if (value && !context.symbols.dimOf(site, b, size))
      value = site.fail("a size of {0} is not understood: {1}", role, size.expression);
  if (value)
    importer.define(argument.text, {std::make_shared<Tensor>(value, meta)});
  return bool(value);
}

bool InputImporter::checkRange(StringRef expression, const Range &range) {
  // The signature holds the range of an input's own symbol, and assertions those of sizes from
  // data.
  bool isFromData = false;
  auto minimum = [&](ArrayRef<StringRef> path) {
    isFromData |= !context.symbols.isBound(path.front());
    auto found = context.program.ranges.find(path.front());
    return Number(found == context.program.ranges.end() ? 0 : found->second.min.value_or(0));
  };
  std::optional<Number> atMinimum = evaluate(site, b, expression, minimum);
  if (names.contains(expression) || isFromData)
    return true;
  std::optional<Number> value = context.symbols.evaluate(site, b, expression);
  if (!value || !atMinimum)
    return bool(site.fail("the range of '{0}' is not understood", expression));

  std::string shown = value->asDim() ? "a size" : "an int argument";
  auto holds = [&](bool isLeast, int64_t limit) {
    if (limit <= -kMaxExtent || limit >= kMaxExtent)
      return true;
    std::string what = llvm::formatv("the model was exported for {0} of at {1} {2}", shown,
                                     isLeast ? "least" : "most", limit);
    Number low = isLeast ? Dim(limit) : *value, high = isLeast ? *value : Dim(limit);
    bool isPossible = value->asDim() ? site.checks().atMost(*low.asDim(), *high.asDim(), what)
                                     : require(site, b, *apply(site, b, "le", {low, high}), what);
    return isPossible || site.fail("{0}", what);
  };
  // A minimum of 3 for s + 1 only repeats that of 2 for s.
  bool isImplied = !context.symbols.isBound(expression) &&
                   atMinimum->asConstant() >= double(range.min.value_or(0));
  return (isImplied || holds(/*isLeast=*/true, leastOf(range))) &&
         holds(/*isLeast=*/false, range.max.value_or(INT64_MAX));
}

std::optional<Number> InputImporter::resolve(ArrayRef<StringRef> path) {
  const Leaf *leaf = structure.findInput(path);
  std::optional<Item> item = leaf ? importer.find(*leaf->argument) : std::nullopt;
  if (!item || !item->tensor)
    return item && path.empty() ? item->number : std::nullopt;
  const TensorMeta &meta = *item->tensor->storage().layout;
  size_t axis = 0;
  if (path.size() == 2 && !path[1].getAsInteger(10, axis) && axis < meta.sizes.size()) {
    if (path[0] == "size()" || path[0] == "shape")
      return shapeOf(item->tensor->read(b))[axis];
    // Inputs have no strides here, so the layout is taken to be that of the example.
    if (path[0] == "stride()")
      return context.symbols.dimOf(site, b, meta.strides[axis]);
  }
  if (path.size() == 1 && path[0] == "storage_offset()")
    return context.symbols.dimOf(site, b, meta.offset);
  return std::nullopt;
}

bool InputImporter::checkGuard(StringRef guard) {
  std::optional<Number> holds =
      evaluate(site, b, guard, [&](ArrayRef<StringRef> path) { return resolve(path); });
  if (!holds)
    return bool(site.fail("the model was exported under a condition that is not understood: {0}; "
                          "export it with static sizes where that depends on them",
                          guard));
  std::string what = "the model was exported for inputs with " + guard.str();
  return require(site, b, *holds, what) || site.fail("{0}, which these cannot be", what);
}

LogicalResult InputImporter::run(func::FuncOp main, const InputOptions &options) {
  bool isValid = true;
  SmallVector<const Leaf *> leaves;
  SmallVector<DeclaredInput, 0> declared;
  for (const Leaf &leaf : structure.inputs) {
    if (!leaf.argument->isNamed() && leaf.argument->kind < Argument::Kind::ScalarType)
      continue;
    importer.define(leaf.argument->text, {});
    std::optional<DeclaredInput> input = declare(leaf);
    isValid &= input.has_value();
    if (input) {
      leaves.push_back(&leaf);
      declared.push_back(std::move(*input));
    }
  }
  Signature signature = resolveSignature(context.file, declared, options, bounds);
  if (signature.failed)
    return failure();
  if (signature.bounds)
    main->setAttr(kBoundsAttr, signature.bounds);

  SmallVector<Value> values;
  for (auto [leaf, type, frozen] : llvm::zip_equal(leaves, signature.types, signature.constants)) {
    unsigned position = main.getNumArguments();
    if (!frozen) {
      (void)main.insertArgument(position, type, nullptr, context.file);
      main.setArgAttr(position, kNameAttr, StringAttr::get(b.getContext(), leaf->name));
    }
    values.push_back(frozen ? b.constant(frozen) : main.getArgument(position));
    // A symbol that is an extent itself comes before one that must be solved for.
    if (const TensorMeta *meta = importer.metaOf(*leaf->argument))
      for (auto [size, extent] : llvm::zip_equal(meta->sizes, type.getShape()))
        if (std::optional<StringRef> symbol = asSymbol(size.expression))
          context.symbols.bind(*symbol, extent, size.example);
  }
  for (bool numbers : {false, true})
    for (auto [leaf, value] : llvm::zip_equal(leaves, values))
      if (leaf->argument->isNamedNumber() == numbers)
        isValid &= define(*leaf, value);
  if (!isValid)
    return failure();

  for (const auto &[expression, range] : context.program.ranges)
    isValid &= checkRange(expression, range);
  for (StringRef guard : context.program.guards)
    isValid &= checkGuard(guard);
  return success(isValid);
}

LogicalResult importInputs(GraphImporter &importer, const Structure &structure, func::FuncOp main,
                           const InputOptions &options) {
  return InputImporter(importer, structure).run(main, options);
}

} // namespace ingot::frontends::torch
