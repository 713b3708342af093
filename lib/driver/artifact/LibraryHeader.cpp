// Fills in the header's templates. Text from the model appears as a string literal, or else as the
// end of an identifier, where it can be neither a keyword nor a macro of the user's.

#include "lib/driver/artifact/LibraryHeader.h"

#include "lib/driver/artifact/CText.h"
#include "lib/support/Printable.h"
#include "runtime/Error.h"

#include <algorithm>
#include <filesystem>
#include <set>

namespace ingot::artifact {
namespace {

using runtime::concat;
using support::Failure;
namespace fs = std::filesystem;

constexpr std::string_view kRuntimeHeader =
#include "lib/driver/artifact/runtime.h.inc"
    ;

constexpr std::string_view kHeader = R"(/* ${mark}
 *
 * The model "${name}", for ${cpus}.
 * ${weights}
 * Link it with: ${link}
 *
${signature} *
 *   ${name}_module *module = NULL;
 *   ${name}_context *context = NULL;
 *   ${name}_error *error = ${name}_load(NULL, &module);
 *   if (!error) error = ${name}_context_create(module, NULL, &context);
${calls} *   if (error) fprintf(stderr, "%s\n", ${name}_error_message(error));
 *   ${name}_error_free(error);
 *   ${name}_context_free(context);
 *   ${name}_module_free(module);
 *
 * Any number of threads may share a module, and a context serves one at a time. Arrays are dense and
 * row-major, and stay bound from run to run. The model's own functions are at the end of this file.
 * Before them is Ingot's C API, of which the library has its own copy. */

#ifndef ${NAME}_INGOT_H
#define ${NAME}_INGOT_H

${api}/* The model ------------------------------------------------------------------------------------*/

#ifdef __cplusplus
extern "C" {
#endif

#define ${NAME}_FINGERPRINT ${fingerprint}

/** Checks this machine, and loads the model. `options` may be NULL. A failure sets `*module` to
 *  NULL. */
${NAME}_API ${NAME}_CHECKED ${name}_error *
${name}_load(const ${name}_load_options *options, ${name}_module **module);
${tensors}
#ifdef __cplusplus
}
#endif

#endif
)";

constexpr std::string_view kTensor = R"(
/* ${Role} ${index}, ${text}: ${declared} */
#define ${NAME}_INDEX_${ID} ${index}
#define ${NAME}_NAME_${ID} ${text}
${count})";

constexpr std::string_view kInput = R"(
static inline ${name}_error *
${name}_set_${id}(${name}_context *context, const ${type} *data${sizes}) {
  const int64_t shape[] = {${shape}};
  const size_t bytes = ${bytes};
  return ${name}_bind_input_at(context, ${index}, ${NAME}_${TYPE}, shape, ${rank}, data, bytes);
}
)";

constexpr std::string_view kOutput = R"(
/** The result of the last run, valid until the next. NULL if that run failed. `count` may be NULL,
 *  and ${name}_result_at gives the shape. */
static inline const ${type} *${name}_get_${id}(const ${name}_context *context, size_t *count) {
  const ${name}_tensor *result = ${name}_result_at(context, ${index});
  if (count)
    *count = result ? result->bytes / sizeof(${type}) : 0;
  return result ? ${NAME}_CAST(const ${type} *, result->data) : ${NAME}_NULL;
}

/** Has runs write it to the caller's array of `count` elements. */
static inline ${name}_error *
${name}_store_${id}(${name}_context *context, ${type} *data, size_t count) {
  return ${name}_bind_output_at(context, ${index}, data, count * sizeof(${type}));
}
)";

/// So that C++ projects with strict warnings can include the header.
constexpr std::string_view kCasts = R"(
#ifdef __cplusplus
#define ${NAME}_CAST(type, value) static_cast<type>(value)
#define ${NAME}_NULL nullptr
#else
#define ${NAME}_CAST(type, value) ((type)(value))
#define ${NAME}_NULL NULL
#endif
)";

