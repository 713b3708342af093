// Groups ops into kernels.
//
// Ops are visited last to first, so every reader of an op has its kernels by then. Each reader says
// how it reaches the op's elements, and the op either joins all those kernels, or is stored and
// becomes the root of a kernel of its own. In
//
//   y = relu(conv(x, w) + bias);  z = max_pool(y)
//
// the pool needs `y` in memory, so `relu` is a root. It reaches the sum, and the sum reaches the
// convolution, one to one, so both join it. Nothing is computed twice but views, and
// the casts, dequantizes and arithmetic on positions that cost less than storing their results
// would.

#include "dialects/graph/Constants.h"
#include "dialects/graph/Devices.h"
#include "dialects/graph/Lookup.h"
#include "passes/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"

#include <deque>

namespace ingot {
#define GEN_PASS_DEF_FUSE
#include "passes/Passes.h.inc"

using namespace graph;

/// Bounds the depth of a generator's recursion, and how often a chain of views is copied.
constexpr size_t kMaxKernelOps = 64;

namespace {
/// How a kernel reads a value, from the weakest demand to the strongest.
enum class Reach : uint8_t {
  OneToOne, ///< Each element goes to exactly one stored element: an anchor can produce it.
  Once,     ///< Each element is read at most once: it can be computed where it is read.
  Repeated, ///< Elements are read many times: only a view may stand before memory.
  Dense,    ///< It is read through a pointer: only a reshape may stand before memory.
};

struct Access {
  Reach reach;
  /// Two accesses with the same number read the same element for each element of the kernel.
  int64_t indexing;
};

struct Kernel {
  /// Last to first, so the root comes first.
  SmallVector<Operation *> ops;
  bool hasAnchor = false;
};

/// The anchor whose elements reach an op one to one.
struct Source {
  Operation *anchor = nullptr;
  /// Whether a value on the way is cheap to store, or has other readers.
  bool mayBeStored = false;
};

using Readers = llvm::SmallMapVector<Kernel *, Access, 2>;

class Grouping {
public:
  explicit Grouping(bool separate) : separate(separate) {}

  /// Takes ops first to last, before any is placed.
  void trace(Operation *op);
  /// Takes ops last to first.
  void place(Operation *op);
  std::deque<Kernel> kernels;

private:
  std::optional<Reach> copyLimit(Operation *op) const;
  bool mayEmigrate(Operation *op) const;
  bool canJoin(Operation *op, const Readers &readers) const;
  void join(Operation *op, Kernel &kernel, Access access);

