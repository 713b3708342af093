// Marks the ops that the user's pins name, while they still are the model's own.
//
// With `layer1=cuda:1` and `layer1.0.relu=cpu`, the second wins where both match, in either order,
// because it matches only part of what the first does. Of pins that merely overlap, the last wins.

#include "dialects/graph/Devices.h"
#include "dialects/graph/Locations.h"
#include "passes/NamePattern.h"
#include "passes/Passes.h"
#include "passes/place/Steering.h"

#include "llvm/ADT/BitVector.h"

namespace ingot {
#define GEN_PASS_DEF_PIN
#include "passes/Passes.h.inc"

using namespace graph;

namespace {
struct Request {
  StringRef text, glob;
  int64_t device;
  /// The ops that it matches.
  llvm::BitVector ops;
};

class Pinning {
public:
  Pinning(func::FuncOp function, Targets targets) : function(function), targets(targets) {
    function.walk([&](TensorOp op) {
      if (!isa<ConstantOp, ScalarOp>(op))
        ops.push_back(op);
    });
  }

  LogicalResult run(ArrayRef<std::string> pins) {
    for (StringRef text : pins)
      add(text);
    SmallVector<const Request *> winners(ops.size());
    for (const Request &request : requests)
      claim(request, winners);
    DenseSet<Operation *> steering = findSteering(function);
    for (const Request &request : requests)
      check(request, winners, steering);

    for (auto [op, winner] : llvm::zip_equal(ops, winners))
      if (winner && !steering.contains(op))
        op->setLoc(withPin(op->getLoc(), winner->device));
    auto devices = llvm::map_to_vector(requests, std::mem_fn(&Request::device));
    function->setAttr(kPinnedAttr, DenseI64ArrayAttr::get(function.getContext(), devices));
    return failure(hasFailed);
  }

private:
  InFlightDiagnostic refuse(StringRef text) {
    hasFailed = true;
    return emitError(UnknownLoc::get(function.getContext()), "--place '") << text << "' ";
  }

  /// An op has the names of the branches and loops around it too.
  bool matches(const NamePattern &pattern, Operation *op) const {
    for (; op != function; op = op->getParentOp())
      if (Origin origin = Origin::of(op->getLoc()); pattern.matches(origin.node, origin.modulePath))
        return true;
    return false;
  }

  std::string suggest(StringRef glob) const {
    std::string nearest;
    // A name that the glob is only a part of is nearer than any other.
    std::string widened = ("*" + glob.trim('*') + "*").str();
    NamePattern part(widened);
    std::pair<bool, double> least{true, 2};
    for (Operation *op : ops) {
      Origin origin = Origin::of(op->getLoc());
      for (const std::string &name : {origin.modulePath, origin.node}) {
        // In proportion, or any short name would be nearer than one with a further part.
        double edits = glob.edit_distance(name) / double(std::max(glob.size(), name.size()));
        if (std::pair distance(!part.matches(name, ""), edits); !name.empty() && distance < least)
          std::tie(least, nearest) = std::pair(distance, name);
      }
    }
    return nearest.empty() ? "the model names none" : "the nearest name is '" + nearest + "'";
  }

  void add(StringRef text) {
    auto [glob, name] = text.rsplit('=');
    std::optional<int64_t> device = targets.find(name);
    if (!device) {
      refuse(text) << "names no device of this compilation";
      return;
    }
    Request request{text, glob, *device, llvm::BitVector(ops.size())};
    NamePattern pattern(glob);
    for (auto [number, op] : llvm::enumerate(ops))
      request.ops[number] = matches(pattern, op);
    if (request.ops.any())
      requests.push_back(std::move(request));
    else
      refuse(text) << "matches no node or module that computes anything; " << suggest(glob);
  }

  void claim(const Request &request, MutableArrayRef<const Request *> winners) const {
    llvm::BitVector own = request.ops;
    for (const Request &other : requests)
      if (other.ops != request.ops && !other.ops.test(request.ops))
        own.reset(other.ops);
    for (unsigned number : own.set_bits())
      winners[number] = &request;
  }

  void check(const Request &request, ArrayRef<const Request *> winners,
             const DenseSet<Operation *> &steering) {
    auto isKept = [&](unsigned number) { return winners[number]->device == request.device; };
    auto steers = [&](unsigned number) { return steering.contains(ops[number]); };
    // A general pin may rightly have nothing left, but not one of two that say the opposite.
    const Request *rival = winners[request.ops.find_first()];
    if (llvm::none_of(request.ops.set_bits(), isKept) && rival->ops == request.ops)
      refuse(request.text) << "cannot be honoured: '" << rival->text << "' pins the same ops";
    else if (request.device != kHost && llvm::all_of(request.ops.set_bits(), steers))
      refuse(request.text) << "cannot be honoured: it matches only arithmetic on sizes and "
                              "conditions, which stays on the CPU";
  }

  func::FuncOp function;
  Targets targets;
  SmallVector<Operation *> ops;
  std::vector<Request> requests;
  bool hasFailed = false;
};

struct Pin : impl::PinBase<Pin> {
  Pin(Targets targets, PinOptions options) : PinBase(std::move(options)), targets(targets) {}

  void runOnOperation() override {
    if (failed(Pinning(getOperation(), targets).run(*pins)))
      signalPassFailure();
  }

  Targets targets;
};
} // namespace

std::unique_ptr<Pass> createPin(Targets targets, ArrayRef<std::string> pins) {
  return std::make_unique<Pin>(targets, PinOptions{.pins = llvm::to_vector(pins)});
}

} // namespace ingot
