// One stream of calls to a module: its bindings, its memory, its threads, and the services that
// the module's code calls back into.

#ifndef INGOT_RUNTIME_CONTEXT_H
#define INGOT_RUNTIME_CONTEXT_H

#include "ingot/runtime.h"
#include "runtime/Module.h"
#include "runtime/ThreadPool.h"

#include <exception>

namespace ingot::runtime {

/// The methods throw `Error`, and leave the context usable when they do.
class Context {
public:
  /// Zero threads means one for each usable core.
  Context(std::shared_ptr<const Module> module, int threads);

  const artifact::Signature &signature() const { return module->signature(); }
  int threads() const { return pool.size(); }

  void bindInput(size_t index, ingot_type type, const int64_t *shape, size_t rank, Bytes data);
  void bindOutput(size_t index, std::span<std::byte> data);
  void run();
  /// Forgets the model's state, and keeps its memory.
  void reset();
  /// Null unless the last run succeeded.
  const ingot_tensor *result(size_t index) const;

private:
  struct Input {
    bool bound = false;
    std::vector<int64_t> shape;
    Bytes data;
  };

  struct Output {
    std::span<std::byte> binding; ///< Has no address if the context provides the storage.
    Buffer storage;
    std::vector<int64_t> shape;
    bool produced = false;
    ingot_tensor result{};
  };

  Context(std::shared_ptr<const Module> loaded, int threads, int cores);

  void checkAllBound() const;
  void bindSymbols();
  void checkNoOverlap(size_t index, Bytes memory) const;
  std::string formatMessage(int64_t index, std::span<const int64_t> values) const;

  // The entries of `abi::Services`.
  void arena(int64_t device, int64_t slot, int64_t bytes, void **address);
  void weights(int64_t device, const void **address);
  void output(int64_t index, const int64_t *shape, void **address);
  void launch(const abi::Launch *launch);
  void transfer(int64_t toDevice, void *to, int64_t fromDevice, const void *from, int64_t bytes);
  void wait(int64_t device);
  void fail(int64_t message, const int64_t *values, int64_t valueCount);
  void variable(int64_t device, int64_t slot, int64_t bytes, void **address);

  /// Makes a method into a service. Compiled code cannot be unwound, so an exception waits in
  /// `failure` until the code has returned.
  template <auto Method, typename... Parameters>
  static abi::Status service(abi::Context *context, Parameters... parameters) noexcept;

  std::shared_ptr<const Module> module;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<const void *> inputAddresses;
  std::vector<int64_t> symbols;
  std::vector<Buffer> arenas;
  std::vector<Variable> variables;
  std::exception_ptr failure;
  bool succeeded = false;
  ThreadPool pool;
};

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_CONTEXT_H
