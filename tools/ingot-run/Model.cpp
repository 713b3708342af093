// Translates between the C API and the commands' own types.

#include "tools/ingot-run/Model.h"

#include "absl/strings/str_cat.h"

#include <algorithm>

namespace ingot::cli {

static absl::Status toStatus(ingot_error *error) {
  if (!error)
    return absl::OkStatus();
  absl::Status status = failure(ingot_error_message(error));
  ingot_error_free(error);
  return status;
}

static artifact::Tensor toTensor(const ingot_tensor_info &info) {
  artifact::Tensor tensor{info.name, static_cast<ElementType>(info.type)};
  tensor.device = info.device;
  for (size_t axis = 0; axis < info.rank; ++axis)
    tensor.shape.push_back(
        {info.shape[axis], static_cast<int32_t>(info.symbols[axis]), info.extents[axis]});
  return tensor;
}

static artifact::Signature signatureOf(const ingot_module *module) {
  artifact::Signature signature;
  while (const ingot_tensor_info *input = ingot_module_input(module, signature.inputs.size()))
    signature.inputs.push_back(toTensor(*input));
  while (const ingot_tensor_info *output = ingot_module_output(module, signature.outputs.size()))
    signature.outputs.push_back(toTensor(*output));
  while (const ingot_symbol_info *symbol = ingot_module_symbol(module, signature.symbols.size()))
    signature.symbols.push_back({symbol->name, symbol->min, symbol->max});
  return signature;
}

absl::StatusOr<Model> Model::load(const std::string &path, const Machine &machine) {
  return loadWith(std::bind_front(ingot_module_load_file, path.c_str()), machine);
}

absl::StatusOr<Model> Model::load(std::span<const std::byte> bytes, const Machine &machine) {
  return loadWith(std::bind_front(ingot_module_load_memory, bytes.data(), bytes.size()), machine);
}

absl::StatusOr<Model> Model::loadWith(const Loader &loader, const Machine &machine) {
  uint64_t flags = (machine.simulate ? INGOT_LOAD_SIMULATE : 0U) |
                   (machine.perReplica ? INGOT_LOAD_PER_REPLICA : 0U) |
                   (machine.verifyWeights ? INGOT_LOAD_VERIFY_WEIGHTS : 0U);
  ingot_load_options loadOptions{sizeof loadOptions, flags, machine.devices.c_str(),
                                 machine.cudaLibrary.c_str()};
  ingot_module *loaded = nullptr;
  INGOT_RETURN_IF_ERROR(toStatus(loader(&loadOptions, &loaded)));
  Model model;
  model.loaded.reset(loaded);

  ingot_context *context = nullptr;
  ingot_context_options options{sizeof options, static_cast<size_t>(machine.threads),
                                (machine.noGraphs ? INGOT_CONTEXT_NO_GRAPHS : 0U) |
                                    (machine.profile ? INGOT_CONTEXT_PROFILE : 0U)};
  INGOT_RETURN_IF_ERROR(toStatus(ingot_context_create(loaded, &options, &context)));
  model.context.reset(context);
  model.declared = signatureOf(loaded);
  model.replicaCount = ingot_module_replica_count(loaded);
  while (const ingot_tensor_info *output = ingot_module_output(loaded, model.isPerReplica.size()))
    model.isPerReplica.push_back(output->per_replica != 0);
  while (const ingot_device_info *device = ingot_module_device(loaded, model.loadedOn.size()))
    model.loadedOn.push_back({device->name, device->model, device->simulated != 0});
  return model;
}

bool Model::isSimulated() const { return std::ranges::any_of(loadedOn, &Device::isSimulated); }

absl::Status Model::bindInput(size_t index, const ArrayView &array, Memory where) {
  auto *bind = where == Memory::Host ? ingot_bind_input_at : ingot_bind_device_input_at;
  return toStatus(bind(context.get(), index, static_cast<ingot_type>(array.type),
                       array.shape.data(), array.shape.size(), array.bytes.data(),
                       array.bytes.size()));
}

absl::Status Model::bindOutput(size_t index, std::span<std::byte> memory, Memory where) {
  auto *bind = where == Memory::Host ? ingot_bind_output_at : ingot_bind_device_output_at;
  return toStatus(bind(context.get(), index, memory.data(), memory.size()));
}

absl::Status Model::run(bool continues) {
  if (!continues)
    ingot_context_reset(context.get());
  return toStatus(ingot_run(context.get()));
}

static ArrayView toView(const ingot_tensor &tensor) {
  return {static_cast<ElementType>(tensor.type),
          {tensor.shape, tensor.rank},
          {static_cast<const std::byte *>(tensor.data), tensor.bytes}};
}

std::optional<ArrayView> Model::result(size_t index) const {
  const ingot_tensor *tensor = ingot_result_at(context.get(), index);
  return tensor && !isPerReplica[index] ? std::optional(toView(*tensor)) : std::nullopt;
}

std::vector<NamedView> Model::results() const {
  std::vector<NamedView> views;
  for (size_t index = 0; index < declared.outputs.size(); ++index) {
    const std::string &name = declared.outputs[index].name;
    if (std::optional<ArrayView> whole = result(index)) {
      views.push_back({name, *whole});
      continue;
    }
    for (size_t replica = 0;
         const ingot_tensor *part = ingot_replica_result(context.get(), replica, index); ++replica)
      views.push_back({absl::StrCat(name, "@", replica), toView(*part)});
  }
  return views;
}

} // namespace ingot::cli
