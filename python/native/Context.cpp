// Binds arrays, runs without the GIL, and hands the outputs over.

#include "python/native/Context.h"

#include <bit>
#include <cstring>
#include <exception>
#include <vector>

namespace ingot::python {
namespace {

/// The memory of one run's outputs, from when the run asks for it until Python owns it.
class Outputs {
public:
  Outputs(size_t count, nb::handle allocateOnDevice)
      : allocateOnDevice(allocateOnDevice), host(count), device(count) {}

  /// An `ingot_allocator`. Only memory on a GPU takes the GIL, for which other threads may compete.
  static void *allocate(void *user, size_t index, const ingot_tensor *tensor,
                        int *onDevice) noexcept {
    auto &self = *static_cast<Outputs *>(user);
    if (self.allocateOnDevice.is_none()) {
      self.host[index] = allocateHost(tensor->bytes);
      return self.host[index].get();
    }
    nb::gil_scoped_acquire locked;
    try {
      *onDevice = 1;
      self.device[index] = self.makeOnDevice(*tensor);
      return nb::cast<nb::ndarray<>>(self.device[index], /*convert=*/false).data();
    } catch (...) {
      self.failure = std::current_exception();
      return nullptr;
    }
  }

  /// Raises what `allocateOnDevice` did, which says more than the run's own error.
  void checkAfter(ingot_error *error) {
    if (!failure)
      return check(error);
    ingot_error_free(error);
    std::rethrow_exception(failure);
  }

  nb::list take(const ingot_module *module, const ingot_context *context) {
    nb::list arrays;
    for (size_t index = 0; const auto *declared = ingot_module_output(module, index); ++index) {
      const ingot_tensor *whole = ingot_result_at(context, index);
      if (!declared->per_replica) {
        arrays.append(take(index, *whole));
        continue;
      }
      nb::list parts;
      if (whole)
        parts.append(take(index, *whole));
      while (const ingot_tensor *part = ingot_replica_result(context, parts.size(), index))
        parts.append(copyToNumpy(*part));
      arrays.append(parts);
    }
    return arrays;
  }

private:
  nb::object take(size_t index, const ingot_tensor &tensor) {
    if (allocateOnDevice.is_none())
      return toNumpy(tensor, std::move(host[index]));
    // A run asks for no memory for an empty output.
    return device[index].is_valid() ? device[index] : makeOnDevice(tensor);
  }

  static nb::object copyToNumpy(const ingot_tensor &tensor) {
    HostMemory memory = allocateHost(tensor.bytes);
    if (!memory)
      raise(INGOT_OUT_OF_MEMORY, "out of memory: cannot copy a replica's result");
    std::memcpy(memory.get(), tensor.data, tensor.bytes);
    return toNumpy(tensor, std::move(memory));
  }

  nb::object makeOnDevice(const ingot_tensor &tensor) {
    nb::list shape;
    for (size_t axis = 0; axis < tensor.rank; ++axis)
      shape.append(tensor.shape[axis]);
    return allocateOnDevice(ingot_type_name(tensor.type), shape);
  }

  nb::handle allocateOnDevice;
  std::vector<HostMemory> host;
  std::vector<nb::object> device;
  std::exception_ptr failure;
};

} // namespace

/// Refuses a second caller. Waiting would hide that two sequences share one state, and would never
/// end in the child of a fork.
class Context::Turn {
public:
  explicit Turn(Context &context) : isBusy(context.isBusy) {
    if (isBusy.exchange(true))
      raise(INGOT_INVALID_ARGUMENT,
            "the context is in another thread's call; give each thread a context of its own");
  }
  Turn(const Turn &) = delete;
  ~Turn() { isBusy = false; }

private:
  std::atomic<bool> &isBusy;
};

Context::Context(const Module &module, size_t threads, bool graphs) : module(module.get()) {
  ingot_context_options options{.size = sizeof options, .threads = threads};
  if (!graphs)
    options.flags |= INGOT_CONTEXT_NO_GRAPHS;
  ingot_context *created = nullptr;
  check(ingot_context_create(module.get(), &options, &created));
  handle.reset(created);
}

Array Context::bind(size_t index, nb::handle object) {
  const ingot_tensor_info &declared = *ingot_module_input(module, index);
  auto refuse = [&](const std::string &reason) {
    raise(INGOT_INVALID_ARGUMENT, "input '" + std::string(declared.name) + "' " + reason);
  };
  Array array;
  std::optional<ingot_type> type =
      nb::try_cast(object, array, /*convert=*/false) ? typeOf(array) : std::nullopt;
  if (!type)
    refuse("is not an array of a type that Ingot has; the model takes " +
           std::string(ingot_type_name(declared.type)));
  if (!isDense(array))
    refuse("is not dense and row-major; pass a contiguous copy");

  int place = array.device_type();
  bool onHost = place == nb::device::cpu::value || place == nb::device::cuda_host::value;
  if (!onHost && place != nb::device::cuda::value && place != nb::device::cuda_managed::value)
    refuse("lies on a device of DLPack's type " + std::to_string(place) +
           "; move it to the CPU, or to a CUDA device");
  if (!onHost && ingot_module_device_count(module) == 1)
    refuse("lies on a GPU, but the model runs on the CPU; move it there, or compile with "
           "target=\"cuda\"");
  auto bindAt = onHost ? ingot_bind_input_at : ingot_bind_device_input_at;
  check(bindAt(handle.get(), index, *type, array.shape_ptr(), array.ndim(), array.data(),
               array.nbytes()));
  return array;
}

nb::list Context::run(const nb::list &inputs, nb::handle allocate, uintptr_t stream) {
  Turn turn(*this);
  if (inputs.size() != ingot_module_input_count(module))
    throw nb::value_error("there must be one array for each of the model's inputs");
  std::vector<Array> bound;
  bound.reserve(inputs.size());
  for (nb::handle input : inputs)
    bound.push_back(bind(bound.size(), input));

  Outputs outputs(ingot_module_output_count(module), allocate);
  ingot_context_set_allocator(handle.get(), Outputs::allocate, &outputs);
  check(ingot_context_set_stream(handle.get(), std::bit_cast<void *>(stream)));
  ingot_error *error = withoutGil([&] { return ingot_run(handle.get()); });
  // The stream is the caller's, and may not outlive this call.
  ingot_error_free(ingot_context_set_stream(handle.get(), nullptr));
  outputs.checkAfter(error);
  return outputs.take(module, handle.get());
}

void Context::reset() {
  Turn turn(*this);
  ingot_context_reset(handle.get());
}

} // namespace ingot::python
