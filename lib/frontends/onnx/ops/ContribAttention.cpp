// The attention operators of ONNX Runtime's own domain, which its optimizer and its model builder
// leave in published transformers.

#include "lib/frontends/Limits.h"
#include "lib/frontends/onnx/ops/Heads.h"
#include "lib/frontends/onnx/ops/Quantized.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// A scale of 0 asks for the default.
static void readScale(Node &node, HeadAttention &attention) {
  if (double scale = node.real("scale", 0); scale != 0)
    attention.scale = scale;
}

/// Refuses the inputs from `first` on, whose names are `roles`.
static void refuseInputs(Node &node, size_t first, ArrayRef<StringRef> roles) {
  for (auto [offset, role] : llvm::enumerate(roles))
    if (node.input(first + offset))
      node.fail("the input '{0}' is not supported", role);
}

static void refuseFlag(Node &node, StringRef name) {
  if (node.flag(name))
    node.fail("{0} = 1 is not supported", name);
}

/// Bools that broadcast to the scores, from any of the forms of a padding mask.
static Value readPadding(Node &node, Builder &b, HeadAttention &attention, Value mask,
                         StringRef role) {
  mask = ofIntegers(node, b, mask, role);
  if (!node.requireRank(mask, 1, "the mask"))
    return {};
  Dim batch = attention.getScoreShape()[0];
  if (rankOf(mask) == 1 && shapeOf(mask)[0] == batch * 2) {
    Value isEarly = attention.isBefore(partOfAxis(b, mask, 0, batch, batch), role);
    return b.create<AndOp>(attention.isBefore(partOfAxis(b, mask, 0, 0, batch), role),
                           b.create<NotOp>(isEarly));
  }
  if (rankOf(mask) == 1)
    return attention.isBefore(mask, role);
  if (rankOf(mask) > 3)
    return node.fail("'{0}' may have 1 to 3 axes, but is {1}", role, typeOf(mask).str());
  while (mask && rankOf(mask) < 4)
    mask = withUnitAxis(b, mask, 1);
  return b.create<LtOp>(b.weakInt(0), mask);
}

/// What Attention and MultiHeadAttention share. Padding only lowers a score, by a finite amount.
static void readMasks(Node &node, Builder &b, HeadAttention &attention, const Dim &past,
                      Value padding, StringRef role, Value bias, Type element) {
  readScale(node, attention);
  double filter = node.real("mask_filter_value", -10000);
  if (element.isF16())
    filter = std::max(filter, -65504.0);
  if (padding) {
    Value isKept = readPadding(node, b, attention, padding, role);
    attention.addBias(
        b.create<SelectOp>(isKept, b.constant(0, element), b.constant(filter, element)), role);
  }
  attention.addBias(bias, "attention_bias");
  if (node.flag("unidirectional"))
    attention.makeCausal(past);
}

/// What Attention and QAttention do with `all`, the product of their first two inputs.
static Value attendToProjections(Node &node, Builder &b, Value all, Value mask, Value past,
                                 Value scoreBias) {
  refuseFlag(node, "past_present_share_buffer");
  refuseFlag(node, "do_rotary");
  node.dismiss("rotary_embedding_dim");
  if (!all)
    return {};
  Dim columns = shapeOf(all)[2];
  if (Value bias = node.input(2))
    all = b.add(all, node.vector(bias, columns, "bias", "columns of weights"));

  Shape sizes(3, floorDiv(columns, 3));
  if (std::optional<Integers> given = node.integers("qkv_hidden_sizes"); given && !given->empty())
    sizes.assign(given->begin(), given->end());
  auto isSize = [](const Dim &size) {
    return size.asConstant().value_or(1) > 0 && fitsExtent(size);
  };
  if (sizes.size() != 3 || !llvm::all_of(sizes, isSize) ||
      !node.checks().equal(sizes[0] + sizes[1] + sizes[2], columns, "the weights must split"))
    return node.fail("{0} columns of weights do not split into a query, a key and a value of {1}",
                     columns, toString(sizes));
  int64_t heads = readHeads(node, "num_heads");
  Value query = splitHeads(node, b, partOfAxis(b, all, 2, 0, sizes[0]), heads, "query");
  Value key = splitHeads(node, b, partOfAxis(b, all, 2, sizes[0], sizes[1]), heads, "key");
  Value value =
      splitHeads(node, b, partOfAxis(b, all, 2, sizes[0] + sizes[1], sizes[2]), heads, "value");

  if (past || node.hasOutput(1)) {
    Value both = b.concat({withUnitAxis(b, key, 0), withUnitAxis(b, value, 0)}, 0);
    Value present = extendCache(node, b, past, both, "past");
    key = atPlace(b, present, 0, 0);
    value = atPlace(b, present, 0, 1);
    if (node.hasOutput(1))
      node.setOutput(1, present);
  }
  HeadAttention attention(node, b, query, key, value);
  if (!attention)
    return {};
  readMasks(node, b, attention, cachedTokens(past), mask, "mask_index", scoreBias, elementOf(all));
  return joinHeads(b, attention.result());
}

