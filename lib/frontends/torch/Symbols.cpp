// Binds torch's symbols, and compares imported values with its records.

#include "lib/frontends/torch/Symbols.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Site.h"
#include "lib/frontends/torch/Expression.h"

namespace ingot::frontends::torch {
using namespace graph;

/// Stands for a size from data: neither 0 nor 1, and a multiple of whatever it is divided by.
constexpr int64_t kExampleFromData = 5040;

void Symbols::bind(StringRef name, const Number &value, std::optional<int64_t> example) {
  values.try_emplace(name, value);
  if (example)
    examples.try_emplace(name, *example);
}

std::optional<Number> Symbols::evaluate(Site &site, graph::Builder &b, StringRef text) const {
  return torch::evaluate(site, b, text, [&](ArrayRef<StringRef> path) -> std::optional<Number> {
    auto found = values.find(path.front());
    if (path.size() != 1 || found == values.end())
      return std::nullopt;
    return found->second.refined(site);
  });
}

std::optional<Dim> Symbols::dimOf(Site &site, graph::Builder &b, const Size &size) const {
  if (size.expression.empty())
    return size.example;
  if (auto found = witnesses.find(size.expression); found != witnesses.end())
    return found->second;
  std::optional<Number> number = evaluate(site, b, size.expression);
  return number ? number->asDim() : std::nullopt;
}

int64_t Symbols::exampleOf(Site &site, graph::Builder &b, const Size &size) const {
  if (size.example)
    return *size.example;
  std::optional<Number> number =
      torch::evaluate(site, b, size.expression, [&](ArrayRef<StringRef> path) {
        auto found = examples.find(path.front());
        return Number(found == examples.end() ? kExampleFromData : found->second);
      });
  return number && number->asDim() ? number->asDim()->constant() : kExampleFromData;
}

/// Binds the one new symbol of `size`, if it is linear in that, as 2*s + 1 is.
void Symbols::solve(Site &site, graph::Builder &b, const Size &size, const Dim &extent) {
  auto unknowns = llvm::filter_to_vector(findSymbols(size.expression),
                                         [&](StringRef name) { return !isBound(name); });
  if (unknowns.size() != 1)
    return;
  Dim unknown = Dim::symbol("?");
  values[unknowns[0]] = unknown;
  std::optional<Dim> form = dimOf(site, b, size);
  values.erase(unknowns[0]);
  std::optional<Dim> slope = form ? form->strideOf(unknown) : std::nullopt;
  if (slope && provablyLess(0, *slope))
    bind(unknowns[0], floorDiv(extent - form->substitute(unknown, 0), *slope),
         form == unknown ? size.example : std::nullopt);
}

Value Symbols::conform(Site &site, graph::Builder &b, Value value, const TensorMeta &meta,
                       StringRef role) {
  if (!value || !site.requireTractable(shapeOf(value), elementOf(value)))
    return {};
  Type element = convertDtype(b.getContext(), meta.dtype);
  if (element && typeOf(value).isWeak())
    value = b.cast(value, element);
  if (elementOf(value) != element || size_t(rankOf(value)) != meta.sizes.size())
    return site.fail("{0} is {1}, but torch recorded {2} of rank {3}", role, typeOf(value).str(),
                     dtypeName(meta.dtype), meta.sizes.size());

  Shape shape(shapeOf(value));
  for (auto [axis, extent, size] : llvm::enumerate(shape, meta.sizes)) {
    solve(site, b, size, extent);
    std::optional<Dim> recorded = dimOf(site, b, size);
    if (recorded == extent)
      continue;
    std::string what = llvm::formatv("axis {0} of {1} must have the size that the model was "
                                     "exported for",
                                     axis, role);
    bool isPossible = true;
    if (recorded) {
      isPossible = fitsExtent(*recorded) && site.checks().equal(extent, *recorded, what);
      // A constant tells more than the same number in terms of symbols.
      if (!extent.isConstant() || !isPossible)
        extent = *recorded;
    } else if (std::optional<Number> number = evaluate(site, b, size.expression)) {
      isPossible = require(site, b, *apply(site, b, "eq", {*number, extent}), what);
      witnesses[size.expression] = extent;
    }
    if (!isPossible)
      return site.fail("{0} is {1}, but the model was exported for a size of {2} on axis {3}", role,
                       typeOf(value).str(), extent.str(), axis);
  }
  if (shape == shapeOf(value))
    return value;
  // Unlike a reshape, a slice changes the form of an extent and leaves the indices as they are.
  return b.slice(value, Shape(shape.size(), 0), shape, Integers(shape.size(), 1));
}

} // namespace ingot::frontends::torch
