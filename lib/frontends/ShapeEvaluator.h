// Evaluates a model's shape arithmetic to symbolic integers.
//
// Models compute shapes with ordinary tensor ops. An importer builds those like any others, and
// where an op needs a shape, an axis or a bound at compile time, it asks for that value's elements:
//
//   %0 = graph.extents [batch, seq, 384]
//   %1 = graph.gather %0, [0, 1]
//   %2 = graph.reduce_prod %1              evaluates to  [batch*seq]
//
// The ops that were looked through stay, and die later unless something else uses them.
//
// An element that cannot be evaluated, such as one of an input, is unknown. It keeps its identity
// as it is moved, so that `bind` can give it one symbol however it is reached.
//
// Limits: tensors are small and of static shape, and floats are followed only where they are
// constants or whole numbers. A symbolic value of a 32-bit type is taken to fit it, which a
// run-time check ensures.

#ifndef INGOT_LIB_FRONTENDS_SHAPEEVALUATOR_H
#define INGOT_LIB_FRONTENDS_SHAPEEVALUATOR_H

#include "dialects/graph/GraphOps.h"

#include "llvm/ADT/DenseMap.h"

#include <deque>

namespace ingot::frontends {

/// Whether negative values mean something. If not, one that is bound is a single symbol.
enum class Sign : uint8_t { Any, NonNegative };

/// Why a value is not known at compile time.
struct Obstacle {
  /// Worded to follow the value's name: "depends on ...".
  std::string reason;
  /// The input of the model whose data is missing, if that is the reason.
  std::string input;
};

struct Evaluation {
  /// In row-major order, with 0 and 1 for bools. Empty if the value is large or of dynamic shape.
  SmallVector<std::optional<Dim>> elements;
  /// Null if all elements are known.
  std::shared_ptr<const Obstacle> obstacle;

  /// All elements, if they are known.
  std::optional<Shape> known() const;
};

class ShapeEvaluator {
public:
  /// Checks and binds are emitted at the insertion point of `builder`.
  explicit ShapeEvaluator(OpBuilder &builder) : builder(builder) {}

  Evaluation evaluate(Value value);
  /// Evaluates `value`, and binds a symbol to each of its unknown integers. The run fails if one is
  /// beyond kMaxExtent or has the wrong sign; `what` names it there. The signs of elements that
  /// were known already are the caller's to check.
  Evaluation bind(Value value, Sign sign, Location location, StringRef hint, const Twine &what);
  /// The input of the model from whose data `bind` took a symbol of `extent`; empty if none.
  StringRef findInputBehind(const Dim &extent) const;

  /// Lives while one region is built, and then forgets all that was learned in it: its checks and
  /// symbols do not hold outside, and its ops may be erased.
  class Scope {
  public:
    explicit Scope(ShapeEvaluator &evaluator)
        : evaluator(evaluator), values(evaluator.evaluated.size()), bound(evaluator.bound.size()) {}
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    ShapeEvaluator &evaluator;
    size_t values, bound;
  };

  struct Unknown {
    std::shared_ptr<const Obstacle> obstacle;
    /// The value of a constant float that is no small whole number.
    std::optional<double> real;
    /// What `bind` has given it.
    std::optional<Dim> symbols;
  };
  struct Element {
    Element(Dim value) : value(std::move(value)) {}
    Element(Unknown *unknown) : unknown(unknown) {}
    std::optional<Dim> known() const { return unknown ? unknown->symbols : value; }

    Dim value;
    Unknown *unknown = nullptr;
  };
  struct Entry {
    SmallVector<Element, 1> elements;
    /// Set where the elements are not followed at all.
    std::shared_ptr<const Obstacle> opaque;
  };

private:
  Entry evaluateFromOperands(Value value);

  OpBuilder &builder;
  llvm::DenseMap<Value, Entry> entries;
  std::deque<Unknown> unknowns;
  int64_t followedElements = 0;
  /// In order, for Scope to undo.
  SmallVector<Value> evaluated;
  SmallVector<Unknown *> bound;
};

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_SHAPEEVALUATOR_H
