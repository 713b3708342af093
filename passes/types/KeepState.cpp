// Turns pairs of an output and an input into state that the context keeps from call to call.

#include "dialects/graph/Signature.h"
#include "passes/Passes.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {
#define GEN_PASS_DEF_KEEPSTATE
#include "passes/Passes.h.inc"

using namespace graph;

/// The input that `pattern`, OUTPUT=INPUT, pairs with `output`. A `*` stands for the same text in
/// both.
static std::optional<std::string> pairedInput(StringRef pattern, StringRef output) {
  auto [from, to] = pattern.split('=');
  auto [prefix, suffix] = from.split('*');
  if (!output.consume_front(prefix) || !output.consume_back(suffix) ||
      (!from.contains('*') && !output.empty()))
    return std::nullopt;
  return (to.split('*').first + output + to.split('*').second).str();
}

static std::string listNames(ArrayRef<Signature::Port> ports) {
  return llvm::join(llvm::map_range(ports, [](const auto &port) { return "'" + port.name + "'"; }),
                    ", ");
}

static bool canFeed(graph::TensorType output, graph::TensorType input) {
  return output.getElementType() == input.getElementType() &&
         llvm::equal(output.getShape(), input.getShape(), [](const Dim &a, const Dim &b) {
           return a == b || !a.isConstant() || !b.isConstant();
         });
}

/// For each input that becomes state, the output that feeds it.
static FailureOr<std::map<size_t, size_t>> findPairs(Location location, const Signature &signature,
                                                     ArrayRef<std::string> patterns) {
  std::map<size_t, size_t> pairs;
  bool valid = true;
  for (const std::string &pattern : patterns) {
    auto error = [&] {
      valid = false;
      return emitError(location) << "--state " << pattern << ": ";
    };
    bool matched = false;
    for (auto [index, output] : llvm::enumerate(signature.outputs)) {
      std::optional<std::string> name = pairedInput(pattern, output.name);
      if (!name)
        continue;
      matched = true;
      const auto *input =
          llvm::find_if(signature.inputs, [&](const auto &port) { return port.name == name; });
      if (input == signature.inputs.end())
        error() << "there is no input '" << *name << "'; the inputs are "
                << listNames(signature.inputs);
      else if (!canFeed(output.type, input->type))
        error() << "output '" << output.name << "' is " << output.type.str() << ", but input '"
                << *name << "' is " << input->type.str();
      else if (!pairs.emplace(input - signature.inputs.begin(), index).second)
        error() << "input '" << *name << "' is fed twice";
    }
    if (!matched)
      error() << "no output matches; the outputs are " << listNames(signature.outputs);
  }
  if (!valid)
    return failure();
  return pairs;
}

/// Replaces arguments with reads, which bind the symbols that no remaining input does.
static void readStates(func::FuncOp function, const Signature &signature,
                       const BitVector &isState) {
  llvm::StringSet<> bound;
  for (auto [index, input] : llvm::enumerate(signature.inputs))
    for (const Dim &extent : input.type.getShape())
      if (!isState[index])
        extent.forEachSymbol([&](StringRef name) { bound.insert(name); });

  auto builder = OpBuilder::atBlockBegin(&function.front());
  Location location = function.getLoc();
  for (size_t index : isState.set_bits()) {
    const Signature::Port &input = signature.inputs[index];
    auto symbols = llvm::filter_to_vector(input.type.getShape(), [&](const Dim &extent) {
      return extent.asSymbol() && bound.insert(*extent.asSymbol()).second;
    });
    function.getArgument(index).replaceAllUsesWith(
        ReadStateOp::create(builder, location, input.type, input.name, symbols));
    // The runtime checks the bounds of inputs only.
    for (const Signature::Symbol &symbol : signature.symbols) {
      Dim size = Dim::symbol(symbol.name);
      if (!llvm::is_contained(symbols, size))
        continue;
      for (const Shape &sides : {Shape{symbol.min, size}, Shape{size, symbol.max}})
        if (sides[0] != 0 && sides[1] != INT64_MAX)
          CheckOp::create(builder, location, sides, /*at_most=*/true,
                          "the state must stay within its bounds");
    }
  }
}

namespace {
struct KeepState : impl::KeepStateBase<KeepState> {
  using KeepStateBase::KeepStateBase;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    Signature signature(function);
    FailureOr<std::map<size_t, size_t>> found = findPairs(function.getLoc(), signature, *pairs);
    if (failed(found))
      return signalPassFailure();

    Operation *returned = function.front().getTerminator();
    OpBuilder builder(returned);
    BitVector inputs(signature.inputs.size()), outputs(signature.outputs.size());
    for (auto [input, output] : *found) {
      WriteStateOp::create(builder, function.getLoc(), signature.inputs[input].name,
                           returned->getOperand(output));
      inputs.set(input);
      outputs.set(output);
    }
    readStates(function, signature, inputs);
    returned->eraseOperands(outputs);
    if (failed(function.eraseArguments(inputs)) || failed(function.eraseResults(outputs)))
      signalPassFailure();
  }
};
} // namespace

} // namespace ingot
