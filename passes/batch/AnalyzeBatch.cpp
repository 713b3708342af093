// Chooses the symbol that is the batch, and records how each input and result relates to it.

#include "dialects/graph/Builder.h"
#include "dialects/graph/Signature.h"
#include "passes/Passes.h"
#include "passes/batch/Analysis.h"

namespace ingot {
#define GEN_PASS_DEF_ANALYZEBATCH
#include "passes/Passes.h.inc"

using namespace graph;
using namespace batch;

/// Each candidate costs one or two visits of the graph.
constexpr size_t kMostCandidates = 4;

/// The symbol that is called the batch; or else those on axis 0 of an input, then those on axis 1.
static Shape findCandidates(const Signature &signature) {
  for (const Signature::Symbol &symbol : signature.symbols)
    if (StringRef(symbol.name).contains_insensitive("batch"))
      return {Dim::symbol(symbol.name)};
  Shape candidates;
  for (size_t axis : {0, 1})
    for (const Signature::Port &input : signature.inputs)
      if (ArrayRef<Dim> shape = input.type.getShape();
          axis < shape.size() && shape[axis].asSymbol() && candidates.size() < kMostCandidates &&
          !llvm::is_contained(candidates, shape[axis]))
        candidates.push_back(shape[axis]);
  return candidates;
}

static StringRef nameOf(Relation relation) {
  constexpr std::array kNames = {"mixed", "same", "split", "sum", "mean", "max", "min"};
  return kNames[size_t(relation)];
}

namespace {
/// The function's signature, as one choice of the batch sees it.
class Recorder {
public:
  Recorder(func::FuncOp function, const Sizes &sizes, const Dim &batch)
      : function(function), signature(function), builder(function.front().getTerminator()),
        analysis(std::make_unique<Analysis>(function.front(), sizes, batch)) {
    // The runtime refuses inputs that differ in their samples, so these may be taken for equal.
    Sizes joined = sizes;
    for (const Dim &companion : analysis->companions())
      joined.setEqual(companion, batch);
    if (!analysis->companions().empty())
      analysis = std::make_unique<Analysis>(function.front(), joined, batch);
  }

  /// Why the inputs cannot be split, if they cannot.
  std::string findRefusal() const;
  bool mixesSamples();
  bool splitsEveryResult();
  void record();

private:
  const Sizes &sizes() const { return analysis->sizes(); }
  Operation *returned() { return function.front().getTerminator(); }
  DictionaryAttr roleOf(Value value, StringRef name);
  StringRef addSplit(const Fact &fact, NamedAttrList &fields);
  unsigned addInternal(Value value, std::string name);
  int64_t addWeight(const Fact &mean, StringRef name);
  void addGuard(Value least, const Twine &reason);
  void guardIndices(GatherOp gather);
  void guardQuotients(Value mean, StringRef name);
  int64_t leastShare();

