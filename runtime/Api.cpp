// The C API: checks pointers and option structures, and turns exceptions into error objects.

#include "ingot/runtime.h"
#include "runtime/Error.h"
#include "runtime/Replicas.h"

#include <algorithm>
#include <cstring>
#include <variant>

using namespace ingot;
using namespace ingot::runtime;

static_assert(INGOT_F64 + 1 == artifact::kElementTypeCount);

namespace {

/// A signature's tensor, with the arrays that the C view of it points into.
struct TensorView {
  TensorView(const artifact::Tensor &tensor, const artifact::Signature &signature) {
    for (const artifact::Extent &extent : tensor.shape) {
      shape.push_back(extent.size);
      symbols.push_back(extent.symbol);
      texts.push_back(toString(extent, signature));
    }
    for (const std::string &text : texts)
      extents.push_back(text.c_str());
    info = {tensor.name.c_str(), static_cast<ingot_type>(tensor.type),
            shape.size(),        shape.data(),
            symbols.data(),      extents.data(),
            tensor.device};
  }
  TensorView(TensorView &&) = default;

  std::vector<int64_t> shape;
  std::vector<int64_t> symbols;
  std::vector<std::string> texts;
  std::vector<const char *> extents;
  ingot_tensor_info info;
};

struct SiteView {
  explicit SiteView(const artifact::Site &site) {
    for (const std::string &layer : site.layers)
      layers.push_back(layer.c_str());
    info = {site.kernel.c_str(), site.operands.c_str(),   layers.data(),
            layers.size(),       site.modulePath.c_str(), site.source.c_str()};
  }
  SiteView(SiteView &&) = default;

  std::vector<const char *> layers;
  ingot_site_info info;
};

} // namespace

/// The message lies in the same allocation, behind the structure.
struct ingot_error {
  ingot_code code;
  const char *message;
};

struct ingot_module {
  explicit ingot_module(std::shared_ptr<const Module> module) : loaded(std::move(module)) {
    const artifact::Signature &signature = loaded->interface();
    for (const artifact::Tensor &input : signature.inputs)
      inputs.emplace_back(input, signature);
    for (const artifact::Tensor &output : signature.outputs)
      outputs.emplace_back(output, signature);
    for (size_t index = 0; index < outputs.size(); ++index)
      outputs[index].info.per_replica = loaded->isPerReplica(index);
    for (const artifact::Symbol &symbol : signature.symbols)
      symbols.push_back({symbol.name.c_str(), symbol.min, symbol.max});
    devices.push_back({"cpu", loaded->manifest().devices.front().model.c_str(), false});
    for (const auto &program : loaded->devicePrograms()) {
      const DeviceIdentity &device = program->identity();
      devices.push_back({device.name.c_str(), device.model.c_str(), device.isSimulated});
    }
    for (const artifact::Site &site : loaded->manifest().sites)
      sites.emplace_back(site);
  }

  std::shared_ptr<const Module> loaded;
  std::vector<TensorView> inputs;
  std::vector<TensorView> outputs;
  std::vector<ingot_symbol_info> symbols;
  std::vector<ingot_device_info> devices;
  std::vector<SiteView> sites;
};

struct ingot_context {
  ingot_context(const std::shared_ptr<const Module> &loaded, int threads, uint64_t flags)
      : module(*loaded), runner(makeRunner(loaded, threads, flags)) {}

  using Runner = std::variant<Context, Replicas>;
  static Runner makeRunner(const std::shared_ptr<const Module> &module, int threads,
                           uint64_t flags) {
    int cores = Context::coresFor(*module, threads);
    if (module->replicaCount() > 1)
      return Runner(std::in_place_type<Replicas>, module, threads, cores, flags);
    return Runner(std::in_place_type<Context>, module, 0, threads, cores, flags);
  }

  const artifact::Signature &signature() const { return module.interface(); }
  Bindings &bindings() {
    return std::visit([](auto &self) -> Bindings & { return self.bindings(); }, runner);
  }

  const Module &module;
  Runner runner;
};

namespace {

/// Stands in when there is no memory even for an error.
constexpr ingot_error kOutOfMemory = {INGOT_OUT_OF_MEMORY, "out of memory"};

ingot_error *makeError(ingot_code code, const char *message) noexcept {
  size_t length = std::strlen(message) + 1;
  auto *memory = static_cast<char *>(std::malloc(sizeof(ingot_error) + length));
  if (!memory)
    return const_cast<ingot_error *>(&kOutOfMemory);
  std::memcpy(memory + sizeof(ingot_error), message, length);
  return new (memory) ingot_error{code, memory + sizeof(ingot_error)};
}

template <typename Body>
ingot_error *guarded(Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Error &error) {
    return makeError(error.code, error.what());
  } catch (const std::bad_alloc &) {
    return const_cast<ingot_error *>(&kOutOfMemory);
  } catch (const std::exception &error) {
    return makeError(INGOT_SYSTEM_ERROR, error.what());
  }
}

