// Storage of constants inside and outside the IR.

#include "dialects/graph/Constants.h"
#include "dialects/graph/Views.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/DenseSet.h"

namespace ingot::graph {

constexpr int64_t kMaxInlineElements = 16;
/// Folding stores a result that is larger than its operands only up to this size.
constexpr int64_t kMaxExpandedBytes = 1 << 16;

static RankedTensorType storageType(TensorType type) {
  return RankedTensorType::get(llvm::map_to_vector(type.getShape(), std::mem_fn(&Dim::constant)),
                               type.getElementType());
}

static DialectResourceBlobManager &resourcesOf(MLIRContext *context) {
  return DenseResourceElementsHandle::getManagerInterface(context).getBlobManager();
}

/// MLIR finds a free name by counting up from 1, which is quadratic in a model's unnamed weights.
static std::string freeName(MLIRContext *context, StringRef hint) {
  std::string name = hint.str();
  resourcesOf(context).getBlobMap([&](const auto &entries) {
    if (entries.contains(name))
      name += "_" + std::to_string(entries.size());
  });
  return name;
}

ElementsAttr makeElements(TensorType type, AsmResourceBlob bytes, StringRef name) {
  RankedTensorType stored = storageType(type);
  if (stored.getNumElements() > kMaxInlineElements)
    return DenseResourceElementsAttr::get(stored, freeName(type.getContext(), name),
                                          std::move(bytes));
  if (!isBool(type.getElementType()))
    return DenseElementsAttr::getFromRawBuffer(stored, bytes.getData());
  SmallVector<bool> flags = llvm::map_to_vector(bytes.getData(), [](char c) { return c != 0; });
  return DenseElementsAttr::get(stored, ArrayRef<bool>(flags));
}

ElementsAttr copyElements(TensorType type, ArrayRef<char> bytes, StringRef name) {
  // MLIR's own copy would hand memcpy the null pointer of an empty array.
  AsmResourceBlob copy = HeapAsmResourceBlob::allocate(bytes.size(), 8);
  llvm::copy(bytes, copy.getMutableData().begin());
  return makeElements(type, std::move(copy), name);
}

ArrayRef<char> getBytes(ElementsAttr value, SmallVectorImpl<char> &storage) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    return resource.getData();
  auto dense = cast<DenseElementsAttr>(value);
  if (isBool(dense.getElementType()))
    llvm::append_range(storage, dense.getValues<bool>());
  else if (!dense.isSplat())
    return dense.getRawData();
  else
    for (int64_t i = 0; i < dense.getNumElements(); ++i)
      llvm::append_range(storage, dense.getRawData());
  return storage;
}

void releaseDeadWeights(Operation *root) {
  while (root->getParentOp())
    root = root->getParentOp();
  llvm::DenseSet<StringRef> live;
  root->walk([&](Operation *op) {
    if (auto resource = op->getAttrOfType<DenseResourceElementsAttr>("value"))
      live.insert(resource.getRawHandle().getKey());
  });
  DialectResourceBlobManager &manager = resourcesOf(root->getContext());
  SmallVector<StringRef> dead;
  manager.getBlobMap([&](const auto &entries) {
    for (const auto &entry : entries)
      if (!live.contains(entry.getKey()))
        dead.push_back(entry.getKey());
  });
  for (StringRef name : dead)
    manager.update(name, AsmResourceBlob());
}

TensorType weakTypeOf(Attribute number) {
  Type stored = cast<TypedAttr>(number).getType();
  MLIRContext *context = stored.getContext();
  return TensorType::get(context, Shape(), isInteger(stored) ? si64Type(context) : stored, true);
}

std::optional<double> getUniformValue(Value value) {
  ConstantOp constant = constantBehindViews(value);
  auto dense = constant ? dyn_cast<DenseElementsAttr>(constant.getValue()) : nullptr;
  if (!dense || !dense.isSplat() || dense.empty())
    return std::nullopt;
  if (isFloat(dense.getElementType()))
    return dense.getSplatValue<APFloat>().convertToDouble();
  return dense.getSplatValue<APInt>().roundToDouble(dense.getElementType().isSignedInteger());
}

bool isFoldable(Operation *op) {
  if (!isa<TensorOp>(op) || isa<ConstantOp, ScalarOp, UnpackOp>(op))
    return false;
  // An op in a branch that is never taken must not fail the compilation.
  if (mayFault(op) && isa<IfOp, WhileOp>(op->getParentOp()))
    return false;
  bool symbolic = false;
  forEachOwnSymbol(op, [&](StringRef) { symbolic = true; });
  if (symbolic)
    return false;
  // A weight of few bits stays small, and stays visible to the passes that look for it.
  if (auto dequantize = dyn_cast<DequantizeOp>(op);
      dequantize && byteWidth(elementOf(dequantize.getInput())) < 4)
    return false;
  bool expands = isa<BroadcastOp, IotaOp, OneHotOp>(op);
  return !expands || typeOf(op->getResult(0)).getByteSize().constant() <= kMaxExpandedBytes;
}

bool foldsToConstant(Value value) {
  SmallVector<Value> pending{value};
  llvm::DenseSet<Operation *> seen;
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val().getDefiningOp();
    if (!op || (!isa<ConstantOp>(op) && !isFoldable(op)))
      return false;
    if (seen.insert(op).second)
      llvm::append_range(pending, op->getOperands());
  }
  return true;
}

} // namespace ingot::graph
