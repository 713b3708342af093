// Einsum, as a chain of matrix products from left to right.

#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Products.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

/// A letter, or -n for the nth axis of an ellipsis from its end. Their order is that of an implicit
/// result.
using Label = int64_t;
using Labels = SmallVector<Label>;

namespace {
struct Factor {
  Formula value;
  Labels labels;

  bool has(Label label) const { return llvm::is_contained(labels, label); }
  int64_t axisOf(Label label) const { return llvm::find(labels, label) - labels.begin(); }
};

class Contraction {
public:
  explicit Contraction(Site &site) : site(site) {}

  /// Records the extents of an operand's labels, of which 1 broadcasts.
  bool measure(const Factor &factor);
  /// Leaves one axis for each label that does not broadcast.
  Factor simplify(Factor factor) const;
  /// Sums over the labels that are not in `kept`.
  Factor multiply(Factor lhs, Factor rhs, ArrayRef<Label> kept) const;
  Formula finish(Factor factor, ArrayRef<Label> result) const;

private:
  Shape shapeFor(ArrayRef<Label> labels) const {
    return llvm::map_to_vector<4>(labels, [&](Label label) { return extents.at(label); });
  }
  Factor sumAllBut(Factor factor, function_ref<bool(Label)> stays) const;

  Site &site;
  std::map<Label, Dim> extents;
};
} // namespace

/// The labels of a term such as "a...b". `rank` is that of its operand; for the result it is
/// absent, and the ellipsis has `ellipsisRank` axes.
static std::optional<Labels> parseTerm(Site &site, StringRef term, std::optional<int64_t> rank,
                                       int64_t ellipsisRank = 0) {
  auto [front, back] = term.split("...");
  if (!llvm::all_of(front, llvm::isAlpha) || !llvm::all_of(back, llvm::isAlpha)) {
    site.fail("the term '{0}' must be letters, with at most one '...'", term);
    return std::nullopt;
  }
  int64_t spare = rank ? *rank - int64_t(front.size() + back.size()) : ellipsisRank;
  if (rank && (spare < 0 || (spare > 0 && !term.contains("...")))) {
    site.fail("the term '{0}' does not fit an input of rank {1}", term, *rank);
    return std::nullopt;
  }
  Labels labels(front.begin(), front.end());
  if (term.contains("..."))
    llvm::append_range(labels, llvm::seq<Label>(-spare, 0));
  labels.append(back.begin(), back.end());
  return labels;
}

static std::string describe(Label label) { return label < 0 ? "..." : std::string(1, char(label)); }

/// `uses` counts each label in the operands.
static std::optional<Labels> findResult(Site &site, StringRef equation,
                                        const std::map<Label, int64_t> &uses) {
  Labels implicit;
  for (auto [label, count] : uses)
    if (label < 0 || count == 1)
      implicit.push_back(label);
  if (!equation.contains("->"))
    return implicit;
  std::optional<Labels> labels =
      parseTerm(site, equation.split("->").second, std::nullopt,
                llvm::count_if(implicit, [](Label label) { return label < 0; }));
  for (Label label : labels.value_or(Labels()))
    if (!uses.contains(label) || llvm::count(*labels, label) > 1) {
      site.fail("'{0}' must be in some input, and in the result only once", describe(label));
      return std::nullopt;
    }
  return labels;
}

bool Contraction::measure(const Factor &factor) {
  ArrayRef<Dim> shape = shapeOf(factor.value);
  for (auto [label, extent] : llvm::zip_equal(factor.labels, shape)) {
    Dim &known = extents.try_emplace(label, extent).first->second;
    if (known == 1)
      known = extent;
    // The two axes of a diagonal do not broadcast against each other.
    const Dim &first = shape[factor.axisOf(label)];
    const Dim &peer = first != extent || extent == 1 ? first : known;
    if (!site.checks().equal(peer, extent, "the axes '" + describe(label) + "' must be equal")) {
      site.fail("'{0}' stands for both {1} and {2}", describe(label), peer, extent);
      return false;
    }
  }
  return true;
}