  func::FuncOp function;
  Signature signature;
  OpBuilder builder;
  std::unique_ptr<Analysis> analysis;
  /// The index of the result that each weight has become.
  DenseMap<Value, int64_t> weights;
  DenseSet<Value> guardedMeans;
};
} // namespace

/// Whether `difference` is zero for only one size of batch, which the sizes of other inputs decide.
static bool tiesBatchToInput(const Dim &difference, const Sizes &sizes) {
  bool hasOther = false;
  for (const Dim::Term &term : difference.terms())
    for (const Dim::AtomRef &atom : term.atoms) {
      if (!atom->isLeaf() || !sizes.isOfInput(atom->name))
        return false;
      hasOther |= Dim::of(atom) != sizes.batch();
    }
  return hasOther && !sizes.isFixed(difference) && difference.substitute(sizes.batch(), 0) != 0;
}

std::string Recorder::findRefusal() const {
  for (const Signature::Port &input : signature.inputs)
    if (llvm::count_if(input.type.getShape(), [&](const Dim &extent) {
          return !sizes().isFixed(sizes().canonical(extent));
        }) > 1)
      return "input '" + input.name + "' is " + input.type.str() + ", with the batch, '" +
             sizes().batch().str() + "', on more than one axis; use one device";
  for (CheckOp check : func::FuncOp(function).front().getOps<CheckOp>())
    if (ArrayRef<Dim> sides = check.getSides();
        !check.getAtMost() && tiesBatchToInput(sizes().canonical(sides[0] - sides[1]), sizes()))
      return "the inputs must have " + sides[0].str() + " = " + sides[1].str() +
             ", which no share of the batch, '" + sizes().batch().str() +
             "', would keep; give each input that grows with the batch an axis of just that size, "
             "or use one device";
  return {};
}

bool Recorder::mixesSamples() {
  return !findRefusal().empty() || llvm::any_of(returned()->getOperands(), [&](Value result) {
    return analysis->of(result).is(Relation::Mixed);
  });
}

bool Recorder::splitsEveryResult() {
  return findRefusal().empty() && llvm::all_of(returned()->getOperands(), [&](Value result) {
           return analysis->of(result).is(Relation::Split);
         });
}

/// Gives the reason if the runtime could not put the parts together.
StringRef Recorder::addSplit(const Fact &fact, NamedAttrList &fields) {
  fields.append("axis", builder.getI64IntegerAttr(fact.axis));
  auto isOuter = [&](const Signature::Symbol &symbol) {
    return fact.outer.asSymbol() == symbol.name;
  };
  if (!fact.outer.isConstant() && llvm::none_of(signature.symbols, isOuter))
    return "it interleaves them with an axis whose size is not that of an input";
  if (fact.outer != 1)
    fields.append("blocks", DimsAttr::get(builder.getContext(), Shape{fact.outer}));
  if (!fact.numbers.isShifted())
    return {};
  SmallVector<int64_t> offsets;
  for (const batch::Entry &entry : fact.numbers.entries) {
    std::optional<Dim> offset = exactQuotient(entry.shift, sizes().batch());
    if (!offset || !offset->isConstant())
      return "it holds positions that depend on the sizes of the samples before";
    offsets.push_back(offset->constant());
  }
  fields.append("offsets", builder.getDenseI64ArrayAttr(offsets));
  fields.append("offset_axis", builder.getI64IntegerAttr(std::max<int64_t>(fact.numbers.axis, 0)));
  return {};
}

/// Gives the index of a new result that only the runtime reads.
unsigned Recorder::addInternal(Value value, std::string name) {
  while (llvm::any_of(signature.outputs, [&](const auto &port) { return port.name == name; }))
    name += '_';
  signature.outputs.push_back({name, typeOf(value)});
  unsigned index = returned()->getNumOperands();
  returned()->insertOperands(index, value);
  (void)function.insertResult(
      index, value.getType(),
      builder.getDictionaryAttr(builder.getNamedAttr(kNameAttr, builder.getStringAttr(name))));
  return index;
}

int64_t Recorder::addWeight(const Fact &mean, StringRef name) {
  Value weight = mean.weight;
  if (!weight) {
    graph::Builder b(builder, mean.origin->getLoc());
    weight = b.cast(b.extents({mean.symbol}, {}), builder.getF32Type());
  }
  auto [known, isNew] = weights.try_emplace(weight);
  if (isNew)
    known->second = addInternal(weight, (name + ".weight").str());
  return known->second;
}

/// Returns a single number, which the runtime demands not to be negative in any replica.
void Recorder::addGuard(Value least, const Twine &reason) {
  graph::Builder b(builder, least.getLoc());
  unsigned index = addInternal(b.cast(least, builder.getF32Type()),
                               "guard." + std::to_string(function.getNumResults()));
  NamedAttrList fields;
  fields.append("relation", builder.getStringAttr(nameOf(Relation::Min)));
  fields.append("reason", builder.getStringAttr(reason));
  function.setResultAttr(index, kRoleAttr, fields.getDictionary(builder.getContext()));
}

static Value leastOf(graph::Builder &b, Value value) {
  auto axes = llvm::to_vector(llvm::seq<int64_t>(rankOf(value)));
  return axes.empty() ? value : b.create<ReduceMinOp>(value, ArrayRef<int64_t>(axes));
}

void Recorder::guardIndices(GatherOp gather) {
  graph::Builder b(builder, gather.getLoc());
  addGuard(leastOf(b, gather.getIndices()),
           describe(gather) + " has an index that leads to another sample");
}

/// A replica whose weight is zero is left out of a mean, so its sums must be zero too. The result
/// cannot tell: infinities of both signs add up to the NaN that the mean of nothing is.
void Recorder::guardQuotients(Value mean, StringRef name) {
  for (SmallVector<Value> pending{mean}; !pending.empty();) {
    Value value = pending.pop_back_val();
    if (!analysis->of(value).is(Relation::Mean) || !guardedMeans.insert(value).second)
      continue;
    llvm::append_range(pending, value.getDefiningOp()->getOperands());
    auto quotient = value.getDefiningOp<DivOp>();
    if (!quotient || !analysis->of(quotient.getRhs()).is(Relation::Sum))
      continue;
    graph::Builder b(builder, quotient.getLoc());
    Value zero = b.constant(0, elementOf(value));
    Value sums = b.create<SelectOp>(b.create<EqOp>(quotient.getLhs(), zero), zero,
                                    b.constant(-1, elementOf(value)));
    addGuard(b.create<SelectOp>(b.create<EqOp>(quotient.getRhs(), zero), leastOf(b, sums), zero),
             describe(quotient) + " divides a sum that is not zero by one that is, for result '" +
                 name + "'");
  }
}

DictionaryAttr Recorder::roleOf(Value value, StringRef name) {
  const Fact &fact = analysis->of(value);
  NamedAttrList fields;
  StringRef reason = fact.is(Relation::Split) ? addSplit(fact, fields) : fact.reason;
  if (fact.is(Relation::Mean) && fact.symbol != sizes().batch()) {
    fields.append("weight", builder.getI64IntegerAttr(addWeight(fact, name)));
    guardQuotients(value, name);
  }
  if (!reason.empty()) {
    fields.clear();
    fields.append("reason", builder.getStringAttr(reason));
  }
  fields.append("relation",
                builder.getStringAttr(nameOf(reason.empty() ? fact.relation : Relation::Mixed)));
  return fields.getDictionary(builder.getContext());
}

int64_t Recorder::leastShare() {
  int64_t least = 1;
  for (CheckOp check : function.front().getOps<CheckOp>())
    if (Dim bound = sizes().batch() - sizes().canonical(check.getSides()[1] - check.getSides()[0]);
        check.getAtMost() && bound.isConstant())
      least = std::max(least, bound.constant());
  return least;
}

void Recorder::record() {
  for (BlockArgument input : function.getArguments())
    function.setArgAttr(input.getArgNumber(), kRoleAttr, roleOf(input, ""));
  unsigned results = function.getNumResults();
  for (unsigned index = 0; index < results; ++index) {
    std::string name = signature.outputs[index].name;
    DictionaryAttr role = roleOf(returned()->getOperand(index), name);
    function.setResultAttr(index, kRoleAttr, role);
  }
  for (GatherOp gather : analysis->unproved())
    guardIndices(gather);
  function->setAttr(
      kSummaryAttr,
      builder.getDictionaryAttr(
          {builder.getNamedAttr("least_share", builder.getI64IntegerAttr(leastShare())),
           builder.getNamedAttr("internal_results",
                                builder.getI64IntegerAttr(function.getNumResults() - results))}));
}

/// Gives the reason if the batch cannot be split.
static std::string analyze(func::FuncOp function) {
  if (function.walk([](ReadStateOp) { return WalkResult::interrupt(); }).wasInterrupted() ||
      function.walk([](WriteStateOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return "the model keeps state from call to call, which replicas would not keep in step; load "
           "it once for each device, or pass the state as inputs and results";
  Shape candidates = findCandidates(Signature(function));
  if (candidates.empty())
    return "the module was compiled for one size of batch; make the batch axis dynamic when "
           "exporting (dynamic_shapes in PyTorch), and do not fix it with --shape or --dim";

  // Without a name to go by, another symbol is the batch only if it plainly serves better.
  Sizes sizes(function.front());
  Recorder first(function, sizes, candidates.front());
  if (first.mixesSamples())
    for (const Dim &candidate : llvm::drop_begin(candidates))
      if (Recorder other(function, sizes, candidate); other.splitsEveryResult()) {
        other.record();
        return {};
      }
  std::string refusal = first.findRefusal();
  if (refusal.empty())
    first.record();
  return refusal;
}

namespace {
struct AnalyzeBatch : impl::AnalyzeBatchBase<AnalyzeBatch> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    mlir::Builder builder(function.getContext());
    if (std::string refusal = function.empty() ? "" : analyze(function); !refusal.empty())
      function->setAttr(kSummaryAttr, builder.getDictionaryAttr(builder.getNamedAttr(
                                          "refusal", builder.getStringAttr(refusal))));
  }
};
} // namespace

} // namespace ingot