template <typename Pointee>
Pointee *required(Pointee *pointer, const char *what) {
  if (!pointer)
    throw Error(INGOT_INVALID_ARGUMENT, "the ", what, " is null");
  return pointer;
}

/// Reads options from a caller that was compiled against an older or a newer header. Fields that
/// the caller does not know are zero; those that the runtime does not know have to be.
template <typename Options>
Options readOptions(const Options *given) {
  Options options{};
  if (!given)
    return options;
  if (given->size <= sizeof given->size)
    throw Error(INGOT_INVALID_ARGUMENT, "the options' size is ", given->size,
                "; set it to the size of the structure");
  size_t known = std::min(given->size, sizeof options);
  const auto *bytes = reinterpret_cast<const char *>(given);
  if (std::any_of(bytes + known, bytes + given->size, [](char byte) { return byte != 0; }))
    throw Error(INGOT_UNSUPPORTED, "an option is set that needs a newer Ingot runtime");
  std::memcpy(&options, given, known);
  return options;
}

LoadOptions readLoadOptions(const ingot_load_options *given) {
  auto [size, flags, devices, cudaLibrary, weights] = readOptions(given);
  if (flags & ~uint64_t{INGOT_LOAD_VERIFY_WEIGHTS | INGOT_LOAD_BORROW_MEMORY | INGOT_LOAD_SIMULATE |
                        INGOT_LOAD_PER_REPLICA})
    throw Error(INGOT_UNSUPPORTED, "a load flag is set that needs a newer Ingot runtime");
  return {.verify = flags & INGOT_LOAD_VERIFY_WEIGHTS ? Verify::Everything : Verify::HeaderAndCode,
          .borrow = (flags & INGOT_LOAD_BORROW_MEMORY) != 0,
          .simulate = (flags & INGOT_LOAD_SIMULATE) != 0,
          .perReplica = (flags & INGOT_LOAD_PER_REPLICA) != 0,
          .devices = devices ? devices : "",
          .cudaLibrary = cudaLibrary ? cudaLibrary : "",
          .weights = weights ? weights : ""};
}

/// The number of tensors if none has the name.
size_t find(const std::vector<artifact::Tensor> &tensors, std::string_view name) {
  auto isNamed = [&](const artifact::Tensor &tensor) { return tensor.name == name; };
  return std::find_if(tensors.begin(), tensors.end(), isNamed) - tensors.begin();
}

size_t indexOf(const std::vector<artifact::Tensor> &tensors, const char *name, const char *role) {
  if (size_t index = find(tensors, required(name, "name")); index < tensors.size())
    return index;
  std::string names;
  for (const artifact::Tensor &tensor : tensors)
    names += concat(names.empty() ? "'" : ", '", tensor.name, "'");
  throw Error(INGOT_INVALID_ARGUMENT, "the model has no ", role, " named '", name, "'; it has ",
              names.empty() ? "none" : names);
}

/// A tensor is given by its name or by its index, which the bindings check.
size_t indexOf(const std::vector<artifact::Tensor> &, size_t index, const char *) { return index; }

template <typename Key>
ingot_error *bindInput(ingot_context *context, Key key, ingot_type type, const int64_t *shape,
                       size_t rank, const void *data, size_t bytes, Space space) {
  return guarded([&] {
    size_t index = indexOf(required(context, "context")->signature().inputs, key, "input");
    context->bindings().bindInput(index, type, shape, rank,
                                  {static_cast<const std::byte *>(data), bytes}, space);
  });
}

template <typename Key>
ingot_error *bindOutput(ingot_context *context, Key key, void *data, size_t bytes, Space space) {
  return guarded([&] {
    size_t index = indexOf(required(context, "context")->signature().outputs, key, "output");
    const std::vector<artifact::Tensor> &outputs = context->signature().outputs;
    if (data && index < outputs.size() && context->module.replicaCount() > 1 &&
        context->module.isPerReplica(index))
      throw Error(INGOT_INVALID_ARGUMENT, "cannot bind output '", outputs[index].name,
                  "': each replica has its own; read them with ingot_replica_result");
    context->bindings().bindOutput(index, {static_cast<std::byte *>(data), bytes}, space);
  });
}

const Timeline *timelineOf(const ingot_context *context, size_t replica) {
  auto ask = [&](auto &runner) { return runner.timelineOf(replica); };
  return context ? std::visit(ask, context->runner) : nullptr;
}

