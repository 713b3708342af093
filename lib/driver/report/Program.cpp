// Walks a plan whose memory is placed. Each buffer has one writer, so buffers give the edges.

#include "lib/driver/report/Program.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Devices.h"
#include "passes/Provenance.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/ScopedPrinter.h"

namespace ingot::driver::report {
using namespace plan;
using llvm::json::Array;
using llvm::json::Object;

int64_t Sizes::evaluate(const Dim &dim) {
  auto valueOf = [&](const Dim::Atom &atom) {
    return Dim(values.try_emplace(atom.name, Dim::symbol(atom.name).estimate()).first->second);
  };
  return std::max<int64_t>(dim.substitute(valueOf).constant(), 0);
}

static std::string typeName(Value buffer) { return text(toString(tensorOf(buffer))); }

/// "groups = 1, strides = [2, 2], channels_last"
static std::string describeAttributes(DictionaryAttr attributes) {
  std::string described;
  llvm::raw_string_ostream stream(described);
  llvm::interleaveComma(
      attributes ? attributes.getValue() : ArrayRef<NamedAttribute>(), stream,
      [&](NamedAttribute named) {
        stream << named.getName().getValue() << (isa<UnitAttr>(named.getValue()) ? "" : " = ");
        TypeSwitch<Attribute>(named.getValue())
            .Case([](UnitAttr) {})
            .Case([&](DenseI64ArrayAttr list) {
              stream << ingot::toString(Shape(list.asArrayRef()));
            })
            .Case([&](graph::DimsAttr dims) { stream << ingot::toString(dims.getValue()); })
            .Default([&](Attribute other) { other.print(stream, /*elideType=*/true); });
      });
  return text(described);
}

static Object describeKernel(KernelOp kernel) {
  DenseMap<Value, std::string> names;
  for (BlockArgument argument : kernel.getBody()->getArguments())
    names[argument] = "in" + std::to_string(argument.getArgNumber());
  Array ops;
  bool multipliesBytes = false;
  for (Operation &op : kernel.getBody()->without_terminator()) {
    Value result = op.getResult(0);
    if (isa<graph::ConstantOp>(op)) {
      std::optional<double> number = graph::getUniformValue(result);
      names[result] = number ? llvm::to_string(llvm::format("%g", *number)) : "weight";
      continue;
    }
    names[result] = "%" + std::to_string(ops.size());
    multipliesBytes |= isa<graph::MatMulOp, graph::ConvOp>(op) && graph::isByteProduct(&op);
    auto operands = llvm::map_range(op.getOperands(), [&](Value v) { return names.lookup(v); });
    ops.push_back(Object{{"name", op.getName().stripDialect().str()},
                         {"operands", llvm::join(operands, ", ")},
                         {"attributes", describeAttributes(op.getAttrDictionary())},
                         {"type", text(toString(graph::typeOf(result)))},
                         {"isAnchor", op.hasTrait<graph::Anchor>()}});
  }
  return Object{{"name", kernel.getSymName().str()},
                {"schedule", describeAttributes(kernel.getScheduleAttr())},
                {"isRegion", kernel.getIsRegion()},
                {"multipliesBytes", multipliesBytes},
                {"ops", std::move(ops)}};
}

namespace {
class ProgramDescriber {
public:
  ProgramDescriber(ModuleOp module, Sizes &sizes, Origins &origins)
      : program(*module.getOps<ProgramOp>().begin()), sites(findSites(module)), sizes(sizes),
        origins(origins) {}