  bool separate, isQuantized = false;
  int64_t indexings = 0;
  DenseMap<Operation *, Readers> readersOf;
  DenseMap<Operation *, Source> sources;
  /// The ops that turn packed constants into weights.
  DenseSet<Operation *> decoding;
};
} // namespace

static bool isBroadcast(Value operand, Operation *user) {
  auto isWide = [](const Dim &extent) { return extent != 1; };
  return llvm::count_if(shapeOf(operand), isWide) !=
         llvm::count_if(shapeOf(user->getResult(0)), isWide);
}

/// How an op reaches one of its operands, when it is itself read one to one.
static Reach reachOf(OpOperand &operand) {
  Operation *op = operand.getOwner();
  bool first = operand.getOperandNumber() == 0;
  if (op->hasTrait<Elementwise>())
    return isBroadcast(operand.get(), op) ? Reach::Repeated : Reach::OneToOne;
  if (isa<ReshapeOp, TransposeOp>(op) || (isByteLookup(op) && !first))
    return Reach::OneToOne;
  if (isa<SliceOp, ConcatOp, SoftmaxOp, LayerNormOp, CumulateOp, ArgSortOp, ScatterOp>(op) ||
      op->hasTrait<Reduction>() || (isa<PadOp>(op) && first))
    return Reach::Once;
  if (isa<MatMulOp, ConvOp, MaxPoolOp, AvgPoolOp, UnpackOp>(op) && first)
    return Reach::Dense;
  return Reach::Repeated;
}

/// Whether `op` needs no memory: it is a position or a size, or a few cheap steps from those.
static bool isFromPositions(Operation *op, int steps = 5) {
  if (isa_and_nonnull<IotaOp, ExtentsOp>(op) ||
      (isa_and_nonnull<ConstantOp>(op) && getUniformValue(op->getResult(0))))
    return true;
  bool isCheap =
      op && (op->hasTrait<View>() || isa<AddOp, SubOp, MulOp, AndOp, OrOp, EqOp, LeOp, LtOp>(op));
  if (!isCheap || steps == 0 || isFloat(elementOf(op->getResult(0))))
    return false;
  return llvm::all_of(op->getOperands(),
                      [&](Value v) { return isFromPositions(v.getDefiningOp(), steps - 1); });
}

static bool isNarrowing(Operation *op) { return isa<QuantizeOp>(op) || isByteLookup(op); }

void Grouping::trace(Operation *op) {
  isQuantized |= isa<QuantizeOp>(op);
  auto isDecoded = [&](Value v) { return decoding.contains(v.getDefiningOp()); };
  auto isKnown = [&](Value v) { return isDecoded(v) || v.getDefiningOp<ConstantOp>(); };
  bool continues = op->hasTrait<Elementwise>() || op->hasTrait<View>() || isa<PadOp>(op);
  if (continues && llvm::all_of(op->getOperands(), isKnown) &&
      (isa<UnpackOp, DequantizeOp>(op) || llvm::any_of(op->getOperands(), isDecoded)))
    decoding.insert(op);

  Source best{op->hasTrait<Anchor>() ? op : nullptr};
  for (OpOperand &operand : op->getOpOperands()) {
    Source next = sources.lookup(operand.get().getDefiningOp());
    if (!next.anchor || next.anchor->getBlock() != op->getBlock() ||
        reachOf(operand) != Reach::OneToOne)
      continue;
    next.mayBeStored |= !operand.get().hasOneUse() || isNarrowing(operand.get().getDefiningOp());
    if (!best.anchor ||
        (next.mayBeStored == best.mayBeStored ? best.anchor->isBeforeInBlock(next.anchor)
                                              : best.mayBeStored))
      best = next;
  }
  if (best.anchor)
    sources[op] = best;
}

/// Whether `op` is a scale or a zero point that differs from layer to layer. As an input of their
/// kernels, it lets layers of one shape share the code.
static bool isLayerParameter(Operation *op) {
  std::optional<double> value = isa<ConstantOp>(op) ? getUniformValue(op->getResult(0)) : 0;
  return value != 0.0 && value != 1.0 && llvm::any_of(op->getUsers(), [](Operation *user) {
           return isa<QuantizeOp, DequantizeOp>(user) ||
                  (isa<MulOp>(user) && llvm::any_of(user->getUsers(), llvm::IsaPred<QuantizeOp>)) ||
                  (isa<MulOp, SubOp>(user) && elementOf(user->getResult(0)).isSignedInteger(32));
         });
}

/// The strongest demand under which `op` may be copied into each kernel that reads it.
std::optional<Reach> Grouping::copyLimit(Operation *op) const {
  if (isa<ReshapeOp>(op))
    return Reach::Dense;
  if (isQuantized && isLayerParameter(op))
    return std::nullopt;
  if (op->hasTrait<View>() || isFromPositions(op) || decoding.contains(op))
    return Reach::Repeated;
  // Each reader widens for itself, so that the narrow form is what is stored.
  if (isa<CastOp, DequantizeOp>(op) &&
      byteWidth(elementOf(op->getResult(0))) > byteWidth(elementOf(op->getOperand(0))))
    return Reach::Once;
  // So that bytes are not stored a second time with the other sign.
  if (isQuantized && isa<XorOp>(op) && elementOf(op->getResult(0)).isInteger(8) &&
      getUniformValue(op->getOperand(1)))
    return Reach::Once;
  // A change of sign is no instruction at all.
  auto cast = dyn_cast<CastOp>(op);
  if (cast && isInteger(elementOf(cast)) && isInteger(elementOf(cast.getInput())) &&
      byteWidth(elementOf(cast)) == byteWidth(elementOf(cast.getInput())))
    return Reach::Repeated;
  return std::nullopt;
}

/// Whether a kernel on another device may compute `op` for itself. It then reads the operand, so a
/// part of a tensor is taken before the transfer.
bool Grouping::mayEmigrate(Operation *op) const {
  if (isa<ReshapeOp>(op) || isFromPositions(op) || decoding.contains(op))
    return true;
  return !pinOf(op) && typeOf(op->getResult(0)).getByteSize().estimate() >=
                           typeOf(op->getOperand(0)).getByteSize().estimate();
}

bool Grouping::canJoin(Operation *op, const Readers &readers) const {
  if (separate || !llvm::all_of(op->getUsers(), llvm::IsaPred<TensorOp>))
    return false;
  std::optional<Reach> limit = copyLimit(op);
  bool isAnchor = op->hasTrait<Anchor>();
  // A scatter's elements are final only at its end. What moved into a loop would be repeated.
  if (!limit && (readers.size() != 1 || isa<ConstantOp, ScatterOp>(op) ||
                 readers.front().first->ops.front()->getBlock() != op->getBlock()))
    return false;

  return llvm::all_of(readers, [&](const auto &reader) {
    auto [kernel, access] = reader;
    if (placeOf(kernel->ops.front()) != placeOf(op) && !(limit && mayEmigrate(op)))
      return false;
    if (isAnchor)
      return access.reach == Reach::OneToOne && !kernel->hasAnchor;
    // If its anchor cannot follow a quantize into the kernel, it is better to store the integers.
    if (Operation *anchor = isNarrowing(op) ? sources.lookup(op).anchor : nullptr;
        anchor && (access.reach != Reach::OneToOne || kernel->hasAnchor ||
                   sources.lookup(kernel->ops.front()).anchor != anchor))
      return false;
    // An anchor may join a full kernel, and still needs the views of its operands.
    size_t room = limit && kernel->hasAnchor ? 2 * kMaxKernelOps : kMaxKernelOps;
    return access.reach <= limit.value_or(Reach::Once) && kernel->ops.size() < room;
  });
}

void Grouping::join(Operation *op, Kernel &kernel, Access access) {
  kernel.ops.push_back(op);
  kernel.hasAnchor |= op->hasTrait<Anchor>();
  for (OpOperand &operand : op->getOpOperands()) {
    Access next{std::max(access.reach, reachOf(operand)),
                op->hasTrait<Elementwise>() || isByteLookup(op) ? access.indexing : ++indexings};
    Access &known = readersOf[operand.get().getDefiningOp()].insert({&kernel, next}).first->second;
    known.reach = std::max(known.reach, next.reach);
    if (known.indexing != next.indexing)
      known.reach = std::max(known.reach, Reach::Repeated);
  }
}

void Grouping::place(Operation *op) {
  Readers readers = readersOf.lookup(op);
  if (canJoin(op, readers)) {
    for (auto [kernel, access] : readers)
      join(op, *kernel, access);
  } else if (!isa<ConstantOp>(op)) {
    join(op, kernels.emplace_back(), {Reach::OneToOne, ++indexings});
  }
}

/// Copies a kernel's ops into a fusion that takes the place of its root.
static void buildFusion(const Kernel &kernel) {
  Operation *root = kernel.ops.front();
  auto anchor = llvm::find_if(kernel.ops, [](Operation *op) { return op->hasTrait<Anchor>(); });
  OpBuilder builder(root);
  auto fusion = FusionOp::create(builder, (anchor == kernel.ops.end() ? root : *anchor)->getLoc(),
                                 root->getResult(0).getType(), ValueRange(), DictionaryAttr());
  placeOn(fusion, placeOf(root));
  Block *body = builder.createBlock(&fusion.getBodyRegion());
  IRMapping inside;
  for (Operation *op : llvm::reverse(kernel.ops)) {
    for (Value operand : op->getOperands())
      if (!inside.contains(operand)) {
        fusion.getInputsMutable().append(operand);
        inside.map(operand, body->addArgument(operand.getType(), operand.getLoc()));
      }
    builder.clone(*op, inside)->removeAttr(kDeviceAttr);
  }
  YieldOp::create(builder, root->getLoc(), inside.lookup(root->getResult(0)));
  root->replaceAllUsesWith(fusion);
}

namespace {
struct Fuse : impl::FuseBase<Fuse> {
  using FuseBase::FuseBase;

  void runOnOperation() override {
    SmallVector<Operation *> ops;
    getOperation().walk([&](TensorOp op) {
      if (!isa<FusionOp>(op->getParentOp()))
        ops.push_back(op);
    });
    Grouping grouping(separate);
    for (Operation *op : ops)
      grouping.trace(op);
    for (Operation *op : llvm::reverse(ops))
      grouping.place(op);
    for (const Kernel &kernel : grouping.kernels)
      buildFusion(kernel);
    for (Operation *op : llvm::reverse(ops))
      if (op->use_empty())
        op->erase();
  }
};
} // namespace

} // namespace ingot
