// Canonical forms, proofs and printing of symbolic integers.

#include "dialects/graph/Dim.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <numeric>

namespace ingot {
using Atom = Dim::Atom;
using AtomRef = Dim::AtomRef;
using Term = Dim::Term;
using Kind = Atom::Kind;

/// Proofs and long divisions give up after this many steps.
constexpr int kMaxSteps = 32;
constexpr int64_t kTypicalSymbolValue = 64;

static int64_t wrappingAdd(int64_t a, int64_t b) { return int64_t(uint64_t(a) + uint64_t(b)); }
static int64_t wrappingMul(int64_t a, int64_t b) { return int64_t(uint64_t(a) * uint64_t(b)); }

//===----------------------------------------------------------------------===//
// Canonical form
//===----------------------------------------------------------------------===//

static std::strong_ordering compareAtoms(const AtomRef &a, const AtomRef &b) {
  if (a == b)
    return std::strong_ordering::equal;
  auto order = std::tie(a->kind, a->id, a->name) <=> std::tie(b->kind, b->id, b->name);
  if (std::is_eq(order))
    order = compareForms(a->lhs, b->lhs);
  return std::is_eq(order) ? compareForms(a->rhs, b->rhs) : order;
}

static bool atomLess(const AtomRef &a, const AtomRef &b) { return std::is_lt(compareAtoms(a, b)); }

/// Higher degrees come first, which makes this a monomial order, as long division needs.
static std::strong_ordering compareProducts(const Term &a, const Term &b) {
  if (a.atoms.size() != b.atoms.size())
    return b.atoms.size() <=> a.atoms.size();
  return std::lexicographical_compare_three_way(a.atoms.begin(), a.atoms.end(), b.atoms.begin(),
                                                b.atoms.end(), compareAtoms);
}

static bool productLess(const Term &a, const Term &b) { return std::is_lt(compareProducts(a, b)); }

std::strong_ordering compareForms(const Dim &a, const Dim &b) {
  if (a.offset != b.offset || a.variableTerms == b.variableTerms)
    return a.offset <=> b.offset;
  return std::lexicographical_compare_three_way(a.terms().begin(), a.terms().end(),
                                                b.terms().begin(), b.terms().end(),
                                                [](const Term &x, const Term &y) {
                                                  return x.coefficient != y.coefficient
                                                             ? x.coefficient <=> y.coefficient
                                                             : compareProducts(x, y);
                                                });
}

llvm::hash_code hash_value(const Dim &dim) { // NOLINT(readability-identifier-naming)
  llvm::hash_code hash = llvm::hash_value(dim.offset);
  for (const Term &term : dim.terms())
    for (const AtomRef &atom : term.atoms)
      hash = llvm::hash_combine(hash, term.coefficient, atom->kind, atom->id, atom->name, atom->lhs,
                                atom->rhs);
  return hash;
}

Dim Dim::fromTerms(std::vector<Term> terms, int64_t constant) {
  if (!llvm::is_sorted(terms, productLess))
    llvm::sort(terms, productLess);
  Dim result(constant);
  std::vector<Term> merged;
  for (Term &term : terms) {
    if (term.atoms.empty())
      result.offset = wrappingAdd(result.offset, term.coefficient);
    else if (!merged.empty() && std::is_eq(compareProducts(merged.back(), term)))
      merged.back().coefficient = wrappingAdd(merged.back().coefficient, term.coefficient);
    else
      merged.push_back(std::move(term));
  }
  std::erase_if(merged, [](const Term &term) { return term.coefficient == 0; });
  if (!merged.empty())
    result.variableTerms = std::make_shared<const std::vector<Term>>(std::move(merged));
  return result;
}

static Dim makeAtom(Atom atom) { return Dim::of(std::make_shared<const Atom>(std::move(atom))); }
static Dim fromTerm(Term term) { return Dim::fromTerms({std::move(term)}, 0); }

Dim Dim::of(const AtomRef &atom) { return fromTerm({1, {atom}}); }
Dim Dim::symbol(StringRef name) { return makeAtom({.kind = Kind::Symbol, .name = name.str()}); }
Dim Dim::variable(int64_t id, std::optional<Dim> extent) {
  return makeAtom({.kind = Kind::Variable, .id = id, .extent = std::move(extent)});
}

static const Atom *asAtom(const Dim &dim) {
  if (dim.constant() != 0 || dim.terms().size() != 1)
    return nullptr;
  const Term &term = dim.terms().front();
  return term.coefficient == 1 && term.atoms.size() == 1 ? term.atoms.front().get() : nullptr;
}

std::optional<StringRef> Dim::asSymbol() const {
  const Atom *atom = asAtom(*this);
  return atom && atom->kind == Kind::Symbol ? std::optional<StringRef>(atom->name) : std::nullopt;
}

Dim operator+(const Dim &a, const Dim &b) {
  if (a.isConstant() || b.isConstant()) {
    Dim sum = a.isConstant() ? b : a;
    sum.offset = wrappingAdd(a.offset, b.offset);
    return sum;
  }
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  std::ranges::merge(a.terms(), b.terms(), std::back_inserter(terms), productLess);
  return Dim::fromTerms(std::move(terms), wrappingAdd(a.offset, b.offset));
}

Dim operator*(const Dim &a, const Dim &b) {
  std::vector<Term> terms;
  if (a.offset != 0)
    for (const Term &y : b.terms())
      terms.push_back({wrappingMul(a.offset, y.coefficient), y.atoms});
  for (const Term &x : a.terms()) {
    if (b.offset != 0)
      terms.push_back({wrappingMul(x.coefficient, b.offset), x.atoms});
    for (const Term &y : b.terms()) {
      Term &term = terms.emplace_back(Term{wrappingMul(x.coefficient, y.coefficient), {}});
      std::merge(x.atoms.begin(), x.atoms.end(), y.atoms.begin(), y.atoms.end(),
                 std::back_inserter(term.atoms), atomLess);
    }
  }
  return Dim::fromTerms(std::move(terms), wrappingMul(a.offset, b.offset));
}

//===----------------------------------------------------------------------===//
// Proofs
//===----------------------------------------------------------------------===//

static bool isNonNegative(const AtomRef &atom) {
  switch (atom->kind) {
  case Kind::Symbol:
  case Kind::Variable:
    return true;
  case Kind::FloorDiv:
    return atom->lhs.isProvablyNonNegative();
  case Kind::Min:
    return atom->lhs.isProvablyNonNegative() && atom->rhs.isProvablyNonNegative();
  case Kind::Max:
    return atom->lhs.isProvablyNonNegative() || atom->rhs.isProvablyNonNegative();
  }
  llvm_unreachable("every kind is handled");
}

/// Values that `atom` never exceeds if `upper`, or never falls below otherwise.
static SmallVector<Dim, 2> boundsOf(const Atom &atom, bool upper) {
  if (atom.kind == Kind::Variable && upper && atom.extent)
    return {*atom.extent - 1};
  if (atom.kind == (upper ? Kind::Min : Kind::Max))
    return {atom.lhs, atom.rhs};
  if (atom.kind != Kind::FloorDiv || !upper)
    return {};
  // A quotient grows with its dividend, so variables that only add to it can take their last value.
  Dim largest = atom.lhs.constant();
  for (const Term &term : atom.lhs.terms()) {
    Dim factor = term.coefficient;
    bool grows = term.coefficient > 0 && llvm::all_of(term.atoms, isNonNegative);
    for (const AtomRef &part : term.atoms)
      factor = factor * (grows && part->extent ? *part->extent - 1 : Dim::of(part));
    largest = largest + factor;
  }
  if (largest == atom.lhs)
    return {};
  return {floorDiv(largest, atom.rhs)};
}

/// Replaces one atom at a time by a bound that can only lower the value, until no term is negative.
static bool proveNonNegative(const Dim &dim, int &steps) {
  auto isSafe = [](const Term &term) {
    return term.coefficient > 0 && llvm::all_of(term.atoms, isNonNegative);
  };
  if (dim.constant() >= 0 && llvm::all_of(dim.terms(), isSafe))
    return true;
  for (const Term &term : dim.terms()) {
    for (size_t i = 0; i < term.atoms.size(); ++i) {
      Term rest = term;
      rest.atoms.erase(rest.atoms.begin() + i);
      if (!llvm::all_of(rest.atoms, isNonNegative))
        continue;
      for (const Dim &bound : boundsOf(*term.atoms[i], /*upper=*/term.coefficient < 0)) {
        if (--steps < 0)
          return false;
        if (proveNonNegative(dim - fromTerm(term) + fromTerm(rest) * bound, steps))
          return true;
      }
    }
  }
  // d*floordiv(a, d) lies between a - (d - 1) and a, which is what bounds a remainder.
  for (const Term &term : dim.terms()) {
    const Atom &atom = *term.atoms.front();
    int64_t divisor = atom.rhs.asConstant().value_or(0);
    if (term.atoms.size() > 1 || atom.kind != Kind::FloorDiv || !divisor ||
        term.coefficient % divisor)
      continue;
    Dim bound = term.coefficient < 0 ? atom.lhs : atom.lhs - (divisor - 1);
    if (--steps < 0)
      return false;
    if (proveNonNegative(dim - fromTerm(term) + bound * (term.coefficient / divisor), steps))
      return true;
  }
  return false;
}

bool Dim::isProvablyNonNegative() const {
  int steps = kMaxSteps;
  return proveNonNegative(*this, steps);
}

//===----------------------------------------------------------------------===//
// Division, minimum and maximum
//===----------------------------------------------------------------------===//

static std::optional<Term> divideExactly(const Term &a, const Term &b) {
  if (b.coefficient <= 0 || a.coefficient % b.coefficient != 0 ||
      !std::includes(a.atoms.begin(), a.atoms.end(), b.atoms.begin(), b.atoms.end(), atomLess))
    return std::nullopt;
  Term quotient{a.coefficient / b.coefficient, {}};
  std::set_difference(a.atoms.begin(), a.atoms.end(), b.atoms.begin(), b.atoms.end(),
                      std::back_inserter(quotient.atoms), atomLess);
  return quotient;
}

/// Each term is a multiple or it is not, so one pass serves for any number of them.
static std::pair<Dim, Dim> divideByNumber(const Dim &a, int64_t divisor) {
  std::vector<Term> multiples, others;
  for (const Term &term : a.terms())
    if (term.coefficient % divisor == 0)
      multiples.push_back({term.coefficient / divisor, term.atoms});
    else
      others.push_back(term);
  return {Dim::fromTerms(std::move(multiples), llvm::divideFloorSigned(a.constant(), divisor)),
          Dim::fromTerms(std::move(others), llvm::mod(a.constant(), divisor))};
}

/// Polynomial long division: a quotient and a remainder with a == quotient*b + remainder.
static std::pair<Dim, Dim> divide(const Dim &a, const Dim &b) {
  if (b.isConstant())
    return divideByNumber(a, b.constant());
  const Term &leading = b.terms().front();
  Dim quotient, remainder = a;
  for (int step = 0; step < kMaxSteps; ++step) {
    std::optional<Term> part;
    for (size_t i = 0; !part && i < remainder.terms().size(); ++i)
      part = divideExactly(remainder.terms()[i], leading);
    if (!part)
      break;
    quotient = quotient + fromTerm(*part);
    remainder = remainder - fromTerm(*part) * b;
  }
  return {quotient, remainder};
}

static bool liesBelow(const Dim &value, const Dim &limit) {
  return value.isProvablyNonNegative() && provablyLess(value, limit);
}

/// Divides a remainder that has no multiple of `b` left in it.
static Dim divideRemainder(const Dim &a, const Dim &b) {
  if (a == 0 || liesBelow(a, b))
    return 0;
  // (g*x + y) / (g*d) is x / d where 0 <= y < g. This is what drops a vector's lane.
  if (b.isConstant())
    for (const Term &term : a.terms()) {
      if (term.coefficient == INT64_MIN)
        continue;
      int64_t common = std::gcd(term.coefficient, b.constant());
      if (common == 1 || common == b.constant())
        continue;
      auto [x, y] = divide(a, common);
      if (liesBelow(y, common))
        return floorDiv(x, b.constant() / common);
    }
  // (x / c + k) / b is (x + k*c) / (c*b).
  if (const Atom *inner = asAtom(a - a.constant()); inner && inner->kind == Kind::FloorDiv)
    return floorDiv(inner->lhs + inner->rhs * a.constant(), inner->rhs * b);
  return makeAtom({.kind = Kind::FloorDiv, .lhs = a, .rhs = b});
}

Dim floorDiv(const Dim &a, const Dim &b) {
  // Only an empty tensor has an extent of zero, and no index into it is ever used.
  if (b.isConstant() && b.constant() <= 0)
    return 0;
  auto [quotient, remainder] = divide(a, b);
  if (b.terms().size() + (b.constant() != 0) > 1 && remainder != 0 && !liesBelow(remainder, b))
    return divideRemainder(a, b);
  return quotient + divideRemainder(remainder, b);
}

Dim ceilDiv(const Dim &a, const Dim &b) { return floorDiv(a + b - 1, b); }
Dim mod(const Dim &a, const Dim &b) { return a - b * floorDiv(a, b); }

static Dim extremum(Kind kind, const Dim &a, const Dim &b) {
  if (a.isConstant() && b.isConstant())
    return (a.constant() < b.constant()) == (kind == Kind::Min) ? a : b;
  if (provablyAtMost(a, b))
    return kind == Kind::Min ? a : b;
  if (provablyAtMost(b, a))
    return kind == Kind::Min ? b : a;
  bool ordered = b.isConstant() || (!a.isConstant() && DimOrder()(a, b));
  return makeAtom({.kind = kind, .lhs = ordered ? a : b, .rhs = ordered ? b : a});
}

Dim minOf(const Dim &a, const Dim &b) { return extremum(Kind::Min, a, b); }
Dim maxOf(const Dim &a, const Dim &b) { return extremum(Kind::Max, a, b); }

//===----------------------------------------------------------------------===//
// Walking
//===----------------------------------------------------------------------===//

static void forEachLeaf(const Dim &dim, function_ref<void(const Atom &)> visit) {
  for (const Term &term : dim.terms())
    for (const AtomRef &atom : term.atoms) {
      if (atom->isLeaf())
        visit(*atom);
      forEachLeaf(atom->lhs, visit);
      forEachLeaf(atom->rhs, visit);
    }
}

static bool isLeaf(const Atom &atom, const Dim &leaf) {
  const Atom *other = asAtom(leaf);
  return other && atom.kind == other->kind && atom.id == other->id && atom.name == other->name;
}

void Dim::forEachSymbol(function_ref<void(StringRef)> visit) const {
  forEachLeaf(*this, [&](const Atom &atom) {
    if (atom.kind == Kind::Symbol)
      visit(atom.name);
  });
}

bool Dim::dependsOn(const Dim &leaf) const {
  bool found = false;
  forEachLeaf(*this, [&](const Atom &atom) { found |= isLeaf(atom, leaf); });
  return found;
}

std::optional<Dim> Dim::strideOf(const Dim &leaf) const {
  if (!dependsOn(leaf))
    return Dim(0);
  auto [stride, rest] = divide(*this, leaf);
  if (stride.dependsOn(leaf) || rest.dependsOn(leaf))
    return std::nullopt;
  return stride;
}

Dim Dim::substitute(function_ref<std::optional<Dim>(const Atom &)> replacement) const {
  auto rebuild = [&](const AtomRef &atom) {
    if (atom->isLeaf())
      return replacement(*atom).value_or(Dim::of(atom));
    Dim lhs = atom->lhs.substitute(replacement), rhs = atom->rhs.substitute(replacement);
    return atom->kind == Kind::FloorDiv ? floorDiv(lhs, rhs) : extremum(atom->kind, lhs, rhs);
  };
  Dim sum = offset;
  for (const Term &term : terms()) {
    Dim factor = term.coefficient;
    for (const AtomRef &atom : term.atoms)
      factor = factor * rebuild(atom);
    sum = sum + factor;
  }
  return sum;
}

Dim Dim::substitute(const Dim &leaf, const Dim &value) const {
  if (!dependsOn(leaf))
    return *this;
  return substitute(
      [&](const Atom &atom) { return isLeaf(atom, leaf) ? std::optional(value) : std::nullopt; });
}

int64_t Dim::estimate() const {
  return substitute([](const Atom &) { return Dim(kTypicalSymbolValue); }).constant();
}

Dim product(ArrayRef<Dim> dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies());
}