  Object run() {
    addBlock(*program.getBody());
    for (OutputOp output : program.getOps<OutputOp>())
      addStep("output", output.getName(), deviceOf(output), output.getResult(), {})["type"] =
          typeName(output);
    Array arenas;
    program.walk([&](ArenaOp arena) { arenas.push_back(describeArena(arena)); });
    int64_t weightBytes = 0;
    DenseSet<std::pair<int64_t, Attribute>> stored;
    program.walk([&](WeightOp weight) {
      if (stored.insert({deviceOf(weight), weight.getValue()}).second)
        weightBytes += tensorOf(weight).getByteSize().constant();
    });
    for (LaunchSite &site : sites)
      if (site.kernel.getIsRegion())
        weightBytes += sizes.evaluate(site.weightBytes);
    return Object{{"steps", std::move(steps)},
                  {"kernels", std::move(kernels)},
                  {"arenas", std::move(arenas)},
                  {"weightBytes", weightBytes}};
  }

private:
  void addBlock(Block &block) {
    for (Operation &op : block) {
      TypeSwitch<Operation *>(&op)
          .Case<InputOp, LaunchOp, TransferOp, BindOp, IfOp, WhileOp, ReadOp, ExtendOp, WriteOp>(
              [&](auto typed) { add(typed); });
      lastSteps[&op] = std::ssize(steps) - 1;
    }
  }

  Object &addStep(StringRef kind, StringRef title, int64_t device, ValueRange reads,
                  ValueRange writes, ArrayRef<int64_t> follows = {}) {
    llvm::SetVector<int64_t> inputs(llvm::from_range, follows);
    for (Value buffer : reads)
      if (writers.contains(buffer))
        inputs.insert(writers.at(buffer));
    // What starts a branch or a round hangs from it.
    if (parent >= 0 && llvm::all_of(inputs, [&](int64_t input) { return input < parent; }))
      inputs.insert(parent);
    for (Value buffer : writes)
      writers[buffer] = std::ssize(steps);
    steps.push_back(Object{{"kind", kind},
                           {"title", text(title)},
                           {"device", device},
                           {"inputs", Array(inputs)},
                           {"type", llvm::join(llvm::map_range(writes, typeName), ", ")}});
    Object &step = *steps.back().getAsObject();
    if (parent >= 0)
      step["within"] = Object{{"step", parent}, {"part", part}};
    return step;
  }

  Array numbersOf(ArrayRef<graph::Origin> all) {
    return Array(llvm::map_to_vector(all, [&](const auto &one) { return origins.numberOf(one); }));
  }

  void add(InputOp op) { addStep("input", op.getName(), deviceOf(op), {}, op.getResult()); }

  void add(LaunchOp op) {
    LaunchSite &site = sites[siteCount];
    auto [known, isNew] = kernelNumbers.try_emplace(site.kernel, kernels.size());
    if (isNew)
      kernels.push_back(describeKernel(site.kernel));
    Array opOrigins, reads;
    for (auto [inner, location] : site.ops)
      if (!isa<graph::ConstantOp>(inner))
        opOrigins.push_back(numbersOf(originsOf(location)));
    for (Value buffer : op.getInputs())
      reads.push_back(Object{{"type", typeName(buffer)}, {"step", writers.lookup_or(buffer, -1)}});

    Object &step = addStep("kernel", "", op.getDevice(), op.getInputs(), op.getOutputs());
    step["site"] = siteCount++;
    step["kernel"] = known->second;
    step["layers"] = numbersOf(site.layers);
    step["opOrigins"] = std::move(opOrigins);
    step["reads"] = std::move(reads);
    step["isPinned"] = llvm::any_of(
        site.ops, [](auto entry) { return isa<FusedLocWith<IntegerAttr>>(entry.second); });
    step["multiplyAdds"] = sizes.evaluate(site.multiplyAdds);
    step["bytes"] = sizes.evaluate(site.bytes);
  }

  void add(TransferOp op) {
    int64_t from = deviceOf(op.getSource()), to = deviceOf(op.getDestination());
    Object &step = addStep(
        "copy", from == to ? "copy" : "copy " + nameDevice(op, from) + " to " + nameDevice(op, to),
        to, op.getSource(), op.getDestination());
    step["bytes"] = sizes.evaluate(tensorOf(op.getSource()).getByteSize());
  }

