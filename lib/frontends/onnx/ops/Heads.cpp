// Builds attention as one graph op wherever that can express it, and from its steps elsewhere.
//
// Query heads that share a key head become a batch axis of their own, along which keys and values
// broadcast: [batch, key heads, group, tokens, depth]. So no cache is ever repeated.

#include "lib/frontends/onnx/ops/Heads.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;

//===----------------------------------------------------------------------===//
// Heads and caches
//===----------------------------------------------------------------------===//

int64_t readHeads(Node &node, StringRef name) {
  int64_t heads = node.require(name) ? node.integer(name, 1) : 1;
  if (heads >= 1 && heads <= INT32_MAX)
    return heads;
  node.fail("'{0}' is {1}, but must be a positive number of heads", name, heads);
  return 1;
}

Value splitHeads(Node &node, Builder &b, Value x, const Dim &heads, StringRef role) {
  if (!ofRank(node, x, 3, role))
    return {};
  ArrayRef<Dim> shape = shapeOf(x);
  if (!node.checks().atMost(1, heads, "there must be a head") ||
      !node.checks().equal(mod(shape[2], heads), 0, "'" + role + "' must divide into its heads"))
    return node.fail("'{0}' is {1}, which does not divide into {2} heads", role, typeOf(x).str(),
                     heads);
  return b.transpose(b.reshape(x, {shape[0], shape[1], heads, floorDiv(shape[2], heads)}),
                     {0, 2, 1, 3});
}