Factor Contraction::simplify(Factor factor) const {
  Labels wide;
  for (auto [label, extent] : llvm::zip_equal(factor.labels, shapeOf(factor.value)))
    if (extent != 1 && extents.at(label) != 1)
      wide.push_back(label);
  factor = {factor.value.reshape(shapeFor(wide)), wide};
  for (auto axis = int64_t(wide.size()) - 1; axis > 0; --axis) {
    int64_t first = factor.axisOf(factor.labels[axis]);
    if (first == axis)
      continue;
    Dim extent = extents.at(factor.labels[axis]);
    factor.labels.erase(factor.labels.begin() + axis);
    Shape flat = shapeFor(factor.labels);
    flat[first] = extent * extent;
    Formula diagonal = Formula::count(factor.value.builder(), extent) * (extent + 1);
    factor.value = factor.value.moveAxis(axis, first).reshape(flat).gather(diagonal, first);
  }
  return factor;
}

Factor Contraction::sumAllBut(Factor factor, function_ref<bool(Label)> stays) const {
  Integers axes;
  for (auto [axis, label] : llvm::enumerate(factor.labels))
    if (!stays(label))
      axes.push_back(int64_t(axis));
  Labels kept = llvm::filter_to_vector(factor.labels, stays);
  return {factor.value.sum(axes).reshape(shapeFor(kept)), kept};
}

/// The axes of `factor` in the order of their labels in `order`.
static Formula arrange(const Factor &factor, ArrayRef<Label> order) {
  Integers axes;
  for (Label label : order)
    if (factor.has(label))
      axes.push_back(factor.axisOf(label));
  return factor.value.transpose(axes);
}

static Labels join(ArrayRef<Label> a, ArrayRef<Label> b, ArrayRef<Label> c) {
  return llvm::to_vector(llvm::concat<const Label>(a, b, c));
}

Factor Contraction::multiply(Factor lhs, Factor rhs, ArrayRef<Label> kept) const {
  auto isKept = [&](Label label) { return llvm::is_contained(kept, label); };
  lhs = sumAllBut(lhs, [&](Label label) { return isKept(label) || rhs.has(label); });
  rhs = sumAllBut(rhs, [&](Label label) { return isKept(label) || lhs.has(label); });
  Labels batch, rows, inner;
  for (Label label : lhs.labels)
    (!rhs.has(label) ? rows : isKept(label) ? batch : inner).push_back(label);
  Labels columns = llvm::filter_to_vector(rhs.labels, [&](Label label) { return !lhs.has(label); });
  Labels result = join(batch, rows, columns);
  if (!lhs.value || !site.requireTractable(shapeFor(result), elementOf(lhs.value)))
    return {{lhs.value.builder(), nullptr}, result};

  auto asMatrices = [&](const Factor &factor, ArrayRef<Label> down, ArrayRef<Label> across) {
    return arrange(factor, join(batch, down, across))
        .reshape(
            joinShapes({shapeFor(batch), {product(shapeFor(down)), product(shapeFor(across))}}));
  };
  Formula left = asMatrices(lhs, rows, inner), right = asMatrices(rhs, inner, columns);
  Formula matrices = inner.empty() ? left * right : left.apply<MatMulOp>(right);
  return {matrices.reshape(shapeFor(result)), result};
}

Formula Contraction::finish(Factor factor, ArrayRef<Label> result) const {
  factor = sumAllBut(factor, [&](Label label) { return llvm::is_contained(result, label); });
  return arrange(factor, result).reshape(shapeFor(result));
}

Value einsum(Site &site, Builder &b, std::string equation, ArrayRef<Value> inputs) {
  std::erase(equation, ' ');
  SmallVector<StringRef> terms;
  StringRef(equation).split("->").first.split(terms, ',');
  if (terms.size() != inputs.size())
    return site.fail("'{0}' has {1} terms, but there are {2} inputs", equation, terms.size(),
                     inputs.size());

  Contraction contraction(site);
  SmallVector<Factor> factors;
  std::map<Label, int64_t> uses;
  for (auto [term, input] : llvm::zip_equal(terms, inputs)) {
    std::optional<Labels> labels = parseTerm(site, term, rankOf(input));
    if (!labels || !contraction.measure(factors.emplace_back(Factor{{b, input}, *labels})))
      return {};
    for (Label label : *labels)
      ++uses[label];
  }
  std::optional<Labels> result = findResult(site, equation, uses);
  if (!result)
    return {};

  std::optional<Factor> total;
  for (const Factor &factor : factors) {
    for (Label label : factor.labels)
      --uses[label];
    Labels kept = *result;
    for (auto [label, later] : uses)
      if (later > 0)
        kept.push_back(label);
    Factor next = contraction.simplify(factor);
    total = total ? contraction.multiply(*total, next, kept) : next;
  }
  return total ? Value(contraction.finish(*total, *result)) : nullptr;
}

} // namespace ingot::frontends