  void add(BindOp op) {
    addStep("control", "read back " + ingot::toString(op.getSymbols()), kHost, op.getValues(),
            {})["layers"] = numbersOf(graph::Origin::of(op.getLoc()));
  }

  void addRegions(Operation *op, StringRef title, ArrayRef<StringRef> parts) {
    addStep("control", title, kHost, op->getOperands(), {})["layers"] =
        numbersOf(graph::Origin::of(op->getLoc()));
    llvm::SaveAndRestore inner(parent, std::ssize(steps) - 1);
    for (auto [region, name] : llvm::zip_equal(op->getRegions(), parts)) {
      llvm::SaveAndRestore named(part, name);
      addBlock(region.front());
    }
  }
  void add(IfOp op) { addRegions(op, "if", {"then", "else"}); }
  void add(WhileOp op) { addRegions(op, "while", {"loop"}); }

  std::string variableName(int64_t variable) const {
    return states.contains(variable) ? "state " + states.at(variable).str()
                                     : "variable " + std::to_string(variable);
  }

  void add(ReadOp op) {
    if (op.getState())
      states[op.getVariable()] = *op.getState();
    addStep("variable", "read " + variableName(op.getVariable()), deviceOf(op), {}, op.getResult(),
            variableWriters[op.getVariable()]);
    variableReaders[op.getVariable()] = {std::ssize(steps) - 1};
  }

  void add(ExtendOp op) {
    addStep("variable", "extend " + variableName(op.getVariable()), deviceOf(op), op.getMore(),
            op.getResult(), variableReaders[op.getVariable()]);
  }

  void add(WriteOp op) {
    variableWriters[op.getVariable()].push_back(std::ssize(steps));
    addStep("variable", "write " + variableName(op.getVariable()), deviceOf(op.getValue()),
            op.getValue(), {})["type"] = typeName(op.getValue());
  }

  Object describeArena(ArenaOp arena) {
    SmallVector<ViewOp> views;
    for (Operation *user : arena->getUsers())
      if (auto view = dyn_cast<ViewOp>(user); view && writers.contains(view))
        views.push_back(view);
    llvm::sort(views, [&](ViewOp a, ViewOp b) {
      return writers.at(a) != writers.at(b) ? writers.at(a) < writers.at(b) : a->isBeforeInBlock(b);
    });
    Array buffers;
    for (ViewOp view : views) {
      // As in memory planning, a use inside a loop or a branch lasts for all of it.
      int64_t last = 0;
      for (Operation *user : view->getUsers())
        last = std::max(last, lastSteps.at(arena->getBlock()->findAncestorOpInBlock(*user)));
      buffers.push_back(Object{{"offset", sizes.evaluate(view.getOffset()[0])},
                               {"bytes", sizes.evaluate(tensorOf(view).getByteSize())},
                               {"first", writers.at(view)},
                               {"last", last},
                               {"type", typeName(view)}});
    }
    return Object{{"device", deviceOf(arena)},
                  {"bytes", sizes.evaluate(tensorOf(arena).getByteSize())},
                  {"buffers", std::move(buffers)}};
  }

  ProgramOp program;
  std::vector<LaunchSite> sites;
  Sizes &sizes;
  Origins &origins;
  Array steps, kernels;
  DenseMap<Operation *, size_t> kernelNumbers;
  DenseMap<Value, int64_t> writers;
  /// The last step that each op, with its regions, has made or follows.
  DenseMap<Operation *, int64_t> lastSteps;
  DenseMap<int64_t, SmallVector<int64_t>> variableWriters, variableReaders;
  DenseMap<int64_t, StringRef> states;
  size_t siteCount = 0;
  /// The branch or the loop around the present step, and which of its regions.
  int64_t parent = -1;
  StringRef part;
};
} // namespace

Object describeProgram(ModuleOp module, Sizes &sizes, Origins &origins) {
  return ProgramDescriber(module, sizes, origins).run();
}

} // namespace ingot::driver::report
