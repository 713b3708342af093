// Operators that turn raw values into features, most of them from the domain ai.onnx.ml.

#include "lib/frontends/Limits.h"
#include "lib/frontends/onnx/Operators.h"

#include <map>

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

using Table = std::map<int64_t, int64_t>;

/// The value of each of `queries` in a table, or -1: a binary search, unrolled.
static Value lookUp(Builder &b, const Table &table, Value queries) {
  if (table.empty())
    return queries ? b.broadcast(asTensor(b, -1), shapeOf(queries)) : nullptr;
  Integers keys(llvm::make_first_range(table)), values(llvm::make_second_range(table));
  Value sorted = listOf<int64_t>(b, keys), place = asTensor(b, 0);
  for (int64_t left = table.size(); left > 1; left -= left / 2) {
    Value middle = b.add(place, asTensor(b, left / 2));
    place = b.create<SelectOp>(b.create<LeOp>(take(b, sorted, middle), queries), middle, place);
  }
  return b.create<SelectOp>(b.create<EqOp>(take(b, sorted, place), queries),
                            take(b, listOf<int64_t>(b, values), place), asTensor(b, -1));
}

namespace {
/// A pool of n-grams as a trie. Its nodes are numbered from the root, 0.
struct Grams {
  /// Numbers the tokens from 0.
  Table tokens;
  /// For each depth, from parent * `radix` + token to the child.
  SmallVector<Table> edges;
  int64_t radix = 1;
  /// For each node, the output that counts it, or `width` if there is none, and what it counts for.
  Integers outputs;
  SmallVector<float> weights;
  int64_t width = 0;
};
} // namespace

static std::optional<Grams> readGrams(Node &node, bool isWeighted) {
  Integers pool = node.integers("pool_int64s").value_or(Integers());
  Integers starts = node.integers("ngram_counts").value_or(Integers());
  Integers outputs = node.integers("ngram_indexes").value_or(Integers());
  auto refuse = [&](const char *message) {
    node.fail(message);
    return std::nullopt;
  };
  if (pool.empty() || starts.empty() || outputs.empty())
    return refuse(
        "needs 'pool_int64s', 'ngram_counts' and 'ngram_indexes'; strings are not supported");
  if (*llvm::min_element(outputs) < 0 || *llvm::max_element(outputs) >= kMaxExtent)
    return refuse("'ngram_indexes' must be places in the output");
  starts.push_back(pool.size());
  if (starts.front() != 0 || !llvm::is_sorted(starts))
    return refuse("'ngram_counts' must rise from 0 to at most the pool's length");

  SmallVector<float> weights(outputs.size(), 1);
  if (std::optional<ArrayRef<float>> given = node.reals("weights"); given && isWeighted)
    weights.assign(given->begin(), given->end());
  if (weights.size() != outputs.size())
    return refuse("'weights' and 'ngram_indexes' must have one length");

  Grams grams{.radix = std::ssize(pool), .width = *llvm::max_element(outputs) + 1};
  grams.outputs.push_back(grams.width);
  ArrayRef<int64_t> unassigned = outputs;
  for (size_t length = 1; length < starts.size(); ++length) {
    auto part = ArrayRef(pool).take_front(starts[length]).drop_front(starts[length - 1]);
    if (part.size() % length != 0 || part.size() / length > unassigned.size())
      return refuse("the pool must hold whole n-grams, each with one of 'ngram_indexes'");
    for (; !part.empty(); part = part.drop_front(length)) {
      grams.edges.resize(length);
      int64_t at = 0;
      for (auto [token, edges] : llvm::zip(part, grams.edges)) {
        int64_t number = grams.tokens.try_emplace(token, grams.tokens.size()).first->second;
        at = edges.try_emplace(at * grams.radix + number, grams.outputs.size()).first->second;
        if (at == std::ssize(grams.outputs))
          grams.outputs.push_back(grams.width);
      }
      grams.weights.resize(grams.outputs.size());
      grams.weights[at] = weights[outputs.size() - unassigned.size()];
      if (std::exchange(grams.outputs[at], unassigned.consume_front()) != grams.width)
        return refuse("the pool holds an n-gram twice");
    }
  }
  return grams;
}

