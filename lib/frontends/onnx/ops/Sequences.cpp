// Sequences whose length is known when compiling, as exporters write for lists of tensors. They
// leave nothing in the graph but the tensors that are taken from them.

#include "lib/frontends/Limits.h"
#include "lib/frontends/onnx/GraphImporter.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

using Sequence = SmallVector<Value>;

static std::optional<Sequence> readSequence(Node &node) {
  if (std::optional<ValueRange> elements = GraphImporter::getSequence(node.input(0)))
    return Sequence(*elements);
  node.fail("input 0 must be a sequence, but is {0}", typeOf(node.input(0)).str());
  return std::nullopt;
}

static bool requireTensor(Node &node) {
  bool isSequence = GraphImporter::getSequence(node.input(0)).has_value();
  if (isSequence)
    node.fail("input 0 must be a tensor, but is a sequence");
  return !isSequence;
}

static Value giveSequence(Node &node, ValueRange elements) {
  if (std::ssize(elements) > kMaxTensorsInList)
    return node.fail("a sequence can have at most {0} tensors", kMaxTensorsInList);
  if (llvm::is_contained(elements, Value()))
    return {};
  if (!llvm::all_equal(llvm::map_range(elements, elementOf)))
    return node.fail("the tensors of a sequence must have one element type");
  return node.graphs().makeSequence(elements);
}

/// One of `places` in a sequence of `length`; the last, where input `index` is omitted.
static std::optional<int64_t> readPosition(Node &node, size_t index, int64_t length,
                                           int64_t places) {
  std::optional<Integers> given = Integers{places - 1};
  if (node.input(index))
    given = node.single(node.input(index), "position") ? node.constantInput(index, "position")
                                                       : std::nullopt;
  if (!given)
    return std::nullopt;
  int64_t position = given->front();
  if (position >= -length && position < places)
    return position < 0 ? position + length : position;
  node.fail("position {0} is out of range for a sequence of {1}", position, length);
  return std::nullopt;
}

static Value importSequenceEmpty(Node &node, Builder &) {
  node.dismiss("dtype");
  return giveSequence(node, {});
}

static Value importSequenceConstruct(Node &node, Builder &) {
  return requireTensor(node) ? giveSequence(node, node.allInputs()) : nullptr;
}

static Value importSequenceLength(Node &node, Builder &b) {
  std::optional<Sequence> all = readSequence(node);
  return all ? asTensor(b, Dim(std::ssize(*all))) : nullptr;
}

static Value importSequenceAt(Node &node, Builder &) {
  std::optional<Sequence> all = readSequence(node);
  auto place = all ? readPosition(node, 1, all->size(), all->size()) : std::nullopt;
  return place ? (*all)[*place] : nullptr;
}

static Value importSequenceInsert(Node &node, Builder &) {
  std::optional<Sequence> all = readSequence(node);
  auto place = all ? readPosition(node, 2, all->size(), all->size() + 1) : std::nullopt;
  if (!place)
    return {};
  all->insert(all->begin() + *place, node.input(1));
  return giveSequence(node, *all);
}

static Value importSequenceErase(Node &node, Builder &) {
  std::optional<Sequence> all = readSequence(node);
  auto place = all ? readPosition(node, 1, all->size(), all->size()) : std::nullopt;
  if (!place)
    return {};
  all->erase(all->begin() + *place);
  return giveSequence(node, *all);
}

static Value importConcatFromSequence(Node &node, Builder &b) {
  std::optional<Sequence> all = readSequence(node);
  if (!all || !node.require("axis"))
    return {};
  if (all->empty() || !llvm::all_equal(llvm::map_range(*all, rankOf)))
    return node.fail("needs at least one tensor, and all of one rank");
  bool stacks = node.flag("new_axis");
  std::optional<int64_t> axis = node.axis(node.integer("axis", 0), rankOf(all->front()) + stacks);
  if (!axis)
    return {};
  if (stacks)
    for (Value &element : *all)
      element = withUnitAxis(b, element, *axis);
  return b.concat(*all, *axis);
}

static bool addUpTo(Node &node, ArrayRef<Dim> sizes, const Dim &extent) {
  if (llvm::all_of(sizes, fitsExtent) &&
      node.checks().equal(llvm::accumulate(sizes, Dim(0)), extent,
                          "'split' must add up to its axis"))
    return true;
  node.fail("the parts {0} do not add up to the axis of {1}", toString(sizes), extent);
  return false;
}

/// The input 'split' lists the sizes, or is one size for all parts but the last.
static std::optional<Shape> readSizes(Node &node, const Dim &extent) {
  std::optional<Shape> sizes = Shape{1};
  if (Value split = node.input(1)) {
    sizes = node.symbolicInput(1, "split", Sign::NonNegative);
    if (!sizes)
      return std::nullopt;
    if (rankOf(split) == 1)
      return addUpTo(node, *sizes, extent) ? sizes : std::nullopt;
  }
  Dim size = sizes->front();
  std::optional<int64_t> count = size.asConstant() > 0 && extent.isConstant()
                                     ? ceilDiv(extent, size).asConstant()
                                     : std::nullopt;
  if (!count || *count > kMaxTensorsInList) {
    node.fail("splitting {0} into parts of {1} must give a constant number of them, at most {2}; "
              "fix dynamic extents with {3}",
              extent, size, kMaxTensorsInList, node.optionToFix({extent, size}));
    return std::nullopt;
  }
  return llvm::map_to_vector<4>(llvm::seq(*count),
                                [&](int64_t part) { return minOf(size, extent - size * part); });
}

static Value importSplitToSequence(Node &node, Builder &b) {
  Value x = node.input(0);
  auto axis = requireTensor(node) ? node.axis(node.integer("axis", 0), rankOf(x)) : std::nullopt;
  std::optional<Shape> sizes = axis ? readSizes(node, shapeOf(x)[*axis]) : std::nullopt;
  if (!sizes)
    return {};
  bool keepsAxis = node.flag("keepdims", true) || node.input(1);
  Sequence parts;
  Dim start = 0;
  for (const Dim &size : *sizes) {
    parts.push_back(keepsAxis ? partOfAxis(b, x, *axis, start, size) : atPlace(b, x, *axis, start));
    start = start + size;
  }
  return giveSequence(node, parts);
}

static constexpr Operator kOperators[] = {
    {"ConcatFromSequence", 11, 1, Anything, importConcatFromSequence},
    {"SequenceAt", 11, 2, Anything, importSequenceAt},
    {"SequenceConstruct", 11, {1, kAnyNumber}, Anything, importSequenceConstruct},
    {"SequenceEmpty", 11, 0, Anything, importSequenceEmpty},
    {"SequenceErase", 11, {1, 2}, Anything, importSequenceErase},
    {"SequenceInsert", 11, {2, 3}, Anything, importSequenceInsert},
    {"SequenceLength", 11, 1, Anything, importSequenceLength},
    {"SplitToSequence", 11, {1, 2}, Anything, importSplitToSequence},
};

ArrayRef<Operator> sequenceOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
