// Syntax and verifiers of the plan dialect.

#include "dialects/plan/PlanOps.h"
#include "dialects/graph/Devices.h"
#include "dialects/graph/Syntax.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

namespace ingot::plan {
// NOLINTBEGIN(misc-unused-using-decls): the generated parsers and printers call these.
using graph::parseDimList;
using graph::parseRelation;
using graph::printDimList;
using graph::printRelation;
// NOLINTEND(misc-unused-using-decls)

/// `f32[2, 3]` on the host, or `f32[2, 3] on 1`.
static ParseResult parseBuffer(AsmParser &parser, Type &type) {
  Type tensor;
  int64_t device = 0;
  if (graph::parseBareType(parser, tensor) ||
      (succeeded(parser.parseOptionalKeyword("on")) && parser.parseInteger(device)))
    return failure();
  type = BufferType::get(cast<graph::TensorType>(tensor), device);
  return success();
}

static void printBuffer(AsmPrinter &printer, Operation *, Type type) {
  auto buffer = cast<BufferType>(type);
  printer << buffer.getTensor().str();
  if (buffer.getDevice())
    printer << " on " << buffer.getDevice();
}

static ParseResult parseBuffers(AsmParser &parser, SmallVectorImpl<Type> &types) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                        [&] { return parseBuffer(parser, types.emplace_back()); });
}

static void printBuffers(AsmPrinter &printer, Operation *op, TypeRange types) {
  printer << '(';
  llvm::interleaveComma(types, printer, [&](Type type) { printBuffer(printer, op, type); });
  printer << ')';
}

static ParseResult parseOutputs(AsmParser &parser, SmallVectorImpl<Type> &types) {
  return parser.parseCommaSeparatedList([&] { return parseBuffer(parser, types.emplace_back()); });
}

static void printOutputs(AsmPrinter &printer, Operation *op, TypeRange types) {
  llvm::interleaveComma(types, printer, [&](Type type) { printBuffer(printer, op, type); });
}

} // namespace ingot::plan

#include "dialects/plan/PlanDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/plan/PlanTypes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/plan/PlanOps.cpp.inc"

namespace ingot::plan {

void PlanDialect::initialize() {
  addTypes<BufferType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/plan/PlanOps.cpp.inc"
      >();
}

Type BufferType::parse(AsmParser &parser) {
  Type type;
  if (parser.parseLess() || parseBuffer(parser, type) || parser.parseGreater())
    return {};
  return type;
}

void BufferType::print(AsmPrinter &printer) const {
  printer << '<';
  printBuffer(printer, nullptr, *this);
  printer << '>';
}

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &result) {
  StringAttr name;
  FunctionType type;
  if (succeeded(parser.parseOptionalKeyword("region")))
    result.addAttribute(getIsRegionAttrName(result.name), parser.getBuilder().getUnitAttr());
  if (parser.parseSymbolName(name, getSymNameAttrName(result.name), result.attributes) ||
      graph::parseKernelBody(parser, result, type))
    return failure();
  result.addAttribute(getFunctionTypeAttrName(result.name), TypeAttr::get(type));
  return success();
}

void KernelOp::print(OpAsmPrinter &p) {
  p << (getIsRegion() ? " region " : " ");
  p.printSymbolName(getSymName());
  graph::printKernelBody(p, getBodyRegion(), getFunctionType().getResults(), getScheduleAttr());
}

SmallVector<std::string> getKernelSymbols(KernelOp kernel) {
  std::set<std::string> symbols;
  graph::forEachSymbol(kernel, [&](StringRef name) { symbols.insert(name.str()); });
  return llvm::to_vector(symbols);
}

LogicalResult KernelOp::verifyRegions() {
  FunctionType type = getFunctionType();
  if (type.getNumResults() == 0 || (type.getNumResults() > 1 && !getIsRegion()))
    return emitOpError("needs one result");
  return graph::verifyKernelBody(*this, *getBody(), type.getInputs(), type.getResults(),
                                 getIsRegion());
}

static bool isWrittenBy(OpOperand &use) {
  if (auto launch = dyn_cast<LaunchOp>(use.getOwner()))
    return use.getOperandNumber() >= launch.getInputs().size();
  return isa<TransferOp>(use.getOwner()) && use.getOperandNumber() == 1;
}

/// A transfer that is missing leaves its destination like this.
static LogicalResult verifyWritten(Value buffer) {
  if (buffer.use_empty() || tensorOf(buffer).getNumElements() == 0 ||
      llvm::any_of(buffer.getUses(), isWrittenBy) ||
      llvm::any_of(buffer.getUsers(), llvm::IsaPred<ViewOp>))
    return success();
  Operation *reader = *buffer.user_begin();
  return reader->emitOpError("reads a buffer on ")
         << nameDevice(reader, deviceOf(buffer)) << " that no launch and no transfer writes";
}

