// Matches targets with entries, by the conventions of ATen's names.

#include "lib/frontends/torch/Catalog.h"
#include "lib/frontends/OperatorIndex.h"
#include "lib/frontends/StackTrace.h"
#include "lib/frontends/torch/Operators.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

namespace ingot::frontends::torch {

static const Operator *findEntry(StringRef space, StringRef name, StringRef overload) {
  static const auto entries = indexOperators<Operator>(allOperators());
  std::string key = space == "aten" ? name.str() : (space.ltrim('_') + "::" + name).str();
  const Operator *op = entries.lookup(key + "." + overload.str());
  return op ? op : entries.lookup(key);
}

Match findOperator(StringRef target) {
  auto [space, rest] = target.split('.');
  auto [name, overload] = rest.split('.');
  if (overload.empty())
    overload = "default";
  Match match{.name = name.str(), .overload = overload};
  match.isInPlace = space == "aten" && name.ends_with("_") && !name.ends_with("__");
  match.op = findEntry(space, name, overload);
  if (match.isInPlace) {
    match.name.pop_back();
  } else if (!match.op && name.starts_with("__i")) {
    match.name.erase(2, 1);
    match.isInPlace = true;
  } else if (!match.op && name.consume_back("_copy")) {
    match.name = name.str();
    match.isCopy = true;
  }
  if (match.overload.consume_back("_out") || overload == "out")
    match.overload = overload == "out" ? "default" : match.overload;
  if (!match.op)
    match.op = findEntry(space, match.name, match.overload);
  if (match.isCopy && match.op && match.op->aliasing != Aliasing::View)
    match.op = nullptr;
  return match;
}

Location locate(const Call &call, FileLineColLoc file) {
  graph::Origin origin;
  // Before torch 2.12, only results have names.
  origin.node = call.name.empty() && !call.results.empty() ? call.results.front().text : call.name;
  origin.modulePath = call.modulePath();
  origin.file = file.getFilename().str();
  setSourceFromTrace(origin, call.stackTrace);
  return origin.toLocation(file.getContext());
}

using Uses = llvm::MapVector<StringRef, SmallVector<const Call *>>;

static void findUnsupported(const Graph &graph, Uses &uses) {
  for (const Call &call : graph.calls) {
    if (!findOperator(call.target).op)
      uses[call.target].push_back(&call);
    for (const auto &[name, argument] : call.arguments)
      if (argument.graph)
        findUnsupported(*argument.graph, uses);
  }
}

LogicalResult reportUnsupported(const Graph &graph, FileLineColLoc file) {
  Uses uses;
  findUnsupported(graph, uses);
  for (const auto &[target, calls] : uses) {
    InFlightDiagnostic error = emitError(locate(*calls.front(), file));
    error << "the operator " << target << " is not supported";
    if (calls.size() > 1)
      error << " (" << calls.size() << " nodes use it)";
    error << (target.starts_with("aten.") || target.starts_with("torchao.")
                  ? "; run_decompositions() on the exported program may replace it"
                  : "; write that step with torch's own tensor operations");
  }
  return success(uses.empty());
}

} // namespace ingot::frontends::torch
