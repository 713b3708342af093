// Takes fusions to an artifact in memory, and wraps the C API around it.

#include "lib/driver/LoadedModel.h"
#include "lib/driver/Package.h"
#include "lib/driver/Pipeline.h"

namespace ingot::driver {

static support::Failure takeMessage(ingot_error *error) {
  support::Failure message = error ? support::Failure(ingot_error_message(error)) : std::nullopt;
  ingot_error_free(error);
  return message;
}

FailureOr<LoadedModel> LoadedModel::build(ModuleOp module, const Backends &backends) {
  artifact::Manifest model = describeModel(module);
  PassManager passes(module.getContext());
  addPlanPasses(passes, backends.all());
  if (failed(passes.run(module)))
    return failure();
  FailureOr<Code> code = generateCode(module, backends, CodeStage::Binary, nullptr);
  if (failed(code))
    return failure();

  std::vector<std::byte> bytes;
  ingot_load_options options{sizeof(options), backends.npu() ? INGOT_LOAD_SIMULATE : 0U};
  ingot_module *loaded = nullptr;
  ingot_context *context = nullptr;
  support::Failure problem =
      artifact::writeModuleToMemory(Package(model, module, *code, backends).artifact, bytes);
  if (!problem)
    problem = takeMessage(ingot_module_load_memory(bytes.data(), bytes.size(), &options, &loaded));
  if (!problem)
    problem = takeMessage(ingot_context_create(loaded, nullptr, &context));
  ingot_module_free(loaded);
  if (problem)
    return emitError(module.getLoc(), "cannot run code on this machine while compiling: ")
           << *problem;
  return LoadedModel(context);
}

support::Failure LoadedModel::bindInput(size_t index, artifact::ElementType type,
                                        std::span<const int64_t> shape,
                                        std::span<const std::byte> bytes) {
  return takeMessage(ingot_bind_input_at(context.get(), index, ingot_type(type), shape.data(),
                                         shape.size(), bytes.data(), bytes.size()));
}

support::Failure LoadedModel::bindOutput(size_t index, void *memory, size_t size) {
  return takeMessage(ingot_bind_output_at(context.get(), index, memory, size));
}

support::Failure LoadedModel::run(bool continues) {
  if (!continues)
    ingot_context_reset(context.get());
  return takeMessage(ingot_run(context.get()));
}

} // namespace ingot::driver
