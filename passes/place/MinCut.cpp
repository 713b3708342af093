// The first phase of Goldberg and Tarjan's push-relabel method, which is all that a cut needs.
//
// Models are mostly long chains, along which every op sends a little flow the same way. The node
// that is farthest from the sink goes first, so that this flow travels as one. In any other order,
// or by augmenting paths, it takes quadratic time.

#include "passes/place/MinCut.h"

#include <algorithm>
#include <utility>

namespace ingot {

FlowNetwork::Node FlowNetwork::addNode() {
  outgoing.emplace_back();
  return Node(outgoing.size() - 1);
}

void FlowNetwork::addEdge(Node from, Node to, int64_t capacity) {
  outgoing[from].push_back(uint32_t(edges.size()));
  edges.push_back({to, capacity});
  outgoing[to].push_back(uint32_t(edges.size()));
  edges.push_back({from, 0});
}

/// A node that cannot reach the sink gets the number of nodes.
void FlowNetwork::measureDistances() {
  size_t unreachable = outgoing.size();
  distances.assign(outgoing.size(), unreachable);
  nextEdges.assign(outgoing.size(), 0);
  relabels = 0;
  distances[kSink] = 0;
  std::vector<Node> queue{kSink};
  for (size_t i = 0; i < queue.size(); ++i)
    for (uint32_t edge : outgoing[queue[i]])
      if (Node from = edges[edge].to; edges[edge ^ 1].room > 0 && distances[from] == unreachable) {
        distances[from] = distances[queue[i]] + 1;
        queue.push_back(from);
      }
  active = {};
  levels.clear();
  for (Node node : queue) {
    enterLevel(node);
    if (node != kSink && excesses[node] > 0)
      active.emplace(distances[node], node);
  }
}

void FlowNetwork::enterLevel(Node node) {
  levels.resize(std::max(levels.size(), distances[node] + 1));
  levels[distances[node]].visitors.push_back(node);
  ++levels[distances[node]].count;
}

void FlowNetwork::relabel(Node node) {
  size_t unreachable = outgoing.size(), old = std::exchange(distances[node], unreachable);
  nextEdges[node] = 0;
  ++relabels;
  // No path crosses an empty level, so the nodes beyond it need not find that out one by one.
  if (--levels[old].count == 0) {
    for (; levels.size() > old; levels.pop_back())
      for (Node beyond : levels.back().visitors)
        distances[beyond] = unreachable;
    return;
  }
  for (uint32_t edge : outgoing[node])
    if (edges[edge].room > 0)
      distances[node] = std::min(distances[node], distances[edges[edge].to] + 1);
  if (distances[node] < unreachable)
    enterLevel(node);
}

void FlowNetwork::push(uint32_t edge, int64_t amount) {
  Node to = edges[edge].to;
  edges[edge].room -= amount;
  edges[edge ^ 1].room += amount;
  excesses[edges[edge ^ 1].to] -= amount;
  if (std::exchange(excesses[to], excesses[to] + amount) == 0 && to != kSink)
    active.emplace(distances[to], to);
}

void FlowNetwork::discharge(Node node) {
  while (excesses[node] > 0 && distances[node] < outgoing.size()) {
    if (nextEdges[node] == outgoing[node].size()) {
      relabel(node);
      continue;
    }
    uint32_t edge = outgoing[node][nextEdges[node]];
    if (edges[edge].room > 0 && distances[node] == distances[edges[edge].to] + 1)
      push(edge, std::min(excesses[node], edges[edge].room));
    else
      ++nextEdges[node];
  }
}

std::vector<bool> FlowNetwork::cut() {
  excesses.assign(outgoing.size(), 0);
  distances.assign(outgoing.size(), 0);
  for (uint32_t edge : outgoing[kSource])
    if (edges[edge].room > 0)
      push(edge, edges[edge].room);
  measureDistances();
  while (!active.empty()) {
    Node node = active.top().second;
    active.pop();
    discharge(node);
    if (relabels > outgoing.size())
      measureDistances();
  }
  measureDistances();
  std::vector<bool> reachesSink(outgoing.size());
  for (size_t node = 0; node < outgoing.size(); ++node)
    reachesSink[node] = distances[node] < outgoing.size();
  return reachesSink;
}

} // namespace ingot
