// States each expansion as a cut, in which the tasks on the sink's side move.

#include "passes/place/Assignment.h"
#include "passes/place/MinCut.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"

namespace ingot {
using Devices = std::vector<int64_t>;
using Node = FlowNetwork::Node;

static llvm::SmallVector<int64_t> devicesOf(const Assignment::Tensor &tensor,
                                            const Devices &devices) {
  llvm::SmallVector<int64_t> found;
  for (size_t task : tensor.tasks)
    if (!llvm::is_contained(found, devices[task]))
      found.push_back(devices[task]);
  return found;
}

int64_t Assignment::priceOf(const Devices &devices) const {
  int64_t total = 0;
  for (auto [prices, device] : llvm::zip_equal(tasks, devices))
    total += prices[device];
  for (const Tensor &tensor : tensors)
    for (int64_t device : devicesOf(tensor, devices))
      total += tensor.prices[device];
  return total;
}

namespace {
class Expansion {
public:
  Expansion(const Assignment &problem, const Devices &devices, int64_t goal)
      : devices(devices), goal(goal) {
    for (auto [prices, device] : llvm::zip_equal(problem.tasks, devices))
      addTask(prices, device);
    for (const Assignment::Tensor &tensor : problem.tensors)
      addTensor(tensor);
  }

  Devices solve() {
    std::vector<bool> moves = network.cut();
    Devices moved = devices;
    for (auto [device, node] : llvm::zip_equal(moved, nodes))
      if (moves[node])
        device = goal;
    return moved;
  }

private:
  static constexpr Node kStays = FlowNetwork::kSource, kMoves = FlowNetwork::kSink;

  void addTask(const Assignment::Prices &prices, int64_t device) {
    if (device == goal || prices[goal] == Assignment::kForbidden)
      return nodes.push_back(kStays);
    Node node = nodes.emplace_back(network.addNode());
    if (int64_t loss = prices[goal] - prices[device]; loss > 0)
      network.addEdge(kStays, node, loss);
    else if (loss < 0)
      network.addEdge(node, kMoves, -loss);
  }

  /// `price` is paid if some of `members` move and others stay.
  void addSplit(llvm::ArrayRef<Node> members, int64_t price) {
    Node staying = network.addNode(), moving = network.addNode();
    network.addEdge(staying, moving, price);
    for (Node member : members) {
      network.addEdge(member, staying, FlowNetwork::kUnlimited);
      network.addEdge(moving, member, FlowNetwork::kUnlimited);
    }
  }

  /// `price` is paid if any of `members` moves.
  void addArrival(llvm::ArrayRef<Node> members, int64_t price) {
    Node any = network.addNode();
    network.addEdge(kStays, any, price);
    for (Node member : members)
      network.addEdge(any, member, FlowNetwork::kUnlimited);
  }

  /// `price` is saved if all of `members` move.
  void addDeparture(llvm::ArrayRef<Node> members, int64_t price) {
    Node all = network.addNode();
    network.addEdge(all, kMoves, price);
    for (Node member : members)
      network.addEdge(member, all, FlowNetwork::kUnlimited);
  }

  void addTensor(const Assignment::Tensor &tensor) {
    llvm::SmallVector<int64_t> present = devicesOf(tensor, devices);
    llvm::SmallVector<Node> movable;
    int64_t arrival = llvm::is_contained(present, goal) ? 0 : tensor.prices[goal];
    for (int64_t device : present) {
      llvm::SmallVector<Node> here;
      for (size_t task : tensor.tasks)
        if (devices[task] == device)
          here.push_back(nodes[task]);
      int64_t departure = llvm::is_contained(here, kStays) ? 0 : tensor.prices[device];
      llvm::erase(here, kStays);
      // The two mostly cancel, and flow that only goes from one to the other would slow the cut.
      if (int64_t both = std::min(arrival, departure); present.size() == 1 && both > 0) {
        addSplit(here, both);
        arrival -= both;
        departure -= both;
      }
      if (departure > 0)
        addDeparture(here, departure);
      llvm::append_range(movable, here);
    }
    if (arrival > 0)
      addArrival(movable, arrival);
  }

  const Devices &devices;
  int64_t goal;
  FlowNetwork network;
  std::vector<Node> nodes;
};
} // namespace

Devices Assignment::solve(int64_t first) const {
  Devices devices;
  for (const Prices &prices : tasks)
    devices.push_back(prices[first] != kForbidden ? first
                                                  : llvm::min_element(prices) - prices.begin());
  int64_t count = tasks.empty() ? 0 : int64_t(tasks[0].size()), price = priceOf(devices);
  // It ends when each device in a row has had a turn without a gain.
  for (int64_t goal = 0, idle = 0; idle < count; goal = (goal + 1) % count) {
    Devices moved = Expansion(*this, devices, goal).solve();
    ++idle;
    if (int64_t lower = priceOf(moved); lower < price) {
      devices = std::move(moved);
      price = lower;
      idle = 1;
    }
  }
  return devices;
}

} // namespace ingot
