// A loaded module, and the C API's errors as Python's exceptions.

#ifndef INGOT_PYTHON_NATIVE_MODULE_H
#define INGOT_PYTHON_NATIVE_MODULE_H

#include "ingot/runtime.h"

#include <nanobind/nanobind.h>

#include <memory>
#include <optional>
#include <string>
#include <unistd.h>

namespace ingot::python {

namespace nb = nanobind;

/// Raises the exception of `ingot._errors` that stands for the code.
[[noreturn]] void raise(ingot_code code, const std::string &message);
/// Frees an error and raises it. Null is success.
void check(ingot_error *error);

/// Calls a function of the C API while other threads run Python.
template <typename Call>
ingot_error *withoutGil(Call call) {
  PyThreadState *thread = PyEval_SaveThread();
  ingot_error *error = call();
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    // At exit, Python before 3.14 ends a daemon thread here by unwinding it, which would abort.
    while (true)
      pause();
  }
  return error;
}

/// Names come from a model's file, and need not be UTF-8.
nb::str toText(const char *bytes);

class Module {
public:
  Module(const nb::bytes &path, bool verify, bool simulate, bool perReplica,
         const std::optional<std::string> &devices, const std::optional<std::string> &cudaLibrary);

  const ingot_module *get() const { return handle.get(); }

  /// Each tensor as its name, its type's name, and its extents, which are numbers or text.
  nb::list inputs() const;
  nb::list outputs() const;
  /// Each device's name, and whether it is simulated.
  nb::list devices() const;
  size_t replicas() const { return ingot_module_replica_count(get()); }
  /// Pairs of a key and a value.
  nb::list metadata() const;
  nb::str fingerprint() const { return toText(ingot_module_fingerprint(get())); }
  nb::object structure() const;

private:
  std::unique_ptr<ingot_module, decltype(&ingot_module_free)> handle{nullptr, ingot_module_free};
};

} // namespace ingot::python

#endif // INGOT_PYTHON_NATIVE_MODULE_H
