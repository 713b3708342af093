// Names the dynamic extents of inputs, and applies --shape, --dim and --freeze to them.

#include "lib/frontends/Signature.h"
#include "dialects/graph/Constants.h"
#include "lib/frontends/Limits.h"
#include "lib/support/ShapeAdvice.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

#include <map>

namespace ingot::frontends {
namespace {

class Resolver {
public:
  Resolver(Location location, ArrayRef<DeclaredInput> inputs)
      : location(location), inputs(inputs), frozen(inputs.size()) {}

  Signature run(const InputOptions &options, ArrayRef<InputOptions::Range> declared);

private:
  struct Bounds {
    int64_t min, max;
    /// The option that last narrowed them.
    std::string option;
  };

  void nameExtents();
  Dim freshSymbol(StringRef input, size_t axis);
  void apply(const InputOptions::FixedShape &fixed);
  void apply(const InputOptions::Range &range);
  void apply(const InputOptions::Frozen &value);
  void fixShape(StringRef name, ArrayRef<int64_t> extents, const std::string &option);
  std::optional<Dim> findExtent(StringRef name) const;
  std::optional<size_t> findInput(StringRef name) const;
  bool narrow(const Dim &extent, const Bounds &wanted);
  graph::TensorType finalType(size_t index);
  std::string describeInputs() const;
  InFlightDiagnostic error() {
    failed = true;
    return emitError(location);
  }