static Value importAttention(Node &node, Builder &b) {
  refuseInputs(node, 6, {"past_sequence_length"});
  Value all = b.create<MatMulOp>(ofRank(node, node.input(0), 3, "input"),
                                 ofRank(node, node.input(1), 2, "weights"));
  return attendToProjections(node, b, all, node.input(3), node.input(4), node.input(5));
}

static Value importQAttention(Node &node, Builder &b) {
  QuantizedOperand x{{b, ofRank(node, node.input(0), 3, "input")}, "input", std::nullopt};
  QuantizedOperand weights{{b, ofRank(node, node.input(1), 2, "weight")}, "weight", 0};
  Formula centred = x.centred(node, node.input(6));
  Formula sums = centred.apply<MatMulOp>(weights.centred(node, node.input(7))).toF32();
  Formula step = x.scale(node, 3);
  Value all = (sums * (step * weights.scale(node, 4))).to(elementOf(node.input(3)));
  return attendToProjections(node, b, all, node.input(5), node.input(8), nullptr);
}

/// The query, the key and the value of MultiHeadAttention, in heads and with their biases.
static std::array<Value, 3> readProjections(Node &node, Builder &b) {
  constexpr StringLiteral kRoles[] = {"query", "key", "value"};
  std::array<Value, 3> parts{node.input(0), node.input(1), node.input(2)};
  int64_t heads = readHeads(node, "num_heads");
  Value bias = ofRank(node, node.input(3), 1, "bias");
  Dim offset = 0;
  for (auto [index, part] : llvm::enumerate(parts)) {
    if (!part) {
      node.fail("needs the input '{0}'; packed inputs are not supported", kRoles[index]);
      return {};
    }
    // A key or a value that is in heads comes from a cache, and already has its bias.
    bool isCached = index > 0 && rankOf(part) == 4;
    if (!isCached)
      part = splitHeads(node, b, part, heads, kRoles[index]);
    if (!part)
      return {};
    Dim depth = shapeOf(part)[3];
    if (bias && !isCached)
      part =
          b.add(part, b.reshape(partOfAxis(b, bias, 0, offset, depth * heads), {heads, 1, depth}));
    offset = offset + depth * heads;
  }
  node.vector(bias, offset, "bias", "projected features");
  return parts;
}

/// Appends to the caches at inputs `first` and `first + 1`, and gives them as outputs 1 and 2.
static Dim extendCaches(Node &node, Builder &b, size_t first, Value &key, Value &value) {
  Value pastKey = node.input(first), pastValue = node.input(first + 1);
  if (bool(pastKey) != bool(pastValue))
    node.fail("needs both 'past_key' and 'past_value', or neither");
  key = extendCache(node, b, pastKey, key, "past_key");
  value = extendCache(node, b, pastValue, value, "past_value");
  if (node.hasOutput(1))
    node.setOutput(1, key);
  if (node.hasOutput(2))
    node.setOutput(2, value);
  return cachedTokens(pastKey);
}

