// What is known of a value when replicas each run the model on a consecutive share of a batch.
//
// A fact says how the value in a run of the whole batch is made of the replicas' values. With a
// batch of 5 in shares of 3 and 2:
//
//   x: f32[batch, 4]           Split along axis 0   the whole is the rows of one, then the other
//   reshape to [4*batch]       Split, inner 4
//   concat(x, x) on axis 0     Split, outer 2       rows of the first, the second, first, second
//   reduce_sum on axis 0       Sum
//   iota: si64[batch]          Split, shift batch   the second has 0 1, where the whole has 3 4
//   x - mean(x)                Mixed
//
// Limits: facts hold where at least two replicas run, so each has a sample. They assume that no
// run fails, and that 32-bit positions do not wrap. Whatever no rule proves is Mixed.

#ifndef INGOT_PASSES_BATCH_FACTS_H
#define INGOT_PASSES_BATCH_FACTS_H

#include "dialects/graph/GraphOps.h"

#include "llvm/ADT/StringMap.h"

namespace ingot::batch {

/// On a function's arguments and results: a dictionary with the fields of `artifact::BatchRole`.
inline constexpr StringLiteral kRoleAttr = "graph.batch";
/// On a function: a dictionary of `refusal`, or of `least_share` and `internal_results`.
inline constexpr StringLiteral kSummaryAttr = "graph.batching";

enum class Relation : uint8_t { Mixed, Same, Split, Sum, Mean, Max, Min };

/// The extents of a model, as far as they depend on the share. A symbol is fixed, which is the same
/// in all runs; or split, where the whole's is the sum of the replicas'; or unknown.
class Sizes {
public:
  /// Takes the symbols that `body` checks to be equal for one.
  explicit Sizes(Block &body);

  /// Equal extents have equal forms after this, which every other method takes for granted.
  Dim canonical(const Dim &extent) const;
  Shape shapeOf(Value value) const;

  void setBatch(const Dim &symbol);
  const Dim &batch() const { return batchSymbol; }
  void setSplit(const Dim &symbol) { varying[*symbol.asSymbol()] = {}; }
  void setUnknown(const Dim &symbol, StringRef reason) { varying[*symbol.asSymbol()] = reason; }
  void setEqual(const Dim &symbol, const Dim &other);

  bool isOfInput(StringRef symbol) const { return ofInputs.contains(symbol); }
  bool isFixed(const Dim &extent) const;
  /// Why a symbol in `extent` is unknown, or nothing if none is.
  StringRef whyUnknown(const Dim &extent) const;
  /// The split symbol of which `extent` is a fixed multiple.
  std::optional<Dim> splitSymbolOf(const Dim &extent) const;

private:
  Dim resolve(const Dim &extent) const;

  Dim batchSymbol;
  llvm::StringSet<> ofInputs;
  llvm::StringMap<Dim> aliases;
  llvm::StringMap<StringRef> varying;
};

/// `a / b`, if that provably leaves no remainder.
std::optional<Dim> exactQuotient(const Dim &a, const Dim &b);

/// What is known of some integers.
struct Entry {
  /// The whole has a replica's values plus this, where a split symbol stands for its sum over the
  /// replicas before. So positions in the batch, as from iota or nonzero, have a shift.
  Dim shift;
  /// Bounds that hold in any run.
  std::optional<Dim> least, most;

  bool isNatural() const { return least && least->isProvablyNonNegative(); }
  std::optional<Dim> exact() const { return least == most && shift == 0 ? least : std::nullopt; }
};

/// One entry for a whole tensor, or one for each index along a short axis, as coordinates need.
struct Numbers {
  int64_t axis = -1;
  SmallVector<Entry, 1> entries{Entry()};

  bool isShifted() const {
    return llvm::any_of(entries, [](const Entry &entry) { return entry.shift != 0; });
  }
  /// The value of each entry, if all have exactly one.
  std::optional<Shape> exact() const;
  /// Whether these are positions along a split axis of `extent`, within the replica's own part.
  /// One that passes its end fails the run, so only the lower bound needs a proof.
  bool staysWithin(const Dim &extent) const;
};

struct Fact {
  Relation relation = Relation::Same;
  /// Split: `axis` has the extent `outer * symbol * inner`, in that order.
  int64_t axis = 0;
  /// Mean: the split symbol that weighs the replicas, unless `weight` does. Sum: one that the value
  /// is a fixed multiple of, or 0.
  Dim symbol;
  Dim outer = 1, inner = 1;
  /// Mean: a Sum of one element.
  Value weight;
  Numbers numbers;
  /// Sum, Mean, Max and Min: the op that took it over the batch.
  Operation *origin = nullptr;
  /// Sum: that op gave a size, and summed nothing.
  bool isSize = false;
  /// Mixed: the op at fault, and what it does.
  StringRef reason;

  bool is(Relation other) const { return relation == other; }
  bool isReduced() const { return relation > Relation::Split; }
  /// Whether the two are put together in the same way.
  bool isLike(const Fact &other) const;
};

/// The numbers of the result of `op`, from those of its operands. Nothing if it uses a shift in a
/// way that the whole would not. The indices of a gather or a scatter are its caller's concern.
std::optional<Numbers> inferNumbers(Operation *op, ArrayRef<const Numbers *> operands,
                                    const Sizes &sizes);

/// The fact of an op that has reduced operands, and otherwise only those that are the same.
std::optional<Fact> inferReduced(Operation *op, ArrayRef<const Fact *> operands);

} // namespace ingot::batch

#endif // INGOT_PASSES_BATCH_FACTS_H
