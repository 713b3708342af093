// What a model may ask of the compiler. Real models stay far below these limits; they keep a
// damaged file from overflowing a size or the stack, and a small one from taking all memory or
// time.
//
// docs/limits.md lists them. This header needs no MLIR, as the readers of protocol buffers have
// none.

#ifndef INGOT_DIALECTS_GRAPH_MODELLIMITS_H
#define INGOT_DIALECTS_GRAPH_MODELLIMITS_H

#include <cstddef>
#include <cstdint>

namespace ingot {

// Tensors.

constexpr size_t kMaxRank = 32;
/// No tensor has more elements than this, and none that a file declares has more bytes.
constexpr int64_t kMaxExtent = int64_t(1) << 48;
/// In one symbolic extent, nested ones included.
constexpr int kMaxAtoms = 256;
/// That the product of a shape's extents may expand to.
constexpr int kMaxShapeTerms = 4096;
/// In a sequence or a list, and from a split whose parts the file does not list.
constexpr int64_t kMaxTensorsInList = 4096;

// Graphs.

/// A node counts each time that it is imported: in each call, and in each attempt at a loop.
constexpr int64_t kMaxNodes = 1'000'000;
/// Of the ops, names and lists that the nodes become, by an estimate.
constexpr int64_t kMaxGraphBytes = int64_t(1) << 30;
/// Of subgraphs and calls.
constexpr int kMaxNesting = 64;
/// MindSpore makes a call of whatever follows a branch or a loop.
constexpr int kMaxMindSporeNesting = 256;

// Encodings. They leave room for kMaxNesting: a subgraph takes three messages, or seven brackets.

constexpr int kMaxMessageDepth = 256;
constexpr int kMaxJsonDepth = 512;
constexpr int64_t kMaxJsonValues = 1 << 23;
/// Of brackets in graph IR, and in PyTorch's expressions.
constexpr int kMaxTextDepth = 200;
/// A tensor takes about 10 objects and 30 opcodes. Floats, as in a history of losses, take none.
constexpr size_t kMaxPickleObjects = 1 << 22, kMaxPickleOpcodes = 1 << 25;

// Constants.

/// Of all the shape arithmetic that an importer follows.
constexpr int64_t kMaxEvaluatedElements = 1 << 22;
/// What constants may grow to, beyond kMaxGrowth times the bytes that they come from.
constexpr int64_t kMaxFoldedBytes = int64_t(1) << 29;
/// 4-bit weights grow by 16 on their way through f64.
constexpr int64_t kMaxGrowth = 32;

} // namespace ingot

#endif // INGOT_DIALECTS_GRAPH_MODELLIMITS_H
