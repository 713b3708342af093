// The extension `ingot._native`. Its types are declared in python/ingot/_native.pyi.

#include "python/native/Context.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

using namespace ingot::python;
using namespace nb::literals;

// NOLINTNEXTLINE: the names and the signature are the macro's.
NB_MODULE(_native, extension) {
  // Daemon threads and forked children rightly leave objects behind.
  nb::set_leak_warnings(false);
  extension.def("version", ingot_version);
  extension.def("as_bfloat16", asBfloat16);
  extension.def("checksum", checksum);

  using Text = const std::optional<std::string> &;
  nb::class_<Module>(extension, "Module")
      .def(nb::init<const nb::bytes &, bool, bool, bool, Text, Text>(), "path"_a, "verify"_a,
           "simulate"_a, "per_replica"_a, "devices"_a.none(), "cuda_library"_a.none())
      .def("inputs", &Module::inputs)
      .def("outputs", &Module::outputs)
      .def("devices", &Module::devices)
      .def("replicas", &Module::replicas)
      .def("metadata", &Module::metadata)
      .def("fingerprint", &Module::fingerprint)
      .def("structure", &Module::structure);

  nb::class_<Context>(extension, "Context")
      .def(nb::init<const Module &, size_t, bool>(), nb::keep_alive<1, 2>())
      .def("run", &Context::run, "inputs"_a, "allocate"_a.none(), "stream"_a)
      .def("reset", &Context::reset);
}
