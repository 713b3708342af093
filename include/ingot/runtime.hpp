// Ingot's runtime for C++17 and later: owners for the objects of ingot/runtime.h, and exceptions
// for its errors. That header says what each function does.
//
//   ingot::Module module("resnet.ingot");
//   ingot::Context context(module);
//   context.bindInput("image", pixels, {1, 3, 224, 224}); // A std::vector<float>.
//   context.run();
//   for (float score : context.result<float>("logits"))
//     std::printf("%g\n", score);

#ifndef INGOT_RUNTIME_HPP
#define INGOT_RUNTIME_HPP

#include "runtime.h"

#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ingot {

class Error : public std::runtime_error {
public:
  Error(ingot_code code, const std::string &message) : std::runtime_error(message), cause(code) {}
  ingot_code code() const noexcept { return cause; }

private:
  ingot_code cause;
};

/// Frees what a function of the C API returned, and throws it if it is an error.
inline void check(ingot_error *error) {
  std::unique_ptr<ingot_error, void (*)(ingot_error *)> owned(error, ingot_error_free);
  if (error)
    throw Error(ingot_error_code(error), ingot_error_message(error));
}

/// C++ has no portable f16 or bf16. Bind those with an explicit type.
template <typename Element>
constexpr ingot_type typeOf() {
  static_assert(std::is_arithmetic_v<Element> && sizeof(Element) <= 8, "no tensor has this type");
  if constexpr (std::is_same_v<Element, bool>)
    return INGOT_BOOL;
  if constexpr (std::is_floating_point_v<Element>)
    return sizeof(Element) == 4 ? INGOT_F32 : INGOT_F64;
  int doublings = (sizeof(Element) > 1) + (sizeof(Element) > 2) + (sizeof(Element) > 4);
  return (std::is_signed_v<Element> ? INGOT_I8 : INGOT_U8) + doublings;
}

/// Any number of threads may share one.
class Module {
public:
  /// The options' size is set here.
  explicit Module(const std::string &path, ingot_load_options options = {}) {
    options.size = sizeof options;
    ingot_module *loaded = nullptr;
    check(ingot_module_load_file(path.c_str(), &options, &loaded));
    handle.reset(loaded);
  }

  static Module fromMemory(const void *data, size_t bytes, ingot_load_options options = {}) {
    options.size = sizeof options;
    ingot_module *loaded = nullptr;
    check(ingot_module_load_memory(data, bytes, &options, &loaded));
    Module module;
    module.handle.reset(loaded);
    return module;
  }

  // What these give lives as long as the module.
  std::vector<ingot_tensor_info> inputs() const { return list(ingot_module_input); }
  std::vector<ingot_tensor_info> outputs() const { return list(ingot_module_output); }
  std::optional<std::string_view> metadata(const std::string &key) const {
    const char *value = ingot_module_metadata(get(), key.c_str());
    return value ? std::optional<std::string_view>(value) : std::nullopt;
  }

  /// For the rest of the C API.
  const ingot_module *get() const noexcept { return handle.get(); }

private:
  Module() = default;
  std::vector<ingot_tensor_info> list(decltype(ingot_module_input) at) const {
    std::vector<ingot_tensor_info> tensors;
    while (const ingot_tensor_info *tensor = at(get(), tensors.size()))
      tensors.push_back(*tensor);
    return tensors;
  }

  std::unique_ptr<ingot_module, void (*)(ingot_module *)> handle{nullptr, ingot_module_free};
};

/// An output of a context's last run, valid until its next.
template <typename Element>
class Result {
public:
  explicit Result(const ingot_tensor &result) : tensor(result) {}

  std::vector<int64_t> shape() const { return {tensor.shape, tensor.shape + tensor.rank}; }
  const Element *data() const { return static_cast<const Element *>(tensor.data); }
  size_t size() const { return tensor.bytes / sizeof(Element); }
  const Element *begin() const { return data(); }
  const Element *end() const { return data() + size(); }
  const Element &operator[](size_t index) const { return data()[index]; }

private:
  ingot_tensor tensor;
};

/// Serves one thread at a time, and keeps its module's code and weights alive.
class Context {
public:
  /// Zero threads means one for each usable core. `flags` are any of INGOT_CONTEXT_*.
  explicit Context(const Module &module, size_t threads = 0, uint64_t flags = 0) {
    ingot_context_options options{};
    options.size = sizeof options;
    options.threads = threads;
    options.flags = flags;
    ingot_context *created = nullptr;
    check(ingot_context_create(module.get(), &options, &created));
    handle.reset(created);
  }

  /// `values` is contiguous, as a vector, an array or a span is. Every later run reads it, so a
  /// temporary is refused.
  template <typename Range>
  void bindInput(const std::string &name, const Range &values, const std::vector<int64_t> &shape) {
    using Element = std::remove_cv_t<std::remove_pointer_t<decltype(std::data(values))>>;
    bindInput(name, typeOf<Element>(), shape, std::data(values),
              std::size(values) * sizeof(Element));
  }
  template <typename Range>
  void bindInput(const std::string &, const Range &&, const std::vector<int64_t> &) = delete;
  void bindInput(const std::string &name, ingot_type type, const std::vector<int64_t> &shape,
                 const void *data, size_t bytes) {
    check(ingot_bind_input(get(), name.c_str(), type, shape.data(), shape.size(), data, bytes));
  }

  /// The bytes are of the output's own type, whatever `values` holds.
  template <typename Range>
  void bindOutput(const std::string &name, Range &values) {
    check(ingot_bind_output(get(), name.c_str(), std::data(values),
                            std::size(values) * sizeof *std::data(values)));
  }

  void run() { check(ingot_run(get())); }
  /// Forgets the model's state, such as its key/value cache.
  void reset() noexcept { ingot_context_reset(get()); }

  template <typename Element>
  Result<Element> result(const std::string &name) const {
    const ingot_tensor *tensor = ingot_result(get(), name.c_str());
    if (!tensor)
      throw Error(INGOT_INVALID_ARGUMENT, "no run has given an output named '" + name + "'");
    if (tensor->type != typeOf<Element>())
      throw Error(INGOT_INVALID_ARGUMENT, "output '" + name + "' has type " +
                                              ingot_type_name(tensor->type) + ", not " +
                                              ingot_type_name(typeOf<Element>()));
    return Result<Element>(*tensor);
  }

  /// For the rest of the C API.
  ingot_context *get() const noexcept { return handle.get(); }

private:
  std::unique_ptr<ingot_context, void (*)(ingot_context *)> handle{nullptr, ingot_context_free};
};

} // namespace ingot

#endif // INGOT_RUNTIME_HPP
