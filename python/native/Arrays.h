// Converts between DLPack's arrays and the tensors of the C API.

#ifndef INGOT_PYTHON_NATIVE_ARRAYS_H
#define INGOT_PYTHON_NATIVE_ARRAYS_H

#include "ingot/runtime.h"

#include <nanobind/ndarray.h>

#include <cstdlib>
#include <memory>
#include <optional>

namespace ingot::python {

namespace nb = nanobind;

/// An array of any framework, type and device, which is only read.
using Array = nb::ndarray<nb::ro>;

std::optional<ingot_type> typeOf(const Array &array);
bool isDense(const Array &array);

/// NumPy has no bfloat16, so such an array arrives as its bits.
Array asBfloat16(const nb::ndarray<const uint16_t> &bits);

/// A hash of the host memory that an array spans, which tells whether any of it has changed.
uint64_t checksum(const nb::ndarray<nb::ro, nb::device::cpu> &array);

struct Free {
  void operator()(void *address) const { std::free(address); }
};
using HostMemory = std::unique_ptr<void, Free>;

/// Needs no GIL. Null if there is not enough memory.
HostMemory allocateHost(size_t bytes);
/// A NumPy array that owns `memory`, in which the tensor lies. A bfloat16 comes as its bits.
nb::object toNumpy(const ingot_tensor &tensor, HostMemory memory);

} // namespace ingot::python

#endif // INGOT_PYTHON_NATIVE_ARRAYS_H
