// A context's inputs and outputs as its caller sees them.

#ifndef INGOT_RUNTIME_BINDINGS_H
#define INGOT_RUNTIME_BINDINGS_H

#include "runtime/Devices.h"

namespace ingot::runtime {

/// The methods throw `Error`.
class Bindings {
public:
  struct Allocator {
    ingot_allocator allocate = nullptr;
    void *user = nullptr;
  };

  Bindings(const artifact::Signature &signature, const Devices &devices);

  void bindInput(size_t index, ingot_type type, const int64_t *shape, size_t rank, Bytes data,
                 Space space);
  void bindOutput(size_t index, std::span<std::byte> data, Space space);
  void setAllocator(Allocator given) { allocator = given; }

  /// Forgets the results, checks the inputs against each other, and gives the symbols their values.
  void beginRun();
  /// Whether any memory that is bound lies on an accelerator.
  bool liesOnDevice() const;
  const Region &input(size_t index) const { return inputs[index].binding; }
  std::span<const int64_t> inputShape(size_t index) const { return inputs[index].shape; }
  std::span<const int64_t> symbols() const { return symbolValues; }
  /// Fixes an output's shape, and gives the memory in which the caller will look for it.
  Region produce(size_t index, const int64_t *shape);
  std::span<const int64_t> outputShape(size_t index) const { return outputs[index].shape; }
  void checkAllProduced() const;
  void publishResults() { succeeded = true; }

  /// Null unless the last run succeeded, and produced it.
  const ingot_tensor *result(size_t index) const;

private:
  struct Input {
    bool bound = false;
    std::vector<int64_t> shape;
    Region binding;
  };

  struct Output {
    Region binding;   ///< Has no address if the context provides the storage.
    Region allocated; ///< What the allocator gave in this run.
    Buffer storage;
    std::vector<int64_t> shape;
    bool produced = false;
    ingot_tensor result{};
  };

  Region locate(Bytes data, Space space, const Region &previous, const char *role,
                const std::string &name) const;
  Region allocate(size_t index, const ingot_tensor &tensor);
  void checkAllBound() const;
  void bindSymbols();
  void checkNoOverlap(size_t index, Bytes memory) const;

  const artifact::Signature &signature;
  const Devices &devices;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<int64_t> symbolValues;
  Allocator allocator;
  bool succeeded = false;
};

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_BINDINGS_H