  Location location;
  ArrayRef<DeclaredInput> inputs;
  SmallVector<const InputOptions::Frozen *> frozen;
  SmallVector<std::optional<Shape>, 0> shapes;
  llvm::StringSet<> symbols;
  std::map<std::string, Bounds> bounds;
  bool failed = false;
};

} // namespace

/// Exporters write "?", "-1" or "None" for extents that have nothing to do with each other.
static bool isPlaceholder(StringRef text) {
  return text == "None" || llvm::all_of(text, [](char c) {
           return llvm::isDigit(c) || llvm::isPunct(c) || llvm::isSpace(c);
         });
}

static bool isPlainName(StringRef text) {
  return !isPlaceholder(text) && !llvm::isDigit(text.front()) &&
         llvm::all_of(text, [](char c) { return llvm::isAlnum(c) || c == '_' || c == '.'; });
}

Dim Resolver::freshSymbol(StringRef input, size_t axis) {
  std::string name = input.empty() || llvm::isDigit(input.front()) ? "input" : "";
  for (char c : input)
    name += llvm::isAlnum(c) ? c : '_';
  name += "_" + std::to_string(axis);
  while (!symbols.insert(name).second)
    name += '_';
  return Dim::symbol(name);
}

void Resolver::nameExtents() {
  llvm::StringMap<Dim> byText;
  for (const DeclaredInput &input : inputs)
    for (const DeclaredInput::Extent &extent :
         input.shape.value_or(SmallVector<DeclaredInput::Extent>()))
      if (const auto *text = std::get_if<StringRef>(&extent); text && isPlainName(*text)) {
        symbols.insert(*text);
        byText[*text] = Dim::symbol(*text);
      }

  for (const DeclaredInput &input : inputs) {
    std::optional<Shape> &shape = shapes.emplace_back();
    if (!input.shape)
      continue;
    shape.emplace();
    for (auto [axis, extent] : llvm::enumerate(*input.shape)) {
      const auto *number = std::get_if<int64_t>(&extent);
      StringRef text = number ? "" : std::get<StringRef>(extent);
      if (number && *number >= 0) {
        shape->push_back(*number);
      } else if (isPlaceholder(text)) {
        shape->push_back(freshSymbol(input.name, axis));
      } else {
        // An expression is not parsed, but the same text means the same extent.
        if (!byText.contains(text))
          byText[text] = freshSymbol(input.name, axis);
        shape->push_back(byText[text]);
      }
    }
  }
}

std::string Resolver::describeInputs() const {
  SmallVector<std::string> parts;
  for (auto [input, shape] : llvm::zip_equal(inputs, shapes))
    parts.push_back("'" + input.name.str() + "' " + (shape ? toString(*shape) : "of unknown rank"));
  return parts.empty() ? "the model has no inputs" : "the inputs are " + llvm::join(parts, ", ");
}

std::optional<size_t> Resolver::findInput(StringRef name) const {
  for (auto [index, input] : llvm::enumerate(inputs))
    if (input.name == name)
      return index;
  return std::nullopt;
}

std::optional<Dim> Resolver::findExtent(StringRef name) const {
  if (symbols.contains(name))
    return Dim::symbol(name);
  auto [inputName, axisText] = name.rsplit(':');
  std::optional<size_t> input = findInput(inputName);
  size_t axis = 0;
  if (!input || !shapes[*input] || axisText.getAsInteger(10, axis) ||
      axis >= shapes[*input]->size())
    return std::nullopt;
  return (*shapes[*input])[axis];
}

bool Resolver::narrow(const Dim &extent, const Bounds &wanted) {
  if (std::optional<int64_t> fixed = extent.asConstant()) {
    if (*fixed >= wanted.min && *fixed <= wanted.max)
      return true;
    error() << wanted.option << " contradicts the model, which fixes that extent at " << *fixed
            << "; " << describeInputs();
    return false;
  }
  Bounds &known = bounds.try_emplace(extent.asSymbol()->str(), wanted).first->second;
  if (wanted.min > known.max || wanted.max < known.min) {
    error() << wanted.option << " and " << known.option << " disagree about '" << extent.str()
            << "'; " << describeInputs();
    return false;
  }
  if (wanted.min > known.min || wanted.max < known.max)
    known = {std::max(known.min, wanted.min), std::min(known.max, wanted.max), wanted.option};
  return true;
}

void Resolver::fixShape(StringRef name, ArrayRef<int64_t> extents, const std::string &option) {
  std::optional<size_t> input = findInput(name);
  if (!input) {
    error() << option << " names no input; " << describeInputs();
    return;
  }
  if (llvm::any_of(extents, [](int64_t extent) { return extent < 0; })) {
    error() << option << " has a negative extent";
    return;
  }
  std::optional<Shape> &shape = shapes[*input];
  if (!shape)
    shape.emplace(extents.begin(), extents.end());
  if (shape->size() != extents.size()) {
    error() << option << " has rank " << extents.size() << ", but that input has rank "
            << shape->size() << "; " << describeInputs();
    return;
  }
  for (auto [extent, number] : llvm::zip_equal(*shape, extents))
    if (!narrow(extent, {number, number, option}))
      return;
}

void Resolver::apply(const InputOptions::FixedShape &fixed) {
  auto numbers = llvm::map_range(fixed.shape, [](int64_t n) { return std::to_string(n); });
  fixShape(fixed.input, fixed.shape, "--shape " + fixed.input + "=" + llvm::join(numbers, "x"));
}

void Resolver::apply(const InputOptions::Frozen &value) {
  std::string option = "--freeze " + value.input + " (" + value.element +
                       toString(Shape(ArrayRef(value.shape))) + ")";
  std::optional<size_t> input = findInput(value.input);
  std::string advice;
  if (input && shapes[*input]) {
    auto sizeOf = [](const Dim &extent) { return extent.asConstant().value_or(-1); };
    advice = support::adviseOnShape(value.shape, llvm::map_to_vector(*shapes[*input], sizeOf));
  }
  if (advice.empty())
    fixShape(value.input, value.shape, option);
  else
    error() << option << " does not fit" << advice << "; " << describeInputs();
  if (!input)
    return;
  if (std::exchange(frozen[*input], &value))
    error() << "--freeze names the input '" << value.input << "' twice";
  else if (std::string declared = graph::elementName(inputs[*input].element);
           declared != value.element)
    error() << option << " contradicts the model, where that input is " << declared
            << "; convert it, as with astype";
}

void Resolver::apply(const InputOptions::Range &range) {
  std::string option = "--dim " + range.name + "=" + std::to_string(range.min);
  if (range.max != range.min)
    option += ".." + std::to_string(range.max);
  if (range.min < 0 || range.min > range.max)
    error() << option << " is not a range of extents";
  else if (std::optional<Dim> extent = findExtent(range.name))
    narrow(*extent, {range.min, range.max, option});
  else
    error() << option << " names neither a symbol nor an INPUT:AXIS; " << describeInputs();
}

graph::TensorType Resolver::finalType(size_t index) {
  const DeclaredInput &input = inputs[index];
  if (!shapes[index]) {
    error() << "input '" << input.name << "' has no declared shape; give it one with --shape "
            << input.name << "=AxBxC";
    return {};
  }
  Shape shape = *shapes[index];
  for (Dim &extent : shape) {
    auto known = bounds.find(extent.asSymbol().value_or("").str());
    if (known != bounds.end() && known->second.min == known->second.max)
      extent = known->second.min;
  }
  if (std::optional<std::string> excess = findExcess(shape, input.element)) {
    error() << "input '" << input.name << "' " << *excess;
    return {};
  }
  return graph::TensorType::get(shape, input.element);
}

Signature Resolver::run(const InputOptions &options, ArrayRef<InputOptions::Range> declared) {
  nameExtents();
  for (const auto &[symbol, min, max] : declared)
    bounds[symbol] = {min, max,
                      "the model's own range " + std::to_string(min) + ".." +
                          (max == INT64_MAX ? "" : std::to_string(max))};
  for (const InputOptions::FixedShape &fixed : options.shapes)
    apply(fixed);
  for (const InputOptions::Range &range : options.dims)
    apply(range);
  for (const InputOptions::Frozen &value : options.frozen)
    apply(value);

  Signature signature;
  // Errors in nodes that follow from a half-applied option would only mislead.
  bool optionsApply = !failed;
  for (auto [index, value] : llvm::enumerate(frozen)) {
    graph::TensorType type =
        signature.types.emplace_back(optionsApply ? finalType(index) : nullptr);
    signature.constants.push_back(
        type && value
            ? graph::copyElements(type, {value->bytes.data(), value->bytes.size()}, value->input)
            : nullptr);
  }

  mlir::Builder attributes(location.getContext());
  NamedAttrList ranges;
  for (const auto &[symbol, range] : bounds)
    if (range.min != range.max)
      ranges.append(symbol, attributes.getDenseI64ArrayAttr({range.min, range.max}));
  if (!ranges.empty())
    signature.bounds = ranges.getDictionary(location.getContext());
  signature.failed = failed;
  return signature;
}

Signature resolveSignature(Location location, ArrayRef<DeclaredInput> inputs,
                           const InputOptions &options, ArrayRef<InputOptions::Range> declared) {
  return Resolver(location, inputs).run(options, declared);
}

} // namespace ingot::frontends