/// Gives names that differ even in capitals, and have no two underscores in a row, which C++
/// reserves.
class Identifiers {
public:
  std::string add(std::string_view text) {
    constexpr size_t kLongest = 64;
    std::string base;
    for (char c : toIdentifier(std::string(text.substr(0, kLongest))))
      if (c != '_' || (!base.empty() && base.back() != '_'))
        base += c;
    if (base.ends_with('_'))
      base.pop_back();
    if (base.empty())
      base = "unnamed";
    std::string name = base;
    for (int number = 2; !taken.insert(upper(name)).second; ++number)
      name = concat(base, "_", number);
    return name;
  }

private:
  std::set<std::string> taken;
};

/// For a comment: as it is where that is safe, and otherwise as a literal.
std::string inComment(const std::string &text) {
  bool isPlain = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }) &&
                 text.find_first_of("/\\") == std::string::npos &&
                 text.find("??") == std::string::npos;
  return isPlain ? text : stringLiteral(text);
}

/// What stands between the include guards, with every name under the library's own prefix.
std::string renamedApi(const std::string &name) {
  constexpr std::string_view kLower = "ingot_", kUpper = "INGOT_";
  std::string_view rest = kRuntimeHeader.substr(0, kRuntimeHeader.rfind("/* NOLINTEND"));
  rest.remove_prefix(rest.find("#include"));
  std::string text;
  while (!rest.empty()) {
    bool isName = rest.starts_with(kLower) || rest.starts_with(kUpper);
    text += !isName ? std::string(1, rest.front()) : (rest[0] == 'i' ? name : upper(name)) + '_';
    rest.remove_prefix(isName ? kLower.size() : 1);
  }
  return text;
}

class Generator {
public:
  Generator(const Signature &signature, const std::string &name)
      : signature(signature), fields{{"name", name}, {"NAME", upper(name)}} {
    Identifiers symbolNames;
    for (const Symbol &symbol : signature.symbols)
      sizes.push_back("dim_" + symbolNames.add(symbol.name));
    tensors = fill(kCasts, fields);
    for (size_t index = 0; index < signature.inputs.size(); ++index)
      addInput(index);
    calls += fill(" *   if (!error) error = ${name}_run(context);\n", fields);
    for (size_t index = 0; index < signature.results().size(); ++index)
      addOutput(index);
    for (const Symbol &symbol : signature.symbols)
      summary += concat(" *   size    ", stringLiteral(symbol.name), ": ", symbol.min,
                        symbol.max == Symbol().max ? " or more" : concat(" to ", symbol.max), "\n");
  }

  std::string summary, calls, tensors;

private:
  Fields declare(bool isInput, size_t index, const Tensor &tensor) {
    static constexpr std::array<const char *, kElementTypeCount> kTypes = {
        "BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64"};
    std::string id = tensorNames.add(tensor.name);
    Fields own = fields;
    own.insert({{"Role", isInput ? "Input" : "Output"},
                {"index", concat(index)},
                {"id", id},
                {"ID", upper(id)},
                {"text", stringLiteral(tensor.name)},
                {"type", cType(tensor.type)},
                {"TYPE", kTypes[size_t(tensor.type)]},
                {"declared", toString(tensor.type) + inComment(toString(tensor.shape, signature))},
                {"count", ""}});
    std::vector<int64_t> shape;
    std::ranges::transform(tensor.shape, std::back_inserter(shape), &Extent::size);
    if (std::optional<size_t> bytes = byteSize(tensor.type, shape))
      own["count"] = concat(fill("#define ${NAME}_COUNT_${ID} ", own),
                            *bytes / elementSize(tensor.type), "\n");
    summary += concat(isInput ? " *   input   " : " *   output  ", own["text"], ": ",
                      own["declared"], "\n");
    tensors += fill(kTensor, own);
    return own;
  }

