// Attention and rotary embeddings over heads, which the standard operators and ONNX Runtime's own
// spell in different ways. A tensor "in heads" is [batch, heads, tokens, depth].

#ifndef INGOT_LIB_FRONTENDS_ONNX_OPS_HEADS_H
#define INGOT_LIB_FRONTENDS_ONNX_OPS_HEADS_H

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {

/// The attribute `name`, which must be a positive number of heads. It is 1 after an error.
int64_t readHeads(Node &node, StringRef name);
/// [batch, tokens, heads*depth] in heads, and the reverse.
Value splitHeads(Node &node, graph::Builder &b, Value x, const Dim &heads, StringRef role);
Value joinHeads(graph::Builder &b, Value x);

/// `past`, which may be null, followed by `more` along the last axis but one. This is the only use
/// of `past` that an importer may make, or a state could not be appended to in place.
Value extendCache(Node &node, graph::Builder &b, Value past, Value more, StringRef role);
/// How many tokens a cache holds; 0 for a null one.
Dim cachedTokens(Value past);

/// `first`, `first + 1` and so on: the positions of `count` tokens.
Value positionsFrom(graph::Builder &b, const Dim &first, const Dim &count);

/// One attention, as an importer collects it.
class HeadAttention {
public:
  /// The operands are in heads. Each head of `key` and `value` may serve several of `query`.
  HeadAttention(Node &node, graph::Builder &b, Value query, Value key, Value value);

  /// Whether the operands fit together. Nothing else may be called unless they do.
  explicit operator bool() const { return !scoreShape.empty(); }
  /// [batch, heads, queries, keys], to which biases and masks broadcast.
  ArrayRef<Dim> getScoreShape() const { return scoreShape; }

  void addBias(Value more, StringRef role);
  /// Hides the keys where the bools of `mask` are false.
  void keepOnly(Value mask, StringRef role);
  /// Query `i` sees the keys up to `past + i`, and with a `window`, only the last that many.
  void makeCausal(const Dim &past, std::optional<int64_t> window = std::nullopt);
  /// Whether each key lies before its sample's entry in `ends`, as [batch, 1, 1, keys].
  Value isBefore(Value ends, StringRef role);

  /// The steps from the scores to their weights.
  enum class Stage : uint8_t { Product, Biased, Capped, Weights };
  /// The result in heads. A query that sees no key gives zeros.
  Value result();
  Value scores(Stage stage);

  /// The default is 1/sqrt(depth).
  std::optional<double> scale;
  /// Unless it is 0, scores become softcap * tanh(score / softcap). Hidden keys stay hidden.
  double softcap = 0;
  bool capsBias = false;
  /// For each head, a score that takes part in the softmax but has no value.
  Value sink;

private:
  Value inGroups(Value x);
  Value scaledQuery();
  Value groupedScores(Stage stage);
  Value mask(Value addend, Type element);
  Value zeroBlindQueries(Value x);

  Node &node;
  graph::Builder &b;
  Value query, key, value, bias, visible;
  /// Whether a mask from the model could hide all keys from a query.
  bool mayBlind = false;
  Shape scoreShape;
};

/// Rotates pairs among the first `2*width` elements of each head of `x`. `cos` and `sin` are
/// [batch, tokens, width], where the batch may be 1. A pair is two neighbours if `interleaved`, and
/// otherwise lies `width` apart.
Value rotate(Node &node, graph::Builder &b, Value x, Value cos, Value sin, bool interleaved);
/// The rows of a cache of cosines or sines at `positions`, which are [batch, tokens].
Value lookUpAngles(Node &node, graph::Builder &b, Value cache, Value positions, StringRef role);
/// Checks the width of `cos` against the attribute rotary_embedding_dim, or the depth of `x`.
bool checkRotaryWidth(Node &node, Value x, Value cos);

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_OPS_HEADS_H
