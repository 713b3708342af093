// The target for checkpoints: lists one, reads its tensors, and loads it into a model that suits
// it.

#include "lib/frontends/checkpoint/Checkpoint.h"
#include "dialects/graph/GraphTypes.h"
#include "lib/frontends/checkpoint/Parameters.h"
#include "test/fuzz/Input.h"

#include "mlir/IR/Builders.h"

namespace ingot::fuzz {
using namespace frontends::checkpoint;

/// The header of a safetensors file is a part of its own, so that it is mutated as JSON.
static Parts joinSafetensors(Parts parts) {
  if (parts.size() != 2 || parts[0].name != "header")
    return parts;
  uint64_t size = parts[0].contents.size();
  parts[1].contents.insert(0, std::string(reinterpret_cast<char *>(&size), 8) + parts[0].contents);
  return {parts[1]};
}

std::string read(const Parts &parts) {
  Files files(joinSafetensors(parts));
  std::string path = files.paths.size() == 1 ? files.paths.front() : Files::folder();
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<graph::GraphDialect>();
  llvm::Expected<Entries> entries = readCheckpoint(&context, path);
  if (!entries)
    return llvm::toString(entries.takeError());

  std::string errors;
  context.getDiagEngine().registerHandler([&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      errors += diagnostic.str() + "; ";
  });
  Builder b(&context);
  Type others[] = {b.getF16Type(), b.getBF16Type(), b.getF64Type(),
                   b.getIntegerType(8, /*isSigned=*/false), b.getI1Type()};
  SmallVector<Parameter, 0> parameters;
  for (const Entry &entry : ArrayRef(*entries).take_front(64)) {
    // A tensor is read only if a model has its shape, and one with strides of 0 may have any.
    const Tensor &tensor = entry.tensor;
    if (!tensor.dtype || byteSizeOf(tensor.shape, 1).value_or(INT64_MAX) > 1 << 16)
      continue;
    for (Type element : others)
      llvm::consumeError(tensor.read(element).takeError());
    Type element = tensor.dtype->kind == Dtype::Float ? Type(b.getF32Type())
                                                      : b.getIntegerType(64, /*isSigned=*/true);
    parameters.push_back({{entry.name.substr(entry.scope.size())},
                          element,
                          {tensor.shape.begin(), tensor.shape.end()}});
  }
  bool isLoaded = succeeded(loadParameters(b.getUnknownLoc(), {.path = path}, parameters));
  require(isLoaded == errors.empty(), "a checkpoint is loaded unless there is an error: " + errors);
  return errors;
}

} // namespace ingot::fuzz