static Value importMultiHeadAttention(Node &node, Builder &b) {
  refuseInputs(node, 8, {"past_sequence_length", "cache_indirection"});
  auto [query, key, value] = readProjections(node, b);
  Dim past = extendCaches(node, b, 6, key, value);
  HeadAttention attention(node, b, query, key, value);
  if (!attention)
    return {};
  readMasks(node, b, attention, past, node.input(4), "key_padding_mask", node.input(5),
            elementOf(node.input(0)));
  if (node.hasOutput(3))
    node.setOutput(3, attention.scores(HeadAttention::Stage::Biased));
  return joinHeads(b, attention.result());
}

/// The query, the key and the value of GroupQueryAttention, in heads.
static std::array<Value, 3> readGroups(Node &node, Builder &b) {
  int64_t heads = readHeads(node, "num_heads"), groups = readHeads(node, "kv_num_heads");
  if (bool(node.input(1)) != bool(node.input(2))) {
    node.fail("needs both 'key' and 'value', or neither");
    return {};
  }
  if (node.input(1))
    return {splitHeads(node, b, node.input(0), heads, "query"),
            splitHeads(node, b, node.input(1), groups, "key"),
            splitHeads(node, b, node.input(2), groups, "value")};
  Value all = splitHeads(node, b, node.input(0), heads + 2 * groups, "query");
  return {partOfAxis(b, all, 1, 0, heads), partOfAxis(b, all, 1, heads, groups),
          partOfAxis(b, all, 1, heads + groups, groups)};
}

/// Gives the tokens of each sample. A cache grows at its end, so only a first prompt may be padded;
/// ONNX Runtime would write into the middle of a longer buffer, or of a shorter sample.
static Value readLengths(Node &node, Builder &b, const Dim &batch, const Dim &past,
                         const Dim &tokens) {
  if (!node.input(5) || !node.input(6))
    return node.fail("needs the inputs 'seqlens_k' and 'total_sequence_length'");
  Value total = asTensor(b, past + tokens);
  Value declared = ofIntegers(node, b, node.input(6), "total_sequence_length");
  requireTrue(
      node, b, b.create<EqOp>(node.single(declared, "total_sequence_length"), total),
      "'total_sequence_length' must be the past plus the new tokens, as a cache with spare room "
      "is not supported");
  Value lengths = b.reshape(ofIntegers(node, b, node.input(5), "seqlens_k"), {batch});
  lengths = b.add(lengths, b.weakInt(1));
  Value least = asTensor(b, minOf(past, 1) * (past + tokens));
  Value isEnough = b.create<LeOp>(least, lengths);
  requireTrue(node, b, b.create<AndOp>(isEnough, b.create<LeOp>(lengths, total)),
              "each of 'seqlens_k' must be 'total_sequence_length' - 1, or less in a first prompt");
  return lengths;
}

/// The positions of the new tokens, as [batch or 1, tokens].
static Value readPositions(Node &node, Builder &b, const Dim &past, const Dim &tokens) {
  Value given = ofRank(node, ofIntegers(node, b, node.input(9), "position_ids"), 2, "position_ids");
  if (!given)
    return withUnitAxis(b, positionsFrom(b, past, tokens), 0);
  // A first prompt counts on from the first element.
  Value counted = b.add(b.slice(given, {0, 0}, {1, 1}, {1, 1}), b.iota(tokens));
  return b.create<SelectOp>(b.create<EqOp>(asTensor(b, past), b.weakInt(0)), counted, given);
}

