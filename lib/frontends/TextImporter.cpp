// Parses graph IR, and holds it to what the importers of other formats guarantee.

#include "lib/frontends/TextImporter.h"
#include "dialects/graph/Devices.h"
#include "dialects/graph/Promotion.h"
#include "lib/frontends/Fingerprint.h"
#include "lib/frontends/Limits.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

namespace ingot::frontends {
using namespace graph;

/// MLIR's parser recurses into each bracket, with no limit of its own.
static bool nestsTooDeeply(StringRef text) {
  int depth = 0;
  while (!text.empty() && depth <= kMaxTextDepth) {
    if (text.consume_front("//")) {
      text = text.drop_until([](char c) { return c == '\n' || c == '\r'; });
    } else if (text.consume_front("\"")) {
      while (!text.empty() && !text.consume_front("\""))
        text = text.substr(text.front() == '\\' ? 2 : 1);
    } else if (!text.consume_front("->") && !text.consume_front("<=")) {
      depth += StringRef("([{<").contains(text.front());
      depth -= depth > 0 && StringRef(")]}>").contains(text.front());
      text = text.drop_front();
    }
  }
  return depth > kMaxTextDepth;
}

/// Checks the arguments or the results of `main`, and gives a default name to each that has none.
static FailureOr<ArrayAttr> nameTensors(func::FuncOp main, StringRef role, TypeRange types,
                                        ArrayAttr attributes) {
  MLIRContext *context = main.getContext();
  llvm::StringSet<> names;
  SmallVector<Attribute> named;
  for (auto [index, type] : llvm::enumerate(types)) {
    auto tensor = dyn_cast<graph::TensorType>(type);
    if (!tensor || tensor.isWeak())
      return emitError(main.getLoc())
             << role << " " << index << " must be a graph tensor, but is " << type;
    if (std::optional<std::string> excess = findExcess(tensor.getShape(), tensor.getElementType()))
      return emitError(main.getLoc()) << role << " " << index << " " << *excess;

    NamedAttrList own(attributes ? cast<DictionaryAttr>(attributes[index]) : nullptr);
    if (!own.get(kNameAttr))
      own.set(kNameAttr, StringAttr::get(context, role + Twine(index)));
    auto name = dyn_cast<StringAttr>(own.get(kNameAttr));
    if (!name || name.empty())
      return emitError(main.getLoc())
             << "the " << kNameAttr << " of " << role << " " << index << " must be a name";
    if (!names.insert(name.getValue()).second)
      return emitError(main.getLoc())
             << "two " << role << "s are named '" << name.getValue() << "'";
    named.push_back(own.getDictionary(context));
  }
  return ArrayAttr::get(context, named);
}

/// The symbols that the arguments of `main` bind.
static FailureOr<llvm::StringSet<>> findSymbols(func::FuncOp main) {
  llvm::StringSet<> symbols;
  for (BlockArgument argument : main.getArguments())
    for (const Dim &extent : shapeOf(argument)) {
      if (std::optional<StringRef> symbol = extent.asSymbol())
        symbols.insert(*symbol);
      else if (!extent.isConstant() || extent.constant() < 0)
        return emitError(argument.getLoc())
               << "the extents of an input must be sizes or plain symbols, but one is "
               << extent.str();
    }
  return symbols;
}

static LogicalResult verifyBounds(func::FuncOp main, const llvm::StringSet<> &symbols) {
  Attribute attribute = main->getDiscardableAttr(kBoundsAttr);
  if (!attribute)
    return success();
  auto isValid = [&](NamedAttribute entry) {
    auto range = dyn_cast<DenseI64ArrayAttr>(entry.getValue());
    return symbols.contains(entry.getName()) && range && range.size() == 2 && range[0] >= 0 &&
           range[0] <= range[1];
  };
  if (auto bounds = dyn_cast<DictionaryAttr>(attribute); bounds && llvm::all_of(bounds, isValid))
    return success();
  return emitError(main.getLoc())
         << kBoundsAttr << " must map symbols of the inputs to array<i64: LEAST, GREATEST>";
}

/// Fusions, transfers and packed operands belong to later stages, which rely on how they were
/// formed.
static LogicalResult verifyBody(func::FuncOp main, const llvm::StringSet<> &symbols) {
  int64_t nodes = 0, uniformBytes = 0;
  WalkResult walked = main.front().walk([&](Operation *op) -> WalkResult {
    if ((!isa<GraphDialect>(op->getDialect()) && !isa<func::ReturnOp>(op)) ||
        isa<FusionOp, UnpackOp, WinogradOp, TransferOp, OffloadOp>(op))
      return emitError(op->getLoc()) << "a model cannot hold '" << op->getName() << "'";
    if (!op->hasTrait<OpTrait::IsTerminator>() && ++nodes > kMaxNodes)
      return emitError(main.getLoc())
             << "the model has more than " << kMaxNodes << " nodes, which is the limit";
    // The text has one number for all the elements, but the module will have them all.
    if (auto constant = dyn_cast<ConstantOp>(op);
        constant && isa<SplatElementsAttr>(constant.getValue()))
      uniformBytes += constant.getType().getByteSize().constant();
    if (uniformBytes > kMaxFoldedBytes)
      return emitError(op->getLoc())
             << "the uniform constants take more than " << (kMaxFoldedBytes >> 20)
             << " MiB, which is the limit; write them with graph.broadcast";
    return WalkResult::advance();
  });
  return walked.wasInterrupted() ? failure() : verifySymbolScopes(main.front(), symbols);
}

static LogicalResult completeFunction(func::FuncOp main) {
  FailureOr<ArrayAttr> inputs =
      nameTensors(main, "input", main.getArgumentTypes(), main.getArgAttrsAttr());
  FailureOr<ArrayAttr> outputs =
      nameTensors(main, "output", main.getResultTypes(), main.getResAttrsAttr());
  if (failed(inputs) || failed(outputs))
    return failure();
  if (outputs->empty())
    return emitError(main.getLoc()) << "the model has no outputs";
  main.setAllArgAttrs(inputs->getValue());
  main.setAllResultAttrs(outputs->getValue());

  FailureOr<llvm::StringSet<>> symbols = findSymbols(main);
  return success(succeeded(symbols) && succeeded(verifyBounds(main, *symbols)) &&
                 succeeded(verifyBody(main, *symbols)));
}

OwningOpRef<ModuleOp> importText(FileLineColLoc location, StringRef text,
                                 const InputOptions &options) {
  auto refuse = [&](const Twine &message) {
    emitError(location) << message;
    return nullptr;
  };
  if (!options.shapes.empty() || !options.dims.empty())
    return refuse("--shape and --dim do not apply to graph IR; edit the types of @main instead");
  if (!options.frozen.empty())
    return refuse("--freeze does not apply to graph IR; write a graph.constant instead");
  if (nestsTooDeeply(text))
    return refuse("brackets are nested too deeply; the limit is " + Twine(kMaxTextDepth));

  // The lexer needs a terminating zero, which a mapped file lacks.
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(text, location.getFilename().getValue()), {});
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, location.getContext());
  if (!module || failed(findPromotionRules(*module)))
    return nullptr;

  auto main = module->lookupSymbol<func::FuncOp>("main");
  if (!main || !llvm::hasSingleElement(*module->getBody()) || !main.getBody().hasOneBlock())
    return refuse("a model must be one function, named @main, with one block");
  if (failed(completeFunction(main)))
    return nullptr;
  // The text may have been printed by a compilation with other devices.
  forgetDevices(*module);

  Fingerprint fingerprint;
  fingerprint.addBulk(text);
  (*module)->setAttr(kFingerprintAttr, StringAttr::get(location.getContext(), fingerprint.str()));
  (*module)->setLoc(location);
  main->setLoc(location);
  return module;
}

} // namespace ingot::frontends
