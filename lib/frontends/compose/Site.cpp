// The checks that operators of every frontend make of their operands.

#include "lib/frontends/compose/Site.h"
#include "lib/frontends/Limits.h"

#include "llvm/ADT/SmallBitVector.h"

namespace ingot::frontends {
using namespace graph;

void Site::report(const Twine &message) { emitError(location) << name << ": " << message; }

std::optional<Shape> Site::known(Value value) {
  return value ? shapeEvaluator.evaluate(value).known() : std::nullopt;
}

bool Site::requireList(Value value, StringRef role) {
  if (value && rankOf(value) > 1)
    fail("'{0}' must be a vector, but is {1}", role, typeOf(value).str());
  return value && rankOf(value) <= 1;
}

std::optional<Shape> Site::requireKnown(const Evaluation &evaluation, StringRef role) {
  if (const Obstacle *obstacle = evaluation.obstacle.get())
    fail("'{0}' must be known when compiling, but it {1}{2}", role, obstacle->reason,
         obstacle->input.empty()
             ? ""
             : "; give its value with --freeze " + obstacle->input + "=FILE.npy");
  return evaluation.known();
}

std::optional<Shape> Site::symbolic(Value value, StringRef role, Sign sign) {
  if (!requireList(value, role))
    return std::nullopt;
  return requireKnown(shapeEvaluator.bind(value, sign, location, role, "'" + role + "'"), role);
}

std::optional<Integers> Site::constants(Value value, StringRef role) {
  if (!requireList(value, role))
    return std::nullopt;
  std::optional<Shape> values = requireKnown(shapeEvaluator.evaluate(value), role);
  if (!values)
    return std::nullopt;
  if (llvm::all_of(*values, std::mem_fn(&Dim::isConstant)))
    return llvm::map_to_vector(*values, std::mem_fn(&Dim::constant));
  fail("'{0}' must be constant, but is {1}; fix those extents with {2}", role, toString(*values),
       optionToFix(*values));
  return std::nullopt;
}

std::string Site::optionToFix(ArrayRef<Dim> extents) const {
  for (const Dim &extent : extents)
    if (StringRef input = shapeEvaluator.findInputBehind(extent); !input.empty())
      return ("--freeze " + input + "=FILE.npy").str();
  return "--dim";
}

bool Site::agreesWithRecord(Value value, Type element, std::optional<ArrayRef<int64_t>> shape) {
  auto agree = [](const Dim &own, int64_t recorded) {
    return recorded < 0 || !own.isConstant() || own == recorded;
  };
  if (!value || ((!element || element == elementOf(value)) &&
                 (!shape || std::ranges::equal(shapeOf(value), *shape, agree))))
    return bool(value);
  fail("the result is {0}, but the file records {1}{2}", typeOf(value).str(),
       element ? elementName(element) : "", shape ? toString(Shape(*shape)) : "");
  return false;
}

std::optional<int64_t> Site::axis(int64_t value, int64_t rank) {
  if (value >= -rank && value < rank)
    return value < 0 ? value + rank : value;
  fail("axis {0} is out of range for rank {1}", value, rank);
  return std::nullopt;
}

std::optional<Integers> Site::axes(ArrayRef<int64_t> values, int64_t rank) {
  Integers result;
  llvm::SmallBitVector seen(rank);
  for (int64_t value : values) {
    std::optional<int64_t> next = axis(value, rank);
    if (!next)
      return std::nullopt;
    if (seen[*next]) {
      fail("axis {0} is listed twice", *next);
      return std::nullopt;
    }
    seen.set(*next);
    result.push_back(*next);
  }
  return result;
}

bool Site::requireRank(Value value, int64_t least, StringRef role) {
  if (value && rankOf(value) < least)
    fail("{0} must have a rank of at least {1}, but is {2}", role, least, typeOf(value).str());
  return value && rankOf(value) >= least;
}

bool Site::requireTractable(ArrayRef<Dim> shape, Type element) {
  std::optional<std::string> excess = findExcess(shape, element);
  if (excess)
    fail("the result {0}", *excess);
  return !excess;
}

Value Site::single(Value value, StringRef role) {
  if (value && typeOf(value).getNumElements() != 1)
    return fail("'{0}' must be a single value, but is {1}", role, typeOf(value).str());
  return builder.reshape(value, {});
}

Value Site::vector(Value value, const Dim &length, StringRef role, StringRef counted) {
  if (!value)
    return {};
  if (rankOf(value) != 1)
    return fail("'{0}' must be a vector, but is {1}", role, typeOf(value).str());
  const Dim &actual = shapeOf(value)[0];
  if (!checks().equal(actual, length, "'" + role + "' must match the number of " + counted))
    return fail("'{0}' has {1} values, but there are {2} {3}", role, actual, length, counted);
  return builder.reshape(value, {length});
}

Value Site::broadcastable(Value value, ArrayRef<Dim> shape, StringRef role) {
  if (!value)
    return {};
  Shape own(shapeOf(value));
  bool fits = own.size() <= shape.size();
  for (auto [extent, target] : llvm::zip(llvm::reverse(own), llvm::reverse(shape))) {
    if (extent == 1)
      continue;
    fits = fits && checks().equal(extent, target, "'" + role + "' must broadcast to the result");
    extent = target;
  }
  if (!fits)
    return fail("'{0}' is {1}, which does not broadcast to {2}", role, typeOf(value).str(),
                toString(shape));
  return builder.reshape(value, own);
}

} // namespace ingot::frontends
