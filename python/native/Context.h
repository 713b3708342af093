// A context of the C API, which runs on Python's arrays and gives arrays that Python owns.

#ifndef INGOT_PYTHON_NATIVE_CONTEXT_H
#define INGOT_PYTHON_NATIVE_CONTEXT_H

#include "python/native/Arrays.h"
#include "python/native/Module.h"

#include <atomic>

namespace ingot::python {

class Context {
public:
  /// The module must outlive this.
  Context(const Module &module, size_t threads, bool graphs);

  /// `inputs` are DLPack's objects or capsules, in the signature's order. Outputs are NumPy's
  /// arrays, but for those that `allocate(type name, shape)` makes on a GPU, if it is not None.
  /// One that is per replica is a list. `stream` is a CUDA stream's address, or 0.
  nb::list run(const nb::list &inputs, nb::handle allocate, uintptr_t stream);
  void reset();

private:
  class Turn;
  Array bind(size_t index, nb::handle object);

  const ingot_module *module;
  std::unique_ptr<ingot_context, decltype(&ingot_context_free)> handle{nullptr, ingot_context_free};
  std::atomic<bool> isBusy = false;
};

} // namespace ingot::python

#endif // INGOT_PYTHON_NATIVE_CONTEXT_H