static Value importGroupQueryAttention(Node &node, Builder &b) {
  refuseInputs(node, 12, {"k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"});
  refuseFlag(node, "sliding_window_cache");
  node.choice("k_quant_type", {"NONE"});
  node.choice("v_quant_type", {"NONE"});
  auto [query, key, value] = readGroups(node, b);
  if (!query || !key)
    return {};
  Dim past = cachedTokens(node.input(3)), tokens = shapeOf(query)[2];
  if (!node.checks().equal(shapeOf(key)[2], tokens, "there must be a new key for each query"))
    return node.fail("has {0} new keys for {1} queries", shapeOf(key)[2], tokens);
  Value lengths = readLengths(node, b, shapeOf(query)[0], past, tokens);

  Value cos = node.input(7), sin = node.input(8), positions = readPositions(node, b, past, tokens);
  bool interleaved = node.flag("rotary_interleaved");
  if (node.flag("do_rotary")) {
    if (!cos || !sin)
      return node.fail("do_rotary needs the inputs 'cos_cache' and 'sin_cache'");
    cos = lookUpAngles(node, b, cos, positions, "cos_cache");
    sin = lookUpAngles(node, b, sin, positions, "sin_cache");
    query = rotate(node, b, query, cos, sin, interleaved);
    key = rotate(node, b, key, cos, sin, interleaved);
  }
  extendCaches(node, b, 3, key, value);
  HeadAttention attention(node, b, query, key, value);
  if (!attention)
    return {};

  readScale(node, attention);
  attention.softcap = std::max(node.real("softcap", 0), 0.0);
  attention.addBias(node.input(10), "attention_bias");
  int64_t window = node.integer("local_window_size", -1);
  bool causal = node.flag("causal", true);
  if (window != -1 && (window < 1 || !causal))
    return node.fail("a 'local_window_size' of {0} is not supported here", window);
  // A causal mask already hides the padding from every token that is not padding itself.
  if (causal)
    attention.makeCausal(past, window == -1 ? std::nullopt : std::optional(window));
  else
    attention.keepOnly(attention.isBefore(lengths, "seqlens_k"), "seqlens_k");
  Dim heads = shapeOf(query)[1];
  if (node.integer("smooth_softmax", 0) == 1)
    attention.sink = zerosOf(b, {heads}, elementOf(query));
  if (Value sink = node.input(11))
    attention.sink = node.vector(sink, heads, "head_sink", "heads");
  if (node.integer("qk_output", 0) != 0)
    return node.fail("'qk_output' is not supported");
  return joinHeads(b, attention.result());
}

static Value importRotaryEmbedding(Node &node, Builder &b) {
  refuseFlag(node, "is_packed_batching");
  if (node.real("scale", 1) != 1)
    return node.fail("a 'scale' other than 1 is not supported");
  Value x = node.input(0), cos = ofRank(node, node.input(2), 2, "cos_cache");
  if (!cos)
    return {};
  bool isJoined = rankOf(x) == 3;
  if (node.integer("num_heads", 0) != 0 && isJoined)
    x = splitHeads(node, b, x, readHeads(node, "num_heads"), "input");
  else if (isJoined)
    x = splitHeads(node, b, x, floorDiv(shapeOf(x)[2], maxOf(shapeOf(cos)[1] * 2, 1)), "input");
  if (!ofRank(node, x, 4, "input"))
    return {};
  Value positions = ofIntegers(node, b, node.input(1), "position_ids");
  if (positions && rankOf(positions) < 2)
    positions =
        withUnitAxis(b, b.add(node.single(positions, "position_ids"), b.iota(shapeOf(x)[2])), 0);
  cos = lookUpAngles(node, b, cos, positions, "cos_cache");
  Value sin = lookUpAngles(node, b, node.input(3), positions, "sin_cache");
  if (!checkRotaryWidth(node, x, cos))
    return {};
  Value result = rotate(node, b, x, cos, sin, node.flag("interleaved"));
  return isJoined ? joinHeads(b, result) : result;
}

static constexpr Operator kOperators[] = {
    {"com.microsoft.Attention", 1, {2, 7}, Floats, importAttention, {1, 2}},
    {"com.microsoft.GroupQueryAttention", 1, {1, 17}, Floats, importGroupQueryAttention, {1, 4}},
    {"com.microsoft.MultiHeadAttention", 1, {1, 10}, Floats, importMultiHeadAttention, {1, 4}},
    {"com.microsoft.QAttention", 1, {5, 9}, Numbers, importQAttention, {1, 2}},
    {"com.microsoft.RotaryEmbedding", 1, 4, Floats, importRotaryEmbedding},
};

ArrayRef<Operator> contribAttentionOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
