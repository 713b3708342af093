// Loads a module, and describes it in Python's terms.

#include "python/native/Module.h"

#include <cstring>

namespace ingot::python {

void raise(ingot_code code, const std::string &message) {
  nb::object type = nb::module_::import_("ingot._errors").attr("for_code")(code);
  PyErr_SetObject(type.ptr(), toText(message.c_str()).ptr());
  throw nb::python_error();
}

void check(ingot_error *error) {
  std::unique_ptr<ingot_error, decltype(&ingot_error_free)> owner(error, ingot_error_free);
  if (error)
    raise(ingot_error_code(error), ingot_error_message(error));
}

nb::str toText(const char *bytes) {
  PyObject *text = PyUnicode_DecodeUTF8(bytes, Py_ssize_t(std::strlen(bytes)), "backslashreplace");
  if (!text)
    throw nb::python_error();
  return nb::steal<nb::str>(text);
}

Module::Module(const nb::bytes &path, bool verify, bool simulate, bool perReplica,
               const std::optional<std::string> &devices,
               const std::optional<std::string> &cudaLibrary) {
  ingot_load_options options{.size = sizeof options,
                             .devices = devices ? devices->c_str() : nullptr,
                             .cuda_library = cudaLibrary ? cudaLibrary->c_str() : nullptr};
  if (verify)
    options.flags |= INGOT_LOAD_VERIFY_WEIGHTS;
  if (simulate)
    options.flags |= INGOT_LOAD_SIMULATE;
  if (perReplica)
    options.flags |= INGOT_LOAD_PER_REPLICA;
  const char *file = path.c_str();
  ingot_module *loaded = nullptr;
  check(withoutGil([&] { return ingot_module_load_file(file, &options, &loaded); }));
  handle.reset(loaded);
}

static nb::list describe(const ingot_module *module, decltype(ingot_module_input) tensorAt) {
  nb::list tensors;
  for (size_t index = 0; const ingot_tensor_info *tensor = tensorAt(module, index); ++index) {
    nb::list shape;
    for (size_t axis = 0; axis < tensor->rank; ++axis)
      if (tensor->shape[axis] == INGOT_DYNAMIC)
        shape.append(toText(tensor->extents[axis]));
      else
        shape.append(tensor->shape[axis]);
    tensors.append(
        nb::make_tuple(toText(tensor->name), ingot_type_name(tensor->type), nb::tuple(shape)));
  }
  return tensors;
}

nb::list Module::inputs() const { return describe(get(), ingot_module_input); }
nb::list Module::outputs() const { return describe(get(), ingot_module_output); }

nb::list Module::devices() const {
  nb::list devices;
  for (size_t index = 0; const auto *device = ingot_module_device(get(), index); ++index)
    devices.append(nb::make_tuple(device->name, device->simulated != 0));
  return devices;
}

nb::list Module::metadata() const {
  nb::list pairs;
  for (size_t index = 0; const char *key = ingot_module_metadata_key(get(), index); ++index)
    pairs.append(nb::make_tuple(toText(key), toText(ingot_module_metadata_value(get(), index))));
  return pairs;
}

nb::object Module::structure() const {
  const char *json = ingot_module_structure(get());
  return json ? nb::object(toText(json)) : nb::none();
}

} // namespace ingot::python