Dim linearize(ArrayRef<Dim> index, ArrayRef<Dim> shape) {
  Dim position = 0;
  for (auto [i, extent] : llvm::zip_equal(index, shape))
    position = position * extent + i;
  return position;
}

Shape delinearize(const Dim &position, ArrayRef<Dim> shape) {
  // The outermost axis that is not 1 needs no remainder, because the position is in range.
  size_t outermost = llvm::find_if(shape, [](const Dim &d) { return d != 1; }) - shape.begin();
  Shape index(shape.size(), 0);
  Dim rest = position;
  for (size_t axis = shape.size(); axis-- > outermost;) {
    Dim outer = axis == outermost ? 0 : floorDiv(rest, shape[axis]);
    index[axis] = rest - outer * shape[axis];
    rest = outer;
  }
  return index;
}

//===----------------------------------------------------------------------===//
// Printing
//===----------------------------------------------------------------------===//

static void printAtom(raw_ostream &os, const Atom &atom) {
  if (atom.kind == Kind::Variable) {
    os << '%' << atom.id;
  } else if (atom.kind == Kind::Symbol) {
    StringRef name = atom.name;
    bool plain = !name.empty() && !llvm::isDigit(name.front()) &&
                 llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; });
    os << (plain ? "" : "\"");
    llvm::printEscapedString(name, os);
    os << (plain ? "" : "\"");
  } else {
    os << (atom.kind == Kind::FloorDiv ? "floordiv" : (atom.kind == Kind::Min ? "min" : "max"))
       << '(' << atom.lhs << ", " << atom.rhs << ')';
  }
}

raw_ostream &operator<<(raw_ostream &os, const Dim &dim) {
  if (dim.isConstant())
    return os << dim.constant();
  auto magnitude = [](int64_t value) { return value < 0 ? -uint64_t(value) : uint64_t(value); };
  for (auto [i, term] : llvm::enumerate(dim.terms())) {
    if (term.coefficient < 0)
      os << (i ? " - " : "-");
    else if (i)
      os << " + ";
    if (magnitude(term.coefficient) != 1)
      os << magnitude(term.coefficient) << '*';
    llvm::interleave(term.atoms, os, [&](const AtomRef &atom) { printAtom(os, *atom); }, "*");
  }
  if (dim.constant() != 0)
    os << (dim.constant() < 0 ? " - " : " + ") << magnitude(dim.constant());
  return os;
}

std::string Dim::str() const {
  std::string text;
  llvm::raw_string_ostream(text) << *this;
  return text;
}

std::string toString(ArrayRef<Dim> dims) {
  return "[" + llvm::join(llvm::map_range(dims, std::mem_fn(&Dim::str)), ", ") + "]";
}

} // namespace ingot
