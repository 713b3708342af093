// The minimum cut of a directed graph.

#ifndef INGOT_PASSES_PLACE_MINCUT_H
#define INGOT_PASSES_PLACE_MINCUT_H

#include <cstdint>
#include <queue>
#include <vector>

namespace ingot {

class FlowNetwork {
public:
  using Node = uint32_t;
  static constexpr Node kSource = 0, kSink = 1;
  /// The capacity of an edge that cannot be cut. No edge from the source may have it.
  static constexpr int64_t kUnlimited = INT64_MAX / 2;

  Node addNode();
  void addEdge(Node from, Node to, int64_t capacity);

  /// For each node, whether it is on the sink's side. Of all minimum cuts, this one has the fewest
  /// such nodes. Uses the network up.
  std::vector<bool> cut();

private:
  struct Edge {
    Node to;
    int64_t room;
  };
  /// The nodes at one distance. Some of those that came may have gone on to a greater one.
  struct Level {
    std::vector<Node> visitors;
    size_t count = 0;
  };

  void measureDistances();
  void enterLevel(Node node);
  void relabel(Node node);
  void discharge(Node node);
  void push(uint32_t edge, int64_t amount);

  /// Edge `i ^ 1` is the reverse of edge `i`.
  std::vector<Edge> edges;
  std::vector<std::vector<uint32_t>> outgoing{2};
  /// For each node. A distance is a lower bound on the steps to the sink.
  std::vector<size_t> distances, nextEdges;
  std::vector<int64_t> excesses;
  /// The nodes that have an excess, by their distances.
  std::priority_queue<std::pair<size_t, Node>> active;
  std::vector<Level> levels;
  size_t relabels = 0;
};

} // namespace ingot

#endif // INGOT_PASSES_PLACE_MINCUT_H
