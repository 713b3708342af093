// Follows positions in the batch through the integer arithmetic that importers compose indexing of.

#include "dialects/graph/Constants.h"
#include "passes/batch/Facts.h"

#include "llvm/ADT/TypeSwitch.h"

namespace ingot::batch {
using namespace graph;

namespace {

/// Coordinates and shapes have an entry for each axis of a tensor.
constexpr int64_t kMostEntries = 16;
/// Larger tables of integers are not read.
constexpr int64_t kMostElements = 1 << 20;
/// Bounds with larger numbers or more terms are dropped, so that they never wrap or grow.
constexpr int64_t kLargestBound = INT32_MAX;
constexpr size_t kMostTerms = 8;

using Bound = std::optional<Dim>;
using Inferred = std::optional<Numbers>;

bool isTame(const Dim &dim) {
  auto isSmall = [](int64_t n) { return n >= -kLargestBound && n <= kLargestBound; };
  return isSmall(dim.constant()) && dim.terms().size() <= kMostTerms &&
         llvm::all_of(dim.terms(), [&](const Dim::Term &term) {
           return isSmall(term.coefficient) && term.atoms.size() <= kMostTerms;
         });
}

Numbers uniform(Entry entry) { return {-1, {std::move(entry)}}; }

Entry exactly(const Dim &value) {
  if (value.asConstant() > kLargestBound)
    return {0, kLargestBound};
  return {0, value, value};
}

Bound lower(const Bound &a, const Bound &b) {
  if (!a || !b)
    return std::nullopt;
  return provablyAtMost(*a, *b) ? a : provablyAtMost(*b, *a) ? b : std::nullopt;
}

std::optional<Entry> hull(ArrayRef<Entry> entries) {
  if (entries.empty())
    return Entry();
  Entry all = entries.front();
  for (const Entry &entry : entries.drop_front()) {
    if (entry.shift != all.shift)
      return std::nullopt;
    Bound lesser = lower(all.most, entry.most);
    all.least = lower(all.least, entry.least);
    all.most = !lesser ? Bound() : lesser == all.most ? entry.most : all.most;
  }
  return all;
}

Inferred merged(ArrayRef<Entry> entries) {
  std::optional<Entry> all = hull(entries);
  return all ? Inferred(uniform(*all)) : std::nullopt;
}

/// For all the elements of a tensor, in their order.
Inferred listed(ArrayRef<Entry> entries, ArrayRef<Dim> shape) {
  const Dim *along = llvm::find(shape, Dim(std::ssize(entries)));
  if (entries.size() < 2 || along == shape.end())
    return merged(entries);
  return Numbers{along - shape.begin(), SmallVector<Entry, 1>(entries)};
}

Inferred ofConstant(ConstantOp op) {
  int64_t count = op.getValue().getNumElements(), width = byteWidth(elementOf(op));
  if (count == 0 || count > kMostElements || !elementOf(op).isSignedInteger() || width < 4)
    return Numbers();
  SmallVector<char> storage;
  const char *bytes = getBytes(op.getValue(), storage).data();
  SmallVector<int64_t> values(count);
  for (auto [index, value] : llvm::enumerate(values)) {
    std::memcpy(&value, bytes + index * width, width);
    value = llvm::SignExtend64(value, 8 * width);
  }
  if (count > kMostEntries)
    return merged({exactly(*llvm::min_element(values)), exactly(*llvm::max_element(values))});
  return listed(llvm::map_to_vector(values, exactly), shapeOf(op));
}

/// Moves the entries to `axis` of the result, or merges them if that is negative.
Inferred moved(Numbers numbers, int64_t axis) {
  if (numbers.axis < 0 || axis < 0)
    return merged(numbers.entries);
  numbers.axis = axis;
  return numbers;
}

Inferred reshaped(const Numbers &numbers, ArrayRef<Dim> from, ArrayRef<Dim> to) {
  for (size_t axis = 0; numbers.axis >= 0 && axis < to.size(); ++axis)
    if (to[axis] == from[numbers.axis] &&
        product(to.drop_front(axis + 1)) == product(from.drop_front(numbers.axis + 1)))
      return moved(numbers, int64_t(axis));
  return merged(numbers.entries);
}

/// Where `count` entries from `start` on are kept, in steps.
Inferred picked(const Numbers &numbers, const Bound &start, const Dim &count, int64_t step) {
  if (!start || !start->isConstant() || !count.isConstant() || count.constant() > kMostEntries)
    return merged(numbers.entries);
  Numbers part{numbers.axis, {}};
  for (int64_t index = 0; index < count.constant(); ++index) {
    int64_t place = (*start + Dim(index) * step).constant();
    if (place < 0 || place >= std::ssize(numbers.entries))
      return merged(numbers.entries);
    part.entries.push_back(numbers.entries[place]);
  }
  return part.entries.size() > 1 ? part : merged(part.entries);
}

Inferred ofConcat(ConcatOp op, ArrayRef<const Numbers *> operands) {
  auto axis = int64_t(op.getAxis());
  SmallVector<Entry, 1> all, along;
  bool isShort = shapeOf(op)[axis].asConstant().value_or(INT64_MAX) <= kMostEntries;
  for (auto [input, numbers] : llvm::zip_equal(op.getInputs(), operands)) {
    llvm::append_range(all, numbers->entries);
    std::optional<int64_t> count = shapeOf(input)[axis].asConstant();
    if (numbers->axis == axis)
      llvm::append_range(along, numbers->entries);
    else if (std::optional<Entry> entry = hull(numbers->entries); entry && isShort && count)
      along.append(*count, *entry);
    else
      isShort = false;
  }
  return isShort && along.size() > 1 ? Numbers{axis, along} : merged(all);
}

/// Applies `combine` to the entries of two operands that broadcast.
Inferred paired(Operation *op, ArrayRef<const Numbers *> operands, size_t first,
                function_ref<std::optional<Entry>(const Entry &, const Entry &)> combine) {
  auto aligned = [&](size_t index) {
    const Numbers &numbers = *operands[index];
    return moved(numbers, numbers.axis + rankOf(op->getResult(0)) - rankOf(op->getOperand(index)));
  };
  Inferred a = aligned(first), b = aligned(first + 1);
  if (a && b && a->axis >= 0 && b->axis >= 0 &&
      (a->axis != b->axis || a->entries.size() != b->entries.size())) {
    Inferred &plain = a->isShifted() ? b : a;
    plain = merged(plain->entries);
  }
  if (!a || !b)
    return std::nullopt;
  Numbers result{std::max(a->axis, b->axis), {}};
  for (size_t index = 0; index < std::max(a->entries.size(), b->entries.size()); ++index) {
    std::optional<Entry> entry =
        combine(a->entries[index % a->entries.size()], b->entries[index % b->entries.size()]);
    if (!entry)
      return std::nullopt;
    result.entries.push_back(*entry);
  }
  return result;
}

Entry scaled(const Entry &entry, const Dim &factor) {
  auto times = [&](const Bound &bound) { return bound ? Bound(*bound * factor) : std::nullopt; };
  return {entry.shift * factor, times(entry.least), times(entry.most)};
}

std::optional<Entry> sumOf(const Entry &a, const Entry &b) {
  auto plus = [](const Bound &x, const Bound &y) { return x && y ? Bound(*x + *y) : std::nullopt; };
  return Entry{a.shift + b.shift, plus(a.least, b.least), plus(a.most, b.most)};
}

std::optional<Entry> differenceOf(const Entry &a, const Entry &b) {
  return sumOf(a, scaled({b.shift, b.most, b.least}, -1));
}

/// What a rule that follows no shift gives.
std::optional<Entry> unshifted(const Entry &a, const Entry &b, bool isNatural) {
  if (a.shift != 0 || b.shift != 0)
    return std::nullopt;
  return isNatural ? Entry{0, 0} : Entry();
}

std::optional<Entry> productOf(const Entry &a, const Entry &b) {
  if (b.exact() && b.isNatural())
    return scaled(a, *b.exact());
  if (a.exact() && a.isNatural())
    return scaled(b, *a.exact());
  return unshifted(a, b, a.isNatural() && b.isNatural());
}

/// The positive number that `a` is divided by. Importers write max(n, 1) for an extent n, and that
/// is n wherever a range of a multiple of n has any element.
Bound divisorOf(const Entry &a, const Entry &b) {
  Bound divisor = b.exact();
  if (!divisor || !a.isNatural())
    return std::nullopt;
  if (divisor->isConstant())
    return divisor->constant() > 0 ? divisor : std::nullopt;
  const Dim::AtomRef &atom = divisor->terms().front().atoms.front();
  if (*divisor == Dim::of(atom) && atom->kind == Dim::Atom::Kind::Max && atom->rhs == 1)
    divisor = atom->lhs;
  return a.most && divisor->isProvablyNonNegative() && exactQuotient(*a.most + 1, *divisor)
             ? divisor
             : std::nullopt;
}

std::optional<Entry> quotientOf(const Entry &a, const Entry &b, const Sizes &sizes) {
  Bound divisor = divisorOf(a, b);
  Bound shift = divisor ? exactQuotient(a.shift, *divisor) : std::nullopt;
  if (!shift || !sizes.isFixed(*divisor))
    return unshifted(a, b, a.isNatural() && b.isNatural());
  Bound count = a.most ? exactQuotient(*a.most + 1, *divisor) : std::nullopt;
  return Entry{*shift, 0, count ? *count - 1 : a.most};
}

std::optional<Entry> remainderOf(const Entry &a, const Entry &b, const Sizes &sizes) {
  Bound divisor = divisorOf(a, b);
  if (divisor && sizes.isFixed(*divisor) && exactQuotient(a.shift, *divisor))
    return Entry{0, 0, *divisor - 1};
  // A position in the batch is below the batch's size.
  if (divisor && a.shift == *divisor && a.most && provablyLess(*a.most, *divisor))
    return a;
  if (!b.exact() || sizes.isFixed(*b.exact()))
    return unshifted(a, b, a.isNatural());
  return std::nullopt;
}

/// Equal shifts cancel. Negative positions would compare differently as unsigned integers.
std::optional<Entry> comparisonOf(const Entry &a, const Entry &b) {
  bool cancels = a.shift == b.shift && (a.shift == 0 || (a.isNatural() && b.isNatural()));
  return cancels ? std::optional(Entry()) : std::nullopt;
}

Inferred ofGather(GatherOp op, const Numbers &table, const Numbers &indices) {
  auto axis = int64_t(op.getAxis());
  if (table.axis != axis)
    return moved(table, table.axis + (table.axis > axis ? rankOf(op.getIndices()) - 1 : 0));
  return picked(table, indices.axis < 0 ? indices.entries[0].exact() : std::nullopt, 1, 1);
}

Inferred infer(Operation *op, ArrayRef<const Numbers *> operands, const Sizes &sizes) {
  Value result = op->getResult(0);
  auto pair = [&](auto rule) { return paired(op, operands, 0, rule); };
  auto pairWithSizes = [&](auto rule) {
    return pair([&](const Entry &a, const Entry &b) { return rule(a, b, sizes); });
  };
  auto unlessShifted = [&](ArrayRef<const Numbers *> used, Entry entry) {
    bool isShifted = llvm::any_of(used, std::mem_fn(&Numbers::isShifted));
    return isShifted ? Inferred() : uniform(std::move(entry));
  };
  return llvm::TypeSwitch<Operation *, Inferred>(op)
      .Case(ofConstant)
      .Case([&](ExtentsOp extents) {
        auto entries = llvm::map_to_vector(
            extents.getValues(), [&](const Dim &value) { return exactly(sizes.canonical(value)); });
        return std::ssize(entries) > kMostEntries ? Numbers() : listed(entries, shapeOf(result));
      })
      .Case([&](IotaOp) {
        Dim length = sizes.shapeOf(result)[0];
        return uniform({sizes.isFixed(length) ? 0 : length, 0, length - 1});
      })
      .Case([&](IndexOp index) -> Inferred {
        Dim extent = sizes.canonical(index.getExtent()[0]);
        if (sizes.isFixed(extent))
          return unlessShifted(operands, {0, 0, extent - 1});
        return operands[0]->staysWithin(extent) ? Inferred(uniform({extent, 0, extent - 1}))
                                                : std::nullopt;
      })
      .Case([&](CastOp cast) {
        return isBool(elementOf(cast.getInput())) ? uniform({0, 0, 1}) : *operands[0];
      })
      .Case([&](ReshapeOp reshape) {
        return reshaped(*operands[0], sizes.shapeOf(reshape.getInput()), sizes.shapeOf(result));
      })
      .Case([&](TransposeOp transpose) {
        ArrayRef<int64_t> order = transpose.getOrder();
        return moved(*operands[0], llvm::find(order, operands[0]->axis) - order.begin());
      })
      .Case([&](BroadcastOp broadcast) {
        return moved(*operands[0],
                     operands[0]->axis + rankOf(result) - rankOf(broadcast.getInput()));
      })
      .Case([&](SliceOp slice) -> Inferred {
        int64_t axis = operands[0]->axis;
        if (axis < 0)
          return *operands[0];
        return picked(*operands[0], slice.getStarts()[axis], shapeOf(result)[axis],
                      slice.getSteps()[axis]);
      })
      .Case([&](ConcatOp concat) { return ofConcat(concat, operands); })
      .Case([&](GatherOp gather) { return ofGather(gather, *operands[0], *operands[1]); })
      .Case([&](ScatterOp) { return unlessShifted(operands.drop_back(), {}); })
      .Case([&](AddOp) { return pair(sumOf); })
      .Case([&](SubOp) { return pair(differenceOf); })
      .Case([&](MulOp) { return pair(productOf); })
      .Case([&](DivOp) { return pairWithSizes(quotientOf); })
      .Case([&](RemOp) { return pairWithSizes(remainderOf); })
      .Case<EqOp, LtOp, LeOp>([&](Operation *) { return pair(comparisonOf); })
      .Case([&](MaxOp) {
        return pair([](const Entry &a, const Entry &b) {
          return unshifted(a, b, a.isNatural() || b.isNatural());
        });
      })
      .Case([&](SelectOp) {
        return paired(op, operands, 1, [](const Entry &a, const Entry &b) { return hull({a, b}); });
      })
      .Case([&](ArgSortOp sort) {
        return unlessShifted(operands, {0, 0, sizes.shapeOf(result)[sort.getAxis()] - 1});
      })
      .Case<ReduceSumOp, ReduceMinOp, MinOp, CumulateOp>([&](Operation *) {
        bool isNatural = llvm::all_of(operands, [](const Numbers *numbers) {
          return llvm::all_of(numbers->entries, std::mem_fn(&Entry::isNatural));
        });
        return unlessShifted(operands, isNatural ? Entry{0, 0} : Entry());
      })
      .Default([&](Operation *) { return unlessShifted(operands, {}); });
}

} // namespace

std::optional<Shape> Numbers::exact() const {
  if (!llvm::all_of(entries, [](const Entry &entry) { return entry.exact().has_value(); }))
    return std::nullopt;
  return llvm::map_to_vector<4>(entries, [](const Entry &entry) { return *entry.least; });
}

bool Numbers::staysWithin(const Dim &extent) const {
  return llvm::all_of(entries, [&](const Entry &entry) {
    return entry.shift == extent && entry.isNatural() &&
           !(entry.most && provablyAtMost(extent, *entry.most));
  });
}

std::optional<Numbers> inferNumbers(Operation *op, ArrayRef<const Numbers *> operands,
                                    const Sizes &sizes) {
  Type element = elementOf(op->getResult(0));
  bool isWide = isInteger(element) && byteWidth(element) >= 4;
  if (!isWide && llvm::none_of(operands, std::mem_fn(&Numbers::isShifted)))
    return Numbers();
  Inferred numbers = infer(op, operands, sizes);
  if (!numbers || !isWide)
    return numbers && !numbers->isShifted() ? Inferred(Numbers()) : std::nullopt;
  for (Entry &entry : numbers->entries) {
    if (!isTame(entry.shift))
      return std::nullopt;
    // What may be negative wraps as an unsigned integer, and would not keep its shift if widened.
    bool wraps = element.isUnsignedInteger() && !entry.isNatural();
    if (wraps && entry.shift != 0)
      return std::nullopt;
    for (Bound *bound : {&entry.least, &entry.most})
      if (*bound && (wraps || !isTame(**bound)))
        bound->reset();
  }
  return numbers;
}

} // namespace ingot::batch