bool isKnown(ingot_type type) { return type >= 0 && type < artifact::kElementTypeCount; }

} // namespace

const char *ingot_version(void) { return INGOT_VERSION; }

ingot_code ingot_error_code(const ingot_error *error) { return error ? error->code : INGOT_OK; }
const char *ingot_error_message(const ingot_error *error) { return error ? error->message : ""; }

void ingot_error_free(ingot_error *error) {
  if (error != &kOutOfMemory)
    std::free(error);
}

size_t ingot_type_size(ingot_type type) {
  return isKnown(type) ? elementSize(static_cast<artifact::ElementType>(type)) : 0;
}

const char *ingot_type_name(ingot_type type) {
  return isKnown(type) ? toString(static_cast<artifact::ElementType>(type)) : nullptr;
}

ingot_error *ingot_module_load_file(const char *path, const ingot_load_options *options,
                                    ingot_module **module) {
  return guarded([&] {
    *required(module, "place for the module") = nullptr;
    *module = new ingot_module(Module::loadFile(required(path, "path"), readLoadOptions(options)));
  });
}

ingot_error *ingot_module_load_memory(const void *data, size_t bytes,
                                      const ingot_load_options *options, ingot_module **module) {
  return guarded([&] {
    *required(module, "place for the module") = nullptr;
    LoadOptions load = readLoadOptions(options);
    Bytes memory(static_cast<const std::byte *>(bytes ? required(data, "memory") : data), bytes);
    *module = new ingot_module(Module::loadMemory(memory, load));
  });
}

/// `abi::kLoadLinkedSymbol`. Only a model's own library calls it, so it is not exported.
extern "C" ingot_error *ingot_load_linked(const abi::Linked *linked,
                                          const ingot_load_options *options,
                                          ingot_module **module) {
  return guarded([&] {
    *required(module, "place for the module") = nullptr;
    *module = new ingot_module(Module::loadLinked(*linked, readLoadOptions(options)));
  });
}

void ingot_module_free(ingot_module *module) { delete module; }

size_t ingot_module_input_count(const ingot_module *module) {
  return module ? module->inputs.size() : 0;
}

size_t ingot_module_output_count(const ingot_module *module) {
  return module ? module->outputs.size() : 0;
}

size_t ingot_module_symbol_count(const ingot_module *module) {
  return module ? module->symbols.size() : 0;
}

size_t ingot_module_device_count(const ingot_module *module) {
  return module ? module->devices.size() : 0;
}

size_t ingot_module_replica_count(const ingot_module *module) {
  return module ? module->loaded->replicaCount() : 0;
}

const ingot_tensor_info *ingot_module_input(const ingot_module *module, size_t index) {
  return index < ingot_module_input_count(module) ? &module->inputs[index].info : nullptr;
}

const ingot_tensor_info *ingot_module_output(const ingot_module *module, size_t index) {
  return index < ingot_module_output_count(module) ? &module->outputs[index].info : nullptr;
}

const ingot_symbol_info *ingot_module_symbol(const ingot_module *module, size_t index) {
  return index < ingot_module_symbol_count(module) ? &module->symbols[index] : nullptr;
}

const ingot_device_info *ingot_module_device(const ingot_module *module, size_t index) {
  return index < ingot_module_device_count(module) ? &module->devices[index] : nullptr;
}

const ingot_site_info *ingot_module_site(const ingot_module *module, size_t index) {
  return module && index < module->sites.size() ? &module->sites[index].info : nullptr;
}

const char *ingot_module_fingerprint(const ingot_module *module) {
  return module ? module->loaded->manifest().fingerprint.c_str() : nullptr;
}

const char *ingot_module_structure(const ingot_module *module) {
  return ingot_module_metadata(module, "structure");
}

size_t ingot_module_metadata_count(const ingot_module *module) {
  return module ? module->loaded->manifest().metadata.size() : 0;
}

const char *ingot_module_metadata_key(const ingot_module *module, size_t index) {
  if (index >= ingot_module_metadata_count(module))
    return nullptr;
  return module->loaded->manifest().metadata[index].key.c_str();
}

const char *ingot_module_metadata_value(const ingot_module *module, size_t index) {
  if (index >= ingot_module_metadata_count(module))
    return nullptr;
  return module->loaded->manifest().metadata[index].value.c_str();
}

const char *ingot_module_metadata(const ingot_module *module, const char *key) {
  if (module && key)
    for (const artifact::Property &property : module->loaded->manifest().metadata)
      if (property.key == key)
        return property.value.c_str();
  return nullptr;
}

