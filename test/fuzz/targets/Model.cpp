// The target for each format of models. Content tells the format, so only their seeds differ.

#include "lib/frontends/Frontend.h"
#include "lib/frontends/Hashes.h"
#include "test/fuzz/Input.h"

#include "mlir/IR/Verifier.h"

std::string ingot::fuzz::read(const Parts &parts) {
  Files files(parts);
  // A context frees nothing that it has uniqued, so each run has its own.
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  std::string errors;
  context.getDiagEngine().registerHandler([&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      errors += diagnostic.str() + "; ";
  });
  OwningOpRef<ModuleOp> module = frontends::importModel(context, files.paths.front(), {});
  require(!module == !errors.empty(), "a model is imported unless there is an error: " + errors);
  if (module) {
    frontends::addHashes(*module);
    bool isValid = succeeded(verify(*module));
    require(isValid, "an imported model is valid: " + errors);
  }
  return errors;
}