  void addInput(size_t index) {
    const Tensor &tensor = signature.inputs[index];
    Fields own = declare(/*isInput=*/true, index, tensor);
    std::string shape, parameters, arguments, bytes = concat("sizeof(", own["type"], ")");
    std::set<int32_t> seen;
    for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      const Extent &extent = tensor.shape[axis];
      shape +=
          concat(axis ? ", " : "", extent.size < 0 ? sizes[extent.symbol] : concat(extent.size));
      bytes += extent.size >= 0
                   ? concat(" * ", extent.size)
                   : concat(" * ", own["NAME"], "_CAST(size_t, ", sizes[extent.symbol], ")");
      if (extent.size < 0 && seen.insert(extent.symbol).second) {
        parameters += ", int64_t " + sizes[extent.symbol];
        arguments += ", " + sizes[extent.symbol];
      }
    }
    // C has no empty array.
    own.insert({{"shape", shape.empty() ? "0" : shape},
                {"rank", concat(tensor.shape.size())},
                {"sizes", parameters},
                {"bytes", bytes}});
    tensors += fill(kInput, own);
    calls +=
        fill(" *   if (!error) error = ${name}_set_${id}(context, ${id}", own) + arguments + ");\n";
  }

  void addOutput(size_t index) {
    Fields own = declare(/*isInput=*/false, index, signature.outputs[index]);
    tensors += fill(kOutput, own);
    calls += fill(" *   if (!error) use(${name}_get_${id}(context, NULL));\n", own);
  }

  const Signature &signature;
  Fields fields;
  Identifiers tensorNames;
  std::vector<std::string> sizes;
};

std::string describeDevices(const Bundle &bundle) {
  const std::vector<Device> &devices = bundle.variants.front().manifest.devices;
  std::string text = devices.front().architecture + " Linux on ";
  for (const Artifact &variant : bundle.variants)
    text += concat(&variant == &bundle.variants.front() ? "" : " or ",
                   variant.manifest.devices.front().model);
  for (const Device &device : std::span(devices).subspan(1))
    text += ", with " + device.model;
  return text;
}

} // namespace

std::string libraryNameOf(const std::string &path) {
  std::string name = fs::path(path).filename();
  if (size_t version = name.rfind(".so."); version != std::string::npos)
    name.resize(version);
  else
    name = fs::path(name).stem();
  return toIdentifier(name.starts_with("lib") && name.size() > 3 ? name.substr(3) : name);
}

Failure checkLibraryName(const std::string &name) {
  if (!name.empty() && isLetter(name.front()) && toIdentifier(name) == name &&
      upper(name) != "INGOT")
    return std::nullopt;
  return concat("'", support::printable(name), "' cannot start the names of C functions; give ",
                "--name a letter followed by letters, digits or '_', other than ingot");
}

std::string headerPathOf(const std::string &path, const std::string &name) {
  return fs::path(path).replace_filename(name + ".h");
}

std::string generateLibraryHeader(const Bundle &bundle, const std::string &name,
                                  bool isStatic) noexcept {
  const Manifest &manifest = bundle.variants.front().manifest;
  Generator model(manifest.signature, name);
  std::string weights = "Its weights are inside the library.";
  if (!bundle.weightsPath.empty())
    weights = concat("Its weights are in ",
                     stringLiteral(fs::path(bundle.weightsPath).filename().string()),
                     ", which belongs beside the ", isStatic ? "program." : "library.");
  return fill(kHeader, {{"mark", kGeneratedMark},
                        {"name", name},
                        {"NAME", upper(name)},
                        {"cpus", describeDevices(bundle)},
                        {"weights", weights},
                        {"link", isStatic ? "the archive, then -lstdc++ -lm" : "the library alone"},
                        {"signature", model.summary},
                        {"calls", model.calls},
                        {"api", renamedApi(name)},
                        {"fingerprint", stringLiteral(manifest.fingerprint)},
                        {"tensors", model.tensors}});
}

} // namespace ingot::artifact