ingot_error *ingot_context_create(const ingot_module *module, const ingot_context_options *options,
                                  ingot_context **context) {
  return guarded([&] {
    *required(context, "place for the context") = nullptr;
    auto [size, threads, flags] = readOptions(options);
    if (threads > INGOT_MAX_THREADS)
      throw Error(INGOT_INVALID_ARGUMENT, "cannot use ", threads, " threads: the most is ",
                  INGOT_MAX_THREADS);
    if (flags & ~uint64_t{INGOT_CONTEXT_NO_GRAPHS | INGOT_CONTEXT_PROFILE})
      throw Error(INGOT_UNSUPPORTED, "a context flag is set that needs a newer Ingot runtime");
    *context =
        new ingot_context(required(module, "module")->loaded, static_cast<int>(threads), flags);
  });
}

void ingot_context_free(ingot_context *context) { delete context; }

size_t ingot_context_threads(const ingot_context *context) {
  return context ? std::visit([](auto &runner) { return runner.threads(); }, context->runner) : 0;
}

const ingot_launch *ingot_profile(const ingot_context *context, size_t replica, size_t *count) {
  const Timeline *timeline = timelineOf(context, replica);
  if (count)
    *count = timeline ? timeline->launches.size() : 0;
  return timeline ? timeline->launches.data() : nullptr;
}

const ingot_step *ingot_profile_step(const ingot_context *context, size_t replica, size_t index) {
  const Timeline *timeline = timelineOf(context, replica);
  return timeline && index < timeline->steps.size() ? &timeline->steps[index] : nullptr;
}

void ingot_context_reset(ingot_context *context) {
  if (context)
    std::visit([](auto &runner) { runner.reset(); }, context->runner);
}

ingot_error *ingot_bind_input(ingot_context *context, const char *name, ingot_type type,
                              const int64_t *shape, size_t rank, const void *data, size_t bytes) {
  return bindInput(context, name, type, shape, rank, data, bytes, Space::Host);
}

ingot_error *ingot_bind_input_at(ingot_context *context, size_t index, ingot_type type,
                                 const int64_t *shape, size_t rank, const void *data,
                                 size_t bytes) {
  return bindInput(context, index, type, shape, rank, data, bytes, Space::Host);
}

ingot_error *ingot_bind_output(ingot_context *context, const char *name, void *data, size_t bytes) {
  return bindOutput(context, name, data, bytes, Space::Host);
}

ingot_error *ingot_bind_output_at(ingot_context *context, size_t index, void *data, size_t bytes) {
  return bindOutput(context, index, data, bytes, Space::Host);
}

ingot_error *ingot_bind_device_input(ingot_context *context, const char *name, ingot_type type,
                                     const int64_t *shape, size_t rank, const void *data,
                                     size_t bytes) {
  return bindInput(context, name, type, shape, rank, data, bytes, Space::Device);
}

ingot_error *ingot_bind_device_input_at(ingot_context *context, size_t index, ingot_type type,
                                        const int64_t *shape, size_t rank, const void *data,
                                        size_t bytes) {
  return bindInput(context, index, type, shape, rank, data, bytes, Space::Device);
}

ingot_error *ingot_bind_device_output(ingot_context *context, const char *name, void *data,
                                      size_t bytes) {
  return bindOutput(context, name, data, bytes, Space::Device);
}

ingot_error *ingot_bind_device_output_at(ingot_context *context, size_t index, void *data,
                                         size_t bytes) {
  return bindOutput(context, index, data, bytes, Space::Device);
}

ingot_error *ingot_context_set_stream(ingot_context *context, void *stream) {
  return guarded([&] {
    std::visit([&](auto &runner) { runner.setStream(stream); },
               required(context, "context")->runner);
  });
}

void ingot_context_set_allocator(ingot_context *context, ingot_allocator allocate, void *user) {
  if (context)
    context->bindings().setAllocator({allocate, user});
}

ingot_error *ingot_run(ingot_context *context) {
  return guarded([&] {
    std::visit([](auto &runner) { runner.run(); }, required(context, "context")->runner);
  });
}

const ingot_tensor *ingot_result(const ingot_context *context, const char *name) {
  return context && name ? ingot_result_at(context, find(context->signature().outputs, name))
                         : nullptr;
}

const ingot_tensor *ingot_result_at(const ingot_context *context, size_t index) {
  if (!context || index >= context->signature().outputs.size())
    return nullptr;
  return std::visit([&](auto &runner) { return runner.result(index); }, context->runner);
}

const ingot_tensor *ingot_replica_result(const ingot_context *context, size_t replica,
                                         size_t index) {
  if (!context || index >= context->signature().outputs.size())
    return nullptr;
  return std::visit([&](auto &runner) { return runner.resultOf(replica, index); }, context->runner);
}