/// Launches and views check their own buffers.
static LogicalResult verifyDevices(ProgramOp program) {
  DenseMap<int64_t, int64_t> variables;
  auto verifyOp = [&](Operation *op) -> LogicalResult {
    if (isa<BufferOp, ViewOp>(op))
      return verifyWritten(op->getResult(0));
    bool usesVariable = isa<ReadOp, ExtendOp, WriteOp>(op);
    if (!usesVariable && !isa<BindOp, IfOp, WhileOp, ContinueOp>(op))
      return success();
    for (Value buffer : llvm::concat<Value>(op->getOperands(), op->getResults())) {
      int64_t wanted = kHost;
      if (usesVariable)
        wanted =
            variables
                .try_emplace(op->getAttrOfType<IntegerAttr>("variable").getInt(), deviceOf(buffer))
                .first->second;
      if (deviceOf(buffer) != wanted)
        return op->emitOpError("needs its buffers on ")
               << nameDevice(op, wanted) << (usesVariable ? ", where its variable lies" : "")
               << ", but has one on " << nameDevice(op, deviceOf(buffer));
    }
    return success();
  };
  return failure(
      program.walk<WalkOrder::PreOrder>([&](Operation *op) { return WalkResult(verifyOp(op)); })
          .wasInterrupted());
}

LogicalResult ProgramOp::verifyRegions() {
  llvm::StringSet<> bound;
  for (SymbolOp symbol : getOps<SymbolOp>())
    if (!bound.insert(symbol.getName()).second)
      return symbol.emitOpError("binds '") << symbol.getName() << "' a second time";
  return success(succeeded(graph::verifySymbolScopes(*getBody(), std::move(bound))) &&
                 succeeded(verifyDevices(*this)));
}

std::optional<int64_t> variableOf(Value buffer) {
  if (auto read = buffer.getDefiningOp<ReadOp>())
    return read.getVariable();
  auto extend = buffer.getDefiningOp<ExtendOp>();
  return extend ? std::optional<int64_t>(extend.getVariable()) : std::nullopt;
}

LogicalResult InputOp::verify() {
  for (const Dim &extent : tensorOf(*this).getShape())
    if (!extent.isConstant() && !extent.asSymbol())
      return emitOpError("needs extents that are numbers or symbols, but has ") << extent.str();
  return success();
}

LogicalResult WeightOp::verify() {
  ShapedType stored = getValue().getShapedType();
  if (graph::TensorType::get(Shape(stored.getShape()), stored.getElementType()) != tensorOf(*this))
    return emitOpError("needs a value of its buffer's type");
  return success();
}

LogicalResult ViewOp::verify() {
  if (getOffset().size() != 1)
    return emitOpError("needs one offset");
  if (deviceOf(getSource()) != deviceOf(*this))
    return emitOpError("cannot change the device");
  Dim end = getOffset()[0] + tensorOf(*this).getByteSize();
  if (provablyLess(getOffset()[0], 0) || provablyLess(tensorOf(getSource()).getByteSize(), end))
    return emitOpError("reaches outside its source");
  return success();
}

LogicalResult TransferOp::verify() {
  if (tensorOf(getSource()) != tensorOf(getDestination()))
    return emitOpError("needs buffers of one tensor type");
  return success();
}

LogicalResult CheckOp::verify() {
  return getSides().size() == 2 ? success() : emitOpError("needs two sides");
}

int64_t LaunchOp::getDevice() { return getOn().value_or(deviceOf(getOutputs().front())); }

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  auto kernel = symbolTable.lookupNearestSymbolFrom<KernelOp>(*this, getKernelAttr());
  if (!kernel)
    return emitOpError("names no kernel");
  auto tensorsOf = [](ValueRange buffers) {
    return llvm::map_to_vector(buffers, [](Value v) -> Type { return tensorOf(v); });
  };
  if (getOutputs().empty() ||
      kernel.getFunctionType() !=
          FunctionType::get(getContext(), tensorsOf(getInputs()), tensorsOf(getOutputs())))
    return emitOpError("needs buffers of its kernel's types");
  int64_t device = deviceOf(getOutputs().front());
  for (auto [number, buffer] : llvm::enumerate(getOperands()))
    if (deviceOf(buffer) != device)
      return emitOpError("needs all its buffers on one device, but operand ")
             << number << " lies on " << nameDevice(*this, deviceOf(buffer))
             << " and the output on " << nameDevice(*this, device);
  auto faults = llvm::count_if(*kernel.getBody(), [&](Operation &op) {
    return !kernel.getIsRegion() && graph::mayFault(&op);
  });
  if (getOrigins().size() != size_t(faults))
    return emitOpError("needs one origin for each op of its kernel that can fail");
  return success();
}

} // namespace ingot::plan
