// Scopes of names, and the results of each operator.

#include "lib/frontends/paddle/BodyImporter.h"
#include "lib/frontends/Hashes.h"
#include "lib/frontends/OperatorIndex.h"
#include "lib/frontends/StackTrace.h"

#include "llvm/ADT/SetVector.h"

namespace ingot::frontends::paddle {
using namespace graph;

const Operator *findOperator(StringRef type) {
  static const auto entries = indexOperators<Operator>(std::array{
      activationOperators(), controlOperators(), detectionOperators(), elementwiseOperators(),
      indexingOperators(), layoutOperators(), normOperators(), productOperators(),
      reductionOperators(), resamplingOperators(), sourceOperators(), windowOperators()});
  return entries.lookup(type);
}

BodyImporter::BodyImporter(FileLineColLoc file, OpBuilder &builder, const Program &program)
    : program(program), builder(builder), evaluator(builder), trustsExtents(!program.isLegacy),
      file(file), budget(builder, file) {}

void BodyImporter::defineParameter(const Port &port, ElementsAttr value) {
  if (!value) {
    scopes.back()[port.value] = {};
    return;
  }
  Value weight = graph::Builder(builder, Origin{.node = port.name}.toLocation(file.getContext()))
                     .constant(value);
  if (weight)
    weight.getDefiningOp()->setAttr(kWeightAttr, builder.getUnitAttr());
  define(port.value, weight);
  parameters[port.value] = port.name;
}

const BodyImporter::Item *BodyImporter::find(StringRef name) const {
  for (const llvm::StringMap<Item> &scope : llvm::reverse(scopes))
    if (auto found = scope.find(name); found != scope.end())
      return &found->second;
  return nullptr;
}

bool BodyImporter::lookUp(StringRef name, Location where, SmallVectorImpl<Value> &values) {
  const Item *item = find(name);
  if (!item) {
    error(where) << "the value '" << name << "' has no definition that reaches this use";
    define(name, nullptr);
    return false;
  }
  read.insert(name);
  values.append(*item);
  hasFailed |= llvm::is_contained(*item, Value());
  return !llvm::is_contained(*item, Value());
}

FailureOr<SmallVector<Value>> BodyImporter::lookUpTensors(ArrayRef<std::string> names,
                                                          Location where) {
  SmallVector<Value> values;
  for (auto [index, name] : llvm::enumerate(names)) {
    if (!lookUp(name, where, values))
      return failure();
    if (values.size() != index + 1)
      return error(where) << "the value '" << name << "' must be one tensor";
  }
  return values;
}

void BodyImporter::assign(StringRef name, Item item, Location where) {
  if (parameters.contains(name) && read.contains(name) && !llvm::is_contained(item, Value()) &&
      item != *find(name))
    error(where) << "the program changes its parameter '" << parameters[name]
                 << "' from call to call, which is not supported";
  scopes.back()[name] = std::move(item);
}

static Location locate(const Op &op, FileLineColLoc file) {
  // "/Sequential/Conv2D/" becomes "Sequential.Conv2D".
  Origin origin{.node = op.name, .modulePath = StringRef(op.layers).trim('/').str()};
  llvm::replace(origin.modulePath, '/', '.');
  setSourceFromTrace(origin, op.trace);
  return origin.toLocation(file.getContext());
}

void BodyImporter::importOp(const Op &op) {
  Location where = locate(op, file);
  const Operator *entry = findOperator(op.type);
  bool isImportable = entry != nullptr;
  SmallVector<Item> operands(op.inputs.size());
  for (auto [slot, values] : llvm::zip_equal(op.inputs, operands))
    for (const std::string &name : slot.values)
      isImportable = isImportable && lookUp(name, where, values);

  std::vector<std::string> assigned = findAssigned(op);
  Node node(op, where, operands, assigned, *this);
  bool isImported = isImportable && succeeded(node.import(*entry));
  hasFailed |= !isImported;
  for (auto [index, slot] : llvm::enumerate(op.outputs)) {
    ArrayRef<Value> values = node.result(index);
    for (auto [place, name] : llvm::enumerate(slot.values)) {
      // A result that the importer does not give stays undefined, so that reading it is an error.
      if (!isImported)
        define(name, nullptr);
      else if (!values.empty())
        assign(name, Item(slot.values.size() == 1 ? values : values.slice(place, 1)), where);
    }
  }
  for (auto [index, name] : llvm::enumerate(assigned))
    assign(name, isImported ? Item(node.result(op.outputs.size() + index)) : Item(1), where);
  if (!op.overwritten.empty())
    assign(op.overwritten, isImported ? Item(node.result(0)) : Item(1), where);
}

bool BodyImporter::importOps(const Body &body) {
  Budget::Level level(budget, body.ops.size());
  for (const Op &op : body.ops)
    if (level)
      importOp(op);
  hasFailed |= !level;
  return bool(level);
}

static void collectWrites(const Op &op, llvm::SetVector<StringRef> &names) {
  for (const Body &body : op.bodies)
    for (const Op &inner : body.ops) {
      if (!inner.overwritten.empty())
        names.insert(inner.overwritten);
      for (const Slot &slot : inner.outputs)
        names.insert_range(slot.values);
      collectWrites(inner, names);
    }
}

std::vector<std::string> BodyImporter::findAssigned(const Op &op) {
  llvm::SetVector<StringRef> written;
  collectWrites(op, written);
  std::vector<std::string> names;
  for (StringRef name : written)
    if (const Item *item = find(name); item && !item->empty())
      names.push_back(name.str());
  return names;
}

FailureOr<SmallVector<Value>> BodyImporter::importBody(const Body &body, ArrayRef<Value> arguments,
                                                       ArrayRef<std::string> assigned,
                                                       Location where) {
  bool hadFailed = std::exchange(hasFailed, false);
  scopes.emplace_back();
  for (auto [name, value] :
       llvm::zip(llvm::concat<const std::string>(body.arguments, assigned), arguments))
    define(name, value);
  auto names = llvm::to_vector(llvm::concat<const std::string>(body.yielded, assigned));
  FailureOr<SmallVector<Value>> results = failure();
  if (importOps(body))
    results = lookUpTensors(names, where);
  scopes.pop_back();
  if (std::exchange(hasFailed, hasFailed || hadFailed))
    return failure();
  return results;
}

FailureOr<SmallVector<Value>> BodyImporter::importMain(ArrayRef<std::string> outputs) {
  if (!importOps(program.main))
    return failure();
  FailureOr<SmallVector<Value>> results = lookUpTensors(outputs, file);
  if (hasFailed)
    return failure();
  return results;
}

} // namespace ingot::frontends::paddle
