// Counts a launch's work as symbolic integers, and writes those as formulas over its words.

#include "lib/driver/Sites.h"
#include "dialects/graph/Work.h"
#include "passes/Provenance.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

namespace ingot::driver {
using namespace graph;
using Kind = artifact::Term::Kind;

std::string toString(graph::TensorType type) {
  return elementName(type.getElementType()) + ingot::toString(type.getShape());
}

std::string sourceLine(const Origin &origin) {
  if (!origin.line)
    return "";
  return (llvm::sys::path::filename(origin.file, llvm::sys::path::Style::windows) + ":" +
          Twine(origin.line))
      .str();
}

/// How many elements of each value are read, or nothing for all of them. A lookup reads a few rows
/// of its table, and a slice its part.
static DenseMap<Value, std::optional<Dim>> countReads(Block &body) {
  DenseMap<Value, std::optional<Dim>> reads;
  for (Operation &op : llvm::reverse(body))
    for (OpOperand &use : op.getOpOperands()) {
      std::optional<Dim> count;
      if (isa<GatherOp, SliceOp>(op) && use.getOperandNumber() == 0)
        count = reads.lookup(op.getResult(0)).value_or(typeOf(op.getResult(0)).getNumElements());
      else if (op.hasTrait<View>() || op.hasTrait<Elementwise>())
        count = reads.lookup(op.getResult(0));
      std::optional<Dim> &sum = reads.try_emplace(use.get(), 0).first->second;
      sum = sum && count ? std::optional(*sum + *count) : std::nullopt;
    }
  return reads;
}

static void countWork(LaunchSite &site) {
  Block &body = *site.kernel.getBody();
  for (Operation &op : body) {
    site.multiplyAdds = site.multiplyAdds + product(factorMultiplyAdds(&op));
    // A region holds its weights.
    if (site.kernel.getIsRegion() && isa<ConstantOp>(op))
      site.weightBytes = site.weightBytes + typeOf(op.getResult(0)).getByteSize();
  }
  site.bytes = site.weightBytes;
  DenseMap<Value, std::optional<Dim>> reads = countReads(body);
  for (auto [buffer, argument] : llvm::zip_equal(site.launch.getInputs(), body.getArguments())) {
    Dim all = typeOf(argument).getNumElements();
    Dim bytes = minOf(reads.lookup(argument).value_or(all), all) * byteWidth(elementOf(argument));
    site.bytes = site.bytes + bytes;
    if (buffer.getDefiningOp<plan::WeightOp>())
      site.weightBytes = site.weightBytes + bytes;
  }
  for (Value buffer : site.launch.getOutputs())
    site.bytes = site.bytes + plan::tensorOf(buffer).getByteSize();
}

static void findLayers(LaunchSite &site) {
  SmallVector<Location> members = membersOf(site.launch.getLoc());
  for (auto [i, op] : llvm::enumerate(site.kernel.getBody()->without_terminator()))
    site.ops.emplace_back(&op, i < members.size() ? members[i] : op.getLoc());

  site.layers = {Origin::of(site.launch.getLoc())};
  llvm::StringSet<> seen{site.layers.front().node};
  for (auto [op, location] : site.ops)
    // Equal constants have become one, and a dequantize is named after the layer that it reads.
    if (!isa<ConstantOp, DequantizeOp>(op))
      for (Origin &origin : originsOf(location))
        if (!origin.node.empty() && seen.insert(origin.node).second)
          site.layers.push_back(std::move(origin));

  // A conversion of an input belongs to no node.
  if (site.layers.size() == 1 && site.layers[0].str().empty())
    for (Value buffer : site.launch.getInputs())
      if (auto input = buffer.getDefiningOp<plan::InputOp>())
        site.layers[0].node = ("input " + input.getName()).str();
}

std::vector<LaunchSite> findSites(ModuleOp module) {
  SymbolTable kernels(module);
  std::vector<LaunchSite> sites;
  (*module.getOps<plan::ProgramOp>().begin()).walk([&](plan::LaunchOp launch) {
    sites.push_back({launch, kernels.lookup<plan::KernelOp>(launch.getKernel())});
    findLayers(sites.back());
    countWork(sites.back());
  });
  return sites;
}

std::string LaunchSite::operands() const {
  plan::KernelOp op = kernel;
  Operation *anchor = op.getIsRegion() ? nullptr : findAnchor(*op.getBody());
  ValueRange values =
      anchor ? anchor->getOperands().take_front(2) : op.getBody()->getTerminator()->getOperands();
  return llvm::join(llvm::map_range(values, [](Value v) { return toString(typeOf(v)); }), ", ");
}

static void append(const Dim &dim, function_ref<int64_t(StringRef)> wordOf,
                   artifact::Formula &formula) {
  formula.push_back({Kind::Number, dim.constant()});
  for (const Dim::Term &term : dim.terms()) {
    formula.push_back({Kind::Number, term.coefficient});
    for (const Dim::AtomRef &atom : term.atoms) {
      if (atom->isLeaf()) {
        formula.push_back({Kind::Word, wordOf(atom->name)});
      } else {
        append(atom->lhs, wordOf, formula);
        append(atom->rhs, wordOf, formula);
        formula.push_back({atom->kind == Dim::Atom::Kind::Min   ? Kind::Min
                           : atom->kind == Dim::Atom::Kind::Max ? Kind::Max
                                                                : Kind::FloorDivide});
      }
      formula.push_back({Kind::Multiply});
    }
    formula.push_back({Kind::Add});
  }
}

artifact::Site LaunchSite::toArtifact() const {
  artifact::Site site{.kernel = plan::KernelOp(kernel).getSymName().str(),
                      .operands = operands(),
                      .modulePath = layers.front().modulePath,
                      .source = sourceLine(layers.front())};
  for (const Origin &layer : layers)
    if (!layer.node.empty())
      site.layers.push_back(layer.node);

  // The symbols follow the first fault message and the buffers, as `Target::generate` says.
  SmallVector<std::string> symbols = plan::getKernelSymbols(kernel);
  auto wordOf = [&](StringRef name) -> int64_t {
    return 1 + launch->getNumOperands() + (llvm::find(symbols, name) - symbols.begin());
  };
  append(multiplyAdds, wordOf, site.multiplyAdds);
  append(bytes, wordOf, site.bytes);
  append(weightBytes, wordOf, site.weightBytes);
  return site;
}

} // namespace ingot::driver
