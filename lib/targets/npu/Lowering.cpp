// Lowers the layers that move elements or work on them one by one.

#include "lib/targets/npu/Lowering.h"
#include "dialects/graph/Lookup.h"

#include "llvm/ADT/TypeSwitch.h"

namespace ingot::npu {
using namespace graph;
using Binary = TosaBuilder::Binary;

constexpr IntegerRange kByteRange{INT8_MIN, INT8_MAX};
constexpr const char *kNoSuchArithmetic = "the NPU has no such integer arithmetic";

/// A single number gets one axis.
Sizes staticSizes(Value graphTensor) {
  Sizes sizes(llvm::map_range(shapeOf(graphTensor), std::mem_fn(&Dim::constant)));
  return sizes.empty() ? Sizes{1} : sizes;
}

template <typename T>
static std::vector<T> numbersOf(const Literal &literal) {
  std::vector<T> numbers(literal.size());
  for (int64_t i = 0; i < literal.size(); ++i)
    numbers[i] = T(literal[i]);
  return numbers;
}

Value Lowering::tensor(Value value) {
  if (Value known = lowered.lookup(value))
    return known;
  Literal literal = *Literal::of(value);
  return elementOf(value).isInteger(8)
             ? t.constant(numbersOf<int8_t>(literal), staticSizes(value))
             : t.constant(numbersOf<int32_t>(literal), staticSizes(value));
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

/// Steps from the result of an `Op` to its first operand, and gives the second, which must be one
/// number that si8 holds.
template <typename Op>
static std::optional<int64_t> peel(Value &value) {
  auto op = value.getDefiningOp<Op>();
  std::optional<double> number = op ? readUniform(op.getRhs()) : std::nullopt;
  if (!number || op.getLhs().getType() != op.getType() || *number < INT8_MIN || *number > INT8_MAX)
    return std::nullopt;
  value = op.getLhs();
  return int64_t(*number);
}

std::optional<Centred> Centred::match(Value word) {
  int64_t zero = peel<SubOp>(word).value_or(0);
  auto cast = word.getDefiningOp<CastOp>();
  if (!cast || !elementOf(cast.getInput()).isSignedInteger(8))
    return std::nullopt;
  return Centred{cast.getInput(), zero};
}

/// Reads a rescale whose parameters TOSA allows.
static std::optional<Requantization> matchRescale(Value value) {
  auto op = value.getDefiningOp<RescaleOp>();
  if (!op || op.getDoubleRound() || op.getInput().getType() != op.getType())
    return std::nullopt;
  std::optional<Literal> multiplier = Literal::of(op.getMultiplier()),
                         shift = Literal::of(op.getShift());
  if (!multiplier || !shift || multiplier->bounds().first < 0 || shift->bounds().first < 2 ||
      shift->bounds().second > 62)
    return std::nullopt;
  int64_t count = multiplier->uniform() && shift->uniform() ? 1 : staticSizes(op).back();
  auto multipliers = multiplier->along(0, count), shifts = shift->along(0, count);
  Requantization end{op.getInput()};
  if (multipliers && shifts) {
    end.scaling = {{multipliers->begin(), multipliers->end()}, {shifts->begin(), shifts->end()}};
    return end;
  }
  end.byPlace = op.getMultiplier();
  end.scaling.shifts = {int8_t((*shift)[0])};
  // Vela rounds a product twice where its shift is larger.
  return shift->uniform().value_or(32) < 32 ? std::optional(end) : std::nullopt;
}

Value Lowering::finish(Value sums, const Requantization &end, int64_t first) {
  Scaling scaling = end.scaling;
  if (!end.isPerChannel()) {
    // A product with a shift rounds as a rescale does.
    sums = t.mul(t.reshape(sums, staticSizes(end.sums)), tensor(end.byPlace), scaling.shifts[0]);
    return t.isolate(t.clamp(t.rescale(sums, {.outputZero = scaling.outputZero}, 8), end.range));
  }
  if (scaling.multipliers.size() > 1) {
    scaling.multipliers = ArrayRef(end.scaling.multipliers).slice(first, sizesOf(sums).back());
    scaling.shifts = ArrayRef(end.scaling.shifts).slice(first, sizesOf(sums).back());
  }
  return t.clamp(t.rescale(sums, scaling, 8), end.range);
}

namespace {
/// Centred bytes, perhaps rescaled, which is one `tosa.rescale`.
struct Widened {
  static std::optional<Widened> match(Value word) {
    std::optional<Requantization> rescale = matchRescale(word);
    std::optional<Centred> x = Centred::match(rescale ? rescale->sums : word);
    if (!x || (rescale && (!rescale->isPerChannel() || rescale->scaling.multipliers.size() > 1)))
      return std::nullopt;
    Widened widened{x->bytes, rescale ? rescale->scaling : Scaling()};
    widened.scaling.inputZero = x->zero;
    return widened;
  }

  Value bytes;
  Scaling scaling;
};
} // namespace

static Value combine(TosaBuilder &t, Operation *op, Value lhs, Value rhs) {
  return isa<MulOp>(op) ? t.mul(lhs, rhs)
                        : t.binary(isa<AddOp>(op) ? Binary::Add : Binary::Sub, lhs, rhs);
}

Value Lowering::word(Value value) {
  if (Literal::of(value))
    return tensor(value);
  if (std::optional<Widened> x = Widened::match(value))
    return t.rescale(t.isolate(tensor(x->bytes)), x->scaling, 32);
  Operation *op = value.getDefiningOp();
  if (!isa<AddOp, SubOp, MulOp>(op))
    return refuse(kNoSuchArithmetic);
  Value lhs = word(op->getOperand(0)), rhs = word(op->getOperand(1));
  return lhs && rhs ? combine(t, op, lhs, rhs) : Value();
}

/// A sum or a product of two tensors of bytes is one operation of the NPU, rescales included. Other
/// arithmetic goes step by step. Vela misplaces a rescale that stays a step of its own beside a
/// concat, a pad or a slice, so those are isolated.
Value Lowering::arithmetic(const Requantization &end) {
  Operation *op = end.sums.getDefiningOp();
  std::optional<Widened> lhs, rhs;
  if (isa<AddOp, SubOp, MulOp>(op)) {
    lhs = Widened::match(op->getOperand(0));
    rhs = Widened::match(op->getOperand(1));
  }
  if (!lhs || !rhs) {
    Value sums = word(end.sums);
    return sums ? t.isolate(finish(sums, end)) : Value();
  }
  auto widen = [&](const Widened &x) {
    Sizes sizes = staticSizes(x.bytes);
    sizes.insert(sizes.begin(), staticSizes(end.sums).size() - sizes.size(), 1);
    return t.rescale(t.reshape(tensor(x.bytes), sizes), x.scaling, 32);
  };
  Value first = widen(*lhs);
  return finish(combine(t, op, first, widen(*rhs)), end);
}

Value Lowering::requantized(CastOp op) {
  Value value = op.getInput();
  std::optional<int64_t> most = peel<MinOp>(value), least = peel<MaxOp>(value),
                         zero = peel<AddOp>(value);
  std::optional<Requantization> end = matchRescale(value);
  if (!most || !least || !zero || *least > *most || !end)
    return refuse(kNoSuchArithmetic);
  end->scaling.outputZero = *zero;
  end->range = {*least, *most};

  Value sums = end->sums, bias;
  if (auto add = sums.getDefiningOp<AddOp>();
      add && Literal::of(add.getRhs()) && add.getLhs().getType() == add.getType()) {
    bias = add.getRhs();
    sums = add.getLhs();
  }
  if (isa_and_nonnull<ConvOp, MatMulOp>(sums.getDefiningOp()))
    return lowerProduct(*this, sums.getDefiningOp(), bias, *end);
  if (auto reduce = end->sums.getDefiningOp<ReduceSumOp>())
    return lowerSum(*this, reduce, *end);
  return arithmetic(*end);
}

Value Lowering::extremum(Operation *op) {
  Value x = op->getResult(0);
  if (std::optional<int64_t> least = peel<MaxOp>(x))
    return t.clamp(tensor(x), {*least, kByteRange.most});
  if (std::optional<int64_t> most = peel<MinOp>(x))
    return t.clamp(tensor(x), {kByteRange.least, *most});
  // TOSA compares only words.
  Value lhs = t.rescale(tensor(op->getOperand(0)), {}, 32),
        rhs = t.rescale(tensor(op->getOperand(1)), {}, 32);
  return t.rescale(t.binary(isa<MaxOp>(op) ? Binary::Max : Binary::Min, lhs, rhs), {}, 8);
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

/// `sizes` as `[before, along, between, last]`, around one axis.
static Sizes aroundAxis(ArrayRef<int64_t> sizes, int64_t axis) {
  ArrayRef<int64_t> after = sizes.drop_front(axis + 1);
  int64_t last = after.empty() ? 1 : after.back();
  return {llvm::product_of(sizes.take_front(axis)), sizes[axis], llvm::product_of(after) / last,
          last};
}

Value Lowering::subsample(Value x, int64_t axis, int64_t step) {
  if (step == 1)
    return x;
  Sizes sizes(sizesOf(x)), before(sizes.size(), 0), after = before;
  int64_t count = llvm::divideCeilSigned(sizes[axis], step);
  after[axis] = count * step - sizes[axis];
  // With one step in each row, the first columns are what is kept.
  Sizes parts = aroundAxis(sizes, axis);
  x = t.reshape(t.pad(x, before, after, 0), {1, parts[0] * count, step * parts[2], parts[3]});
  sizes[axis] = count;
  return t.reshape(t.slice(x, 2, 0, parts[2]), sizes);
}

Value Lowering::slice(SliceOp op) {
  Sizes starts(llvm::map_range(op.getStarts(), std::mem_fn(&Dim::constant))), spans;
  for (auto [count, step] : llvm::zip_equal(staticSizes(op), op.getSteps())) {
    if (step < 1 && count > 1)
      return refuse("it has a step of {0}, and the NPU reads only forwards", step);
    spans.push_back((count - 1) * step + 1);
  }
  Value x = t.slice(tensor(op.getInput()), starts, spans);
  for (auto [axis, step] : llvm::enumerate(op.getSteps()))
    x = subsample(x, int64_t(axis), spans[axis] == 1 ? 1 : step);
  return x;
}

Value Lowering::pad(PadOp op) {
  std::optional<double> fill = readUniform(op.getFill());
  if (!fill)
    return refuse("the NPU pads only with a constant");
  auto amounts = [](ArrayRef<Dim> dims) {
    return Sizes(llvm::map_range(dims, std::mem_fn(&Dim::constant)));
  };
  return t.pad(tensor(op.getInput()), amounts(op.getBefore()), amounts(op.getAfter()),
               int64_t(*fill));
}

/// A resize by a whole factor is one of these for each axis.
Value Lowering::broadcast(BroadcastOp op) {
  Sizes wanted = staticSizes(op), sizes = staticSizes(op.getInput());
  sizes.insert(sizes.begin(), wanted.size() - sizes.size(), 1);
  Value x = tensor(op.getInput());
  for (int64_t axis = int64_t(sizes.size()) - 1; axis >= 0; --axis) {
    if (sizes[axis] == wanted[axis])
      continue;
    Sizes parts = aroundAxis(sizes, axis);
    x = t.tile(t.reshape(x, {1, parts[0], parts[2], parts[3]}), 2, wanted[axis]);
    sizes[axis] = wanted[axis];
  }
  return x;
}

Value matchTable(Operation *op) {
  auto bits = isByteLookup(op) ? op->getOperand(1).getDefiningOp<CastOp>() : nullptr;
  bool matches =
      bits && elementOf(bits.getInput()).isSignedInteger(8) && Literal::of(op->getOperand(0));
  return matches ? bits.getInput() : Value();
}

/// Tables in a row become one, such as an activation and the change of scale before a concat.
Value Lowering::table(GatherOp op) {
  std::vector<int8_t> entries = numbersOf<int8_t>(*Literal::of(op.getInput()));
  Value bytes = matchTable(op);
  for (GatherOp inner; (inner = bytes.getDefiningOp<GatherOp>()) && matchTable(inner) &&
                       bytes.hasOneUse() && op.getIndices().hasOneUse();
       op = inner) {
    std::vector<int8_t> composed = numbersOf<int8_t>(*Literal::of(inner.getInput()));
    for (int8_t &entry : composed)
      entry = entries[uint8_t(entry)];
    if (!lowered.contains(matchTable(inner)))
      break;
    entries = std::move(composed);
    bytes = matchTable(inner);
  }
  std::ranges::rotate(entries, entries.begin() + 128);
  return t.table(tensor(bytes), entries);
}

Value Lowering::gather(GatherOp op) {
  constexpr size_t kMaxRuns = 256;
  Value source = op.getInput();
  if (matchTable(op))
    return table(op);
  std::optional<Literal> indices = Literal::of(op.getIndices());
  if (!indices)
    return refuse("the NPU gathers only by constant indices, or from a table of 256 entries");
  auto axis = int64_t(op.getAxis());
  int64_t extent = staticSizes(source)[axis];
  SmallVector<std::pair<int64_t, int64_t>> runs;
  for (int64_t index : numbersOf<int64_t>(*indices)) {
    if (index < -extent || index >= extent)
      return refuse("the index {0} is out of range", index);
    index += index < 0 ? extent : 0;
    if (runs.empty() || runs.back().first + runs.back().second != index)
      runs.emplace_back(index, 0);
    ++runs.back().second;
  }
  if (runs.size() > kMaxRuns)
    return refuse("it takes {0} copies, and the limit is {1}", runs.size(), kMaxRuns);
  Value x = tensor(source);
  return t.concat(
      llvm::map_to_vector(runs, [&](auto run) { return t.slice(x, axis, run.first, run.second); }),
      axis);
}

//===----------------------------------------------------------------------===//
// Layers
//===----------------------------------------------------------------------===//

Value Lowering::layer(Operation *last) {
  t.setLocation(last->getLoc());
  Value result =
      TypeSwitch<Operation *, Value>(last)
          .Case([&](CastOp op) { return requantized(op); })
          .Case<MaxOp, MinOp>([&](Operation *op) { return extremum(op); })
          .Case([&](MaxPoolOp op) { return lowerMaxPool(*this, op); })
          .Case([&](ReduceMaxOp op) { return lowerMaximum(*this, op); })
          .Case([&](GatherOp op) { return gather(op); })
          .Case([&](SliceOp op) { return slice(op); })
          .Case([&](PadOp op) { return pad(op); })
          .Case([&](BroadcastOp op) { return broadcast(op); })
          .Case([&](ReshapeOp op) { return tensor(op.getInput()); })
          .Case([&](TransposeOp op) { return t.transpose(tensor(op.getInput()), op.getOrder()); })
          .Case([&](ConcatOp op) {
            auto parts = llvm::map_to_vector(op.getInputs(), [&](Value v) { return tensor(v); });
            return t.concat(parts, int64_t(op.getAxis()));
          })
          .Default([&](Operation *) { return refuse("the NPU has no such operator"); });
  return result ? t.reshape(result, staticSizes(last->getResult(0))) : result;
}

/// A tensor of too many axes, as lies between a reshape and a transpose, enters and leaves flat.
static Sizes portSizes(Value value) {
  Sizes sizes = staticSizes(value);
  return rankOf(value) > kMaxRank ? Sizes{llvm::product_of(sizes)} : sizes;
}

std::optional<std::string> Lowering::emit(OpBuilder &builder, Location location, StringRef name,
                                          ValueRange inputs, ArrayRef<Operation *> ops,
                                          ValueRange results) {
  auto typesOf = [&](ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) -> Type {
      return RankedTensorType::get(portSizes(value), builder.getI8Type());
    });
  };
  OpBuilder::InsertionGuard guard(builder);
  auto function = func::FuncOp::create(builder, location, name,
                                       builder.getFunctionType(typesOf(inputs), typesOf(results)));
  builder.setInsertionPointToEnd(function.addEntryBlock());
  Lowering lowering(builder, location);
  for (auto [input, argument] : llvm::zip_equal(inputs, function.getArguments()))
    lowering.lowered[input] = lowering.t.reshape(argument, staticSizes(input));
  for (Operation *op : ops) {
    Value result = op->getResult(0);
    if (!elementOf(result).isSignedInteger(8) || Literal::of(result))
      continue;
    Value bytes = lowering.layer(op);
    if (!bytes)
      return lowering.refusal;
    lowering.lowered[result] = bytes;
  }
  func::ReturnOp::create(builder, location, llvm::map_to_vector(results, [&](Value result) {
                           return lowering.t.reshape(lowering.tensor(result), portSizes(result));
                         }));
  // Reshapes and tables that later ones replaced.
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (op.use_empty() && !isa<func::ReturnOp>(op))
      op.erase();
  return std::nullopt;
}

} // namespace ingot::npu