/// Walks the trie from each place of each row of `x` at once, for every distance between tokens.
static Value countGrams(Builder &b, Value x, const Grams &grams, int64_t shortest, int64_t longest,
                        int64_t mostSkipped, StringRef combine) {
  Dim rows = shapeOf(x)[0], length = shapeOf(x)[1], distances = minOf(length, mostSkipped + 1);
  Value zero = asTensor(b, 0), none = asTensor(b, -1);
  Value tokens = b.pad(lookUp(b, grams.tokens, asSi64(b, x)), none, {0, 0}, {0, 1});
  Value distance = alongAxis(b, b.add(b.iota(distances), asTensor(b, 1)), 0, 2);
  Value weights = listOf<float>(b, grams.weights), at = zero;
  Value counts = zerosOf(b, rows * (grams.width + 1), elementOf(weights));
  Value place = b.expandToRank(b.iota(length), 2);
  for (int64_t depth = 1; depth <= std::min(longest, std::ssize(grams.edges)); ++depth) {
    Value token = b.create<GatherOp>(tokens, place, 1);
    Value isLost = b.create<LtOp>(b.create<MinOp>(at, token), zero);
    at = lookUp(b, grams.edges[depth - 1],
                b.create<SelectOp>(isLost, none, extendPosition(b, at, token, grams.radix)));
    place = b.create<MinOp>(b.add(place, distance), asTensor(b, length));
    if (depth < shortest)
      continue;
    Value found = b.create<MaxOp>(at, zero),
          output = take(b, listOf<int64_t>(b, grams.outputs), found);
    Value slots = extendPosition(b, alongAxis(b, b.iota(rows), 0, 3), output, grams.width + 1);
    counts = b.create<ScatterOp>(counts, asVector(b, take(b, weights, found)), asVector(b, slots),
                                 combine);
  }
  return partOfAxis(b, b.reshape(counts, {rows, grams.width + 1}), 1, 0, grams.width);
}

static Value importTfIdfVectorizer(Node &node, Builder &b) {
  Value x = node.input(0);
  if (!isInteger(elementOf(x)) || rankOf(x) < 1 || rankOf(x) > 2)
    return node.fail("needs a vector or a matrix of integers, but has {0}", typeOf(x).str());
  for (StringRef name : {"mode", "min_gram_length", "max_gram_length", "max_skip_count"})
    node.require(name);
  int64_t shortest = node.integer("min_gram_length", 1),
          longest = node.integer("max_gram_length", 1);
  int64_t mostSkipped = std::min(node.integer("max_skip_count", 0), kMaxExtent);
  if (shortest < 1 || longest < shortest || mostSkipped < 0)
    return node.fail("cannot count n-grams of {0} to {1} tokens with {2} skipped", shortest,
                     longest, mostSkipped);
  StringRef mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  std::optional<Grams> grams = readGrams(node, /*isWeighted=*/mode != "TF");
  if (!grams)
    return {};
  Shape shape(shapeOf(x));
  shape.back() = grams->width;
  return b.reshape(countGrams(b, b.expandToRank(x, 2), *grams, shortest, longest, mostSkipped,
                              mode == "IDF" ? "replace" : "add"),
                   shape);
}

/// A vector counts as one row.
static Value importArrayFeatureExtractor(Node &node, Builder &b) {
  if (!node.requireRank(node.input(0), 1))
    return {};
  Value x = b.expandToRank(node.input(0), 2);
  return b.create<GatherOp>(x, asVector(b, node.input(1)), rankOf(x) - 1);
}

static Value importBinarizer(Node &node, Builder &b) {
  Value x = node.input(0);
  Type exact = isFloat(elementOf(x)) ? elementOf(x) : Float64Type::get(b.getContext());
  return b.cast(b.create<LtOp>(b.weakFloat(node.real("threshold", 0)), b.cast(x, exact)),
                elementOf(x));
}

static Value importScaler(Node &node, Builder &b) {
  Value x = node.input(0);
  Type f32 = Float32Type::get(b.getContext()), wide = elementOf(x).isF64() ? elementOf(x) : f32;
  auto perFeature = [&](StringRef name) {
    node.require(name);
    Value values = listOf(b, node.reals(name).value_or(ArrayRef<float>()));
    return b.cast(node.broadcastable(values, shapeOf(x), name), wide);
  };
  Value centred = b.sub(b.cast(x, wide), perFeature("offset"));
  return b.cast(b.mul(centred, perFeature("scale")), f32);
}

static constexpr Operator kOperators[] = {
    {"TfIdfVectorizer", 9, 1, Numbers, importTfIdfVectorizer},
    {"ai.onnx.ml.ArrayFeatureExtractor", 1, 2, Numbers, importArrayFeatureExtractor},
    {"ai.onnx.ml.Binarizer", 1, 1, Numbers, importBinarizer},
    {"ai.onnx.ml.Scaler", 1, 1, Numbers, importScaler},
};

ArrayRef<Operator> featureOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