Value joinHeads(Builder &b, Value x) {
  if (!x)
    return {};
  ArrayRef<Dim> shape = shapeOf(x);
  return b.reshape(b.transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

Value extendCache(Node &node, Builder &b, Value past, Value more, StringRef role) {
  if (!past || !more)
    return more;
  return b.concat({ofRank(node, past, rankOf(more), role), more}, rankOf(more) - 2);
}

Dim cachedTokens(Value past) { return past && rankOf(past) >= 2 ? shapeOf(past).end()[-2] : 0; }

Value positionsFrom(Builder &b, const Dim &first, const Dim &count) {
  return first == 0 ? b.iota(count) : b.add(b.iota(count), asTensor(b, first));
}

//===----------------------------------------------------------------------===//
// Attention
//===----------------------------------------------------------------------===//

HeadAttention::HeadAttention(Node &node, Builder &b, Value query, Value key, Value value)
    : node(node), b(b), query(query) {
  if (!ofRank(node, query, 4, "query") || !ofRank(node, key, 4, "key") ||
      !ofRank(node, value, 4, "value"))
    return;
  ArrayRef<Dim> shape = shapeOf(query);
  Dim heads = shapeOf(key)[1], keys = shapeOf(key)[2];
  if (heads != shape[1] &&
      (!node.checks().atMost(1, heads, "there must be a key head") ||
       !node.checks().equal(mod(shape[1], heads), 0, "the query heads must divide evenly"))) {
    node.fail("{0} query heads do not divide among {1} key heads", shape[1], heads);
    return;
  }
  this->key = ofShape(node, b, key, {shape[0], heads, keys, shape[3]}, "key");
  this->value = ofShape(node, b, value, {shape[0], heads, keys, shapeOf(value)[3]}, "value");
  if (this->key && this->value)
    scoreShape = {shape[0], shape[1], shape[2], keys};
}

void HeadAttention::addBias(Value more, StringRef role) {
  if (more && !isFloat(elementOf(more)))
    more = node.fail("'{0}' must hold floats, but is {1}", role, typeOf(more).str());
  more = b.cast(b.expandToRank(node.broadcastable(more, scoreShape, role), 4), elementOf(query));
  if (!more)
    return;
  bias = bias ? b.add(bias, more) : more;
  mayBlind = true;
}

void HeadAttention::keepOnly(Value mask, StringRef role) {
  mask = b.expandToRank(node.broadcastable(mask, scoreShape, role), 4);
  if (!mask)
    return;
  visible = visible ? b.create<AndOp>(visible, mask) : mask;
  mayBlind = true;
}

void HeadAttention::makeCausal(const Dim &past, std::optional<int64_t> window) {
  // One new token sees the whole cache.
  if (!window && provablyAtMost(scoreShape[3], past + 1))
    return;
  Value own = withUnitAxis(b, positionsFrom(b, past, scoreShape[2]), 1);
  Value keys = b.iota(scoreShape[3]), mask = b.create<LeOp>(keys, own);
  if (window)
    mask = b.create<AndOp>(mask, b.create<LtOp>(b.sub(own, keys), b.weakInt(*window)));
  // Each query sees the first key, or with a window its own.
  bool before = mayBlind;
  keepOnly(mask, "the causal mask");
  mayBlind = before;
}

Value HeadAttention::isBefore(Value ends, StringRef role) {
  ends = node.vector(ofIntegers(node, b, ends, role), scoreShape[0], role, "samples");
  return b.create<LtOp>(b.iota(scoreShape[3]), alongAxis(b, ends, 0, 4));
}

Value HeadAttention::inGroups(Value x) {
  Dim groups = shapeOf(key)[1];
  if (!x || groups == scoreShape[1])
    return x;
  ArrayRef<Dim> shape = shapeOf(x);
  if (shape[1] == 1 || shape[1] == groups)
    return withUnitAxis(b, x, 2);
  return b.reshape(x, {shape[0], groups, floorDiv(shape[1], groups), shape[2], shape[3]});
}

/// Settles `scale`. The default for a dynamic depth is no attribute, so it goes into the query.
Value HeadAttention::scaledQuery() {
  if (scale)
    return inGroups(query);
  Dim depth = shapeOf(query)[3];
  scale = depth.isConstant() ? 1 / std::sqrt(std::max(double(depth.constant()), 1.0)) : 1;
  if (!depth.isConstant()) {
    Value wide = widen(b, query), size = b.cast(asTensor(b, depth), elementOf(wide));
    query = b.cast(b.div(wide, b.create<SqrtOp>(size)), elementOf(query));
  }
  return inGroups(query);
}

/// `addend`, or 0 without one, and minus infinity at hidden keys. Null if there is neither.
Value HeadAttention::mask(Value addend, Type element) {
  addend = b.cast(addend, element);
  if (!visible)
    return inGroups(addend);
  return inGroups(b.create<SelectOp>(visible, addend ? addend : b.constant(0, element),
                                     b.constant(-HUGE_VAL, element)));
}

static Value isHidden(Builder &b, Value score) {
  return score ? b.create<EqOp>(score, b.constant(-HUGE_VAL, elementOf(score))) : nullptr;
}

/// The softmax of a row that is all minus infinity is NaN.
Value HeadAttention::zeroBlindQueries(Value x) {
  Value all = x && mayBlind ? mask(bias, elementOf(query)) : nullptr;
  if (!all)
    return x;
  Value best = b.create<ReduceMaxOp>(all, Integers{rankOf(all) - 1});
  return b.create<SelectOp>(isHidden(b, best), b.weakFloat(0), x);
}

Value HeadAttention::groupedScores(Stage stage) {
  Value queries = widen(b, scaledQuery());
  if (!queries)
    return {};
  Type wide = elementOf(queries);
  Value x = b.create<MatMulOp>(queries, b.transposeMatrix(b.cast(inGroups(key), wide)));
  x = b.mul(x, b.weakFloat(scale.value_or(1)));
  if (stage == Stage::Product)
    return x;

  auto cap = [&](Value score) {
    Value limit = b.weakFloat(softcap);
    return b.mul(b.create<TanhOp>(b.div(score, limit)), limit);
  };
  if (softcap != 0 && !capsBias)
    x = cap(x);
  if (Value addend = mask(bias, wide))
    x = b.add(x, addend);
  if (stage == Stage::Biased)
    return x;
  if (softcap != 0 && capsBias)
    x = b.create<SelectOp>(isHidden(b, x), x, cap(x));
  if (stage == Stage::Capped || !x)
    return x;

  int64_t last = rankOf(x) - 1;
  if (sink) {
    Shape column(shapeOf(x));
    column.back() = 1;
    Value perHead = inGroups(b.reshape(b.cast(sink, wide), {1, scoreShape[1], 1, 1}));
    x = b.concat({x, b.broadcast(perHead, column)}, last);
  }
  return zeroBlindQueries(partOfAxis(b, b.create<SoftmaxOp>(x, last), last, 0, scoreShape[3]));
}

Value HeadAttention::scores(Stage stage) {
  return b.reshape(b.cast(groupedScores(stage), elementOf(query)), scoreShape);
}

Value HeadAttention::result() {
  Type element = elementOf(query);
  Value x;
  if (softcap == 0 && !sink) {
    Value queries = scaledQuery(), keys = b.cast(inGroups(key), element);
    Value values = b.cast(inGroups(value), element);
    x = zeroBlindQueries(
        b.attention(queries, keys, values, mask(bias, element), scale.value_or(1)));
  } else if (Value weights = groupedScores(Stage::Weights)) {
    x = b.cast(b.create<MatMulOp>(weights, b.cast(inGroups(value), elementOf(weights))), element);
  }
  return b.reshape(x, {scoreShape[0], scoreShape[1], scoreShape[2], shapeOf(value)[3]});
}

//===----------------------------------------------------------------------===//
// Rotary embeddings
//===----------------------------------------------------------------------===//

Value lookUpAngles(Node &node, Builder &b, Value cache, Value positions, StringRef role) {
  return b.create<GatherOp>(ofRank(node, cache, 2, role),
                            ofRank(node, positions, 2, "position_ids"), 0);
}

bool checkRotaryWidth(Node &node, Value x, Value cos) {
  if (!x || !ofRank(node, cos, 3, "cos_cache"))
    return false;
  int64_t given = node.integer("rotary_embedding_dim", 0);
  Dim rotated = given != 0 ? given : shapeOf(x)[3], width = shapeOf(cos)[2];
  if (node.checks().equal(width * 2, rotated, "there must be one angle for each rotated pair"))
    return true;
  node.fail("'cos_cache' has {0} angles for a position, but {1} elements are rotated", width,
            rotated);
  return false;
}

Value rotate(Node &node, Builder &b, Value x, Value cos, Value sin, bool interleaved) {
  if (!x || !cos)
    return {};
  ArrayRef<Dim> shape = shapeOf(x);
  Dim width = shapeOf(cos)[2];
  if (!node.checks().atMost(width * 2, shape[3], "the rotated elements must fit a head"))
    return node.fail("cannot rotate {0} elements of a head of {1}", width * 2, shape[3]);
  Value wide = widen(b, x);
  auto perHead = [&](Value angles, StringRef role) {
    angles = node.broadcastable(angles, {shape[0], shape[2], width}, role);
    return b.cast(withUnitAxis(b, angles, 1), elementOf(wide));
  };
  sin = perHead(ofShape(node, b, sin, shapeOf(cos), "sin_cache"), "sin_cache");
  cos = perHead(cos, "cos_cache");

  Shape half{shape[0], shape[1], shape[2], width};
  Integers steps{1, 1, 1, interleaved ? 2 : 1};
  Value real = b.slice(wide, {0, 0, 0, 0}, half, steps);
  Value imaginary = b.slice(wide, {0, 0, 0, interleaved ? 1 : width}, half, steps);
  Value first = b.sub(b.mul(real, cos), b.mul(imaginary, sin));
  Value second = b.add(b.mul(real, sin), b.mul(imaginary, cos));
  Value pairs = interleaved ? b.concat({withUnitAxis(b, first, 4), withUnitAxis(b, second, 4)}, 4)
                            : b.concat({first, second}, 3);
  pairs = b.cast(b.reshape(pairs, {shape[0], shape[1], shape[2], width * 2}), elementOf(x));
  if (width * 2 == shape[3])
    return pairs;
  return b.concat({pairs, partOfAxis(b, x, 3, width * 2, shape[3] - width * 2)}, 3);
}

} // namespace ingot::frontends::onnx
