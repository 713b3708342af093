// The standard operators for attention and rotary embeddings.

#include "lib/frontends/onnx/ops/Heads.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// A 3-D operand is split by the attribute `count`, with which a 4-D one only has to agree.
static Value readOperand(Node &node, Builder &b, size_t index, StringRef role, StringRef count) {
  Value x = node.input(index);
  if (rankOf(node.input(0)) == 3)
    return splitHeads(node, b, x, readHeads(node, count), role);
  if (ofRank(node, x, 4, role) && node.integer(count, 0) != 0 &&
      !node.checks().equal(shapeOf(x)[1], readHeads(node, count), "'" + count + "' must be right"))
    return node.fail("'{0}' has {1} heads, but '{2}' is {3}", role, shapeOf(x)[1], count,
                     readHeads(node, count));
  return x;
}

static void applyMask(Node &node, Builder &b, HeadAttention &attention, Value mask) {
  Type element = isBool(elementOf(mask)) ? elementOf(mask) : elementOf(node.input(0));
  mask = b.cast(mask, element);
  // From opset 24, a mask may end early, which hides the other keys.
  Dim keys = attention.getScoreShape()[3];
  if (node.opset() >= 24 && rankOf(mask) > 0 && shapeOf(mask).back() != keys &&
      node.checks().atMost(shapeOf(mask).back(), keys, "'attn_mask' cannot exceed the keys")) {
    Shape before(rankOf(mask), 0), after = before;
    after.back() = keys - shapeOf(mask).back();
    mask = b.pad(mask, b.constant(isBool(element) ? 0 : -HUGE_VAL, element), before, after);
  }
  if (isBool(element))
    attention.keepOnly(mask, "attn_mask");
  else
    attention.addBias(mask, "attn_mask");
}

/// A softmax is never narrower than f32, so only a request for f64 changes anything.
static Type readWorkingType(Node &node, Builder &b) {
  Type own = elementOf(node.input(0));
  if (!node.has("softmax_precision"))
    return own;
  int64_t number = node.integer("softmax_precision", 1);
  Type asked = convertDataType(b.getContext(), number);
  if (!asked || !isFloat(asked))
    node.fail("the softmax_precision {0} is not supported", dataTypeName(number));
  return asked && asked.isF64() ? asked : own;
}

static Value importAttention(Node &node, Builder &b) {
  Value pastKey = node.input(4), pastValue = node.input(5);
  if (bool(pastKey) != bool(pastValue))
    return node.fail("needs both 'past_key' and 'past_value', or neither");
  Value query = readOperand(node, b, 0, "Q", "q_num_heads");
  Value key = readOperand(node, b, 1, "K", "kv_num_heads");
  Value value = readOperand(node, b, 2, "V", "kv_num_heads");
  key = extendCache(node, b, pastKey, key, "past_key");
  value = extendCache(node, b, pastValue, value, "past_value");
  HeadAttention attention(node, b, b.cast(query, readWorkingType(node, b)), key, value);
  if (!attention)
    return {};

  if (node.has("scale"))
    attention.scale = node.real("scale", 1);
  attention.softcap = std::max(node.real("softcap", 0), 0.0);
  attention.capsBias = true;
  if (Value mask = node.input(3))
    applyMask(node, b, attention, mask);
  if (node.flag("is_causal"))
    attention.makeCausal(cachedTokens(pastKey));
  if (Value lengths = node.opset() >= 24 ? node.input(6) : nullptr)
    attention.keepOnly(attention.isBefore(lengths, "nonpad_kv_seqlen"), "nonpad_kv_seqlen");

  int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3)
    return node.fail("'qk_matmul_output_mode' is {0}, but must be 0 to 3", stage);
  if (node.hasOutput(1))
    node.setOutput(1, key);
  if (node.hasOutput(2))
    node.setOutput(2, value);
  if (node.hasOutput(3))
    node.setOutput(3, b.cast(attention.scores(HeadAttention::Stage(stage)), elementOf(query)));
  Value result = b.cast(attention.result(), elementOf(query));
  return rankOf(node.input(0)) == 3 ? joinHeads(b, result) : result;
}

static Value importRotaryEmbedding(Node &node, Builder &b) {
  Value x = readOperand(node, b, 0, "X", "num_heads"), cos = node.input(1), sin = node.input(2);
  if (Value positions = node.input(3)) {
    cos = lookUpAngles(node, b, cos, positions, "cos_cache");
    sin = lookUpAngles(node, b, sin, positions, "sin_cache");
  }
  if (!ofRank(node, x, 4, "X") || !checkRotaryWidth(node, x, cos))
    return {};
  Value result = rotate(node, b, x, cos, sin, node.flag("interleaved"));
  return rankOf(node.input(0)) == 3 ? joinHeads(b, result) : result;
}

static constexpr Operator kOperators[] = {
    {"Attention", 23, {3, 7}, Floats, importAttention, {1, 4}},
    {"RotaryEmbedding", 23, {3, 4}, Floats, importRotaryEmbedding},
};

ArrayRef<Operator> attentionOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
