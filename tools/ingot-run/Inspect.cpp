// `inspect`: checks all of a module and says what it holds. It runs none of the module's code.

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lib/support/Printable.h"
#include "lib/support/Progress.h"
#include "runtime/Abi.h"
#include "runtime/CpuFeatures.h"
#include "runtime/Error.h"
#include "runtime/Paths.h"
#include "runtime/Reader.h"
#include "runtime/cuda/Api.h"
#include "runtime/cuda/Versions.h"
#include "tools/ingot-run/Json.h"
#include "tools/ingot-run/ModuleCommand.h"

#include <filesystem>

namespace ingot::cli {
namespace {

using namespace artifact;
using runtime::Payload;
using support::printable;

/// The key of the properties that each tell of an op that was left on the CPU.
constexpr std::string_view kFallback = "fallback";
constexpr std::string_view kStructure = "structure";

bool hasMax(const Symbol &symbol) { return symbol.max != Symbol().max; }

/// "cpu", or with several of a kind, "cuda:1".
std::string deviceName(const std::vector<Device> &devices, size_t index) {
  DeviceKind kind = devices[index].kind;
  auto isAlike = [&](const Device &device) { return device.kind == kind; };
  if (std::count_if(devices.begin(), devices.end(), isAlike) == 1)
    return toString(kind);
  return absl::StrCat(toString(kind), ":",
                      std::count_if(devices.begin(), devices.begin() + index, isAlike));
}

/// A device's code, over all of its units.
struct Code {
  explicit Code(const Payload &payload) : hasCubin(!payload.units.empty()) {
    for (const CodeUnit &unit : payload.units) {
      ptx = std::max(ptx, runtime::cuda::ptxVersion(unit.ptx));
      hasCubin &= !unit.cubin.empty();
      bytes += unit.ptx.size() + unit.cubin.size() + unit.commands.size();
      constants += unit.constants.size();
    }
  }

  std::optional<runtime::cuda::Version> ptx;
  bool hasCubin;
  size_t bytes = 0, constants = 0;
};

/// An NPU's programs run one at a time, so they share their working memory.
struct NpuUse {
  NpuUse(const Device &device, const Code &code) : flash(code.bytes + code.constants) {
    for (const NpuProgram &program : device.programs) {
      uint64_t scratchInSram = program.isScratchInSram ? program.scratchBytes : 0;
      sram = std::max(sram, program.fastScratchBytes + scratchInSram);
      dram = std::max(dram, program.scratchBytes - scratchInSram);
      cycles += program.estimatedCycles;
    }
  }

  uint64_t flash, sram = 0, dram = 0, cycles = 0;
};

std::string describeNpu(const Device &device, const NpuUse &use) {
  size_t programs = device.programs.size();
  return absl::StrCat(
      programs, programs == 1 ? " program: " : " programs: ", use.flash, " bytes of flash, ",
      use.sram, " of SRAM", use.dram == 0 ? "" : absl::StrCat(", ", use.dram, " of other RAM"),
      use.cycles == 0 ? "" : absl::StrCat("; ", use.cycles, " cycles by Vela's estimate"));
}

std::string describeCode(const Device &device, const Code &code) {
  using namespace runtime::cuda;
  if (device.kind == DeviceKind::Npu)
    return describeNpu(device, NpuUse(device, code));
  size_t kernels = device.kernels.size();
  std::string text = absl::StrCat(kernels, kernels == 1 ? " kernel" : " kernels");
  if (code.ptx)
    absl::StrAppend(&text, " as PTX ", toString(*code.ptx), " (CUDA ",
                    cudaVersionText(std::max(driverFor(*code.ptx), kOldestDriver)), " or later), ",
                    code.hasCubin ? "and as a cubin" : "with no cubin");
  return text;
}

Json toJson(std::span<const Tensor> tensors, const Manifest &manifest) {
  const Signature &signature = manifest.signature;
  Json list = Json::array();
  for (const Tensor &tensor : tensors) {
    Json shape = Json::array();
    for (const Extent &extent : tensor.shape)
      shape.push_back(extent.size >= 0 ? Json(extent.size) : Json(toString(extent, signature)));
    list.push_back({{"name", tensor.name}, {"dtype", toString(tensor.type)}, {"shape", shape}});
    if (manifest.devices.size() > 1)
      list.back()["device"] = deviceName(manifest.devices, tensor.device);
  }
  return list;
}

Json toJson(std::span<const Tensor> tensors, std::span<const BatchRole> roles) {
  Json byName = Json::object();
  for (size_t index = 0; index < std::min(tensors.size(), roles.size()); ++index) {
    const BatchRole &role = roles[index];
    Json &json = byName[tensors[index].name] = {{"relation", toString(role.relation)}};
    if (role.relation == Relation::Split)
      json["axis"] = role.axis;
    if (role.relation == Relation::Mixed)
      json["reason"] = role.reason;
  }
  return byName;
}

/// Printing recurses, so what is nested deeper than any model's values is left out.
Json parseShallow(const std::string &text) {
  auto isShallow = [](int depth, Json::parse_event_t, Json &) { return depth < 512; };
  Json json = Json::parse(text, isShallow, /*allow_exceptions=*/false);
  return json.is_discarded() ? Json() : json;
}

Json toJson(const Manifest &manifest, std::span<const Payload> payloads = {}) {
  const Signature &signature = manifest.signature;
  Json json = {{"inputs", toJson(signature.inputs, manifest)},
               {"outputs", toJson(signature.results(), manifest)},
               {"symbols", Json::array()},
               {"fingerprint", manifest.fingerprint},
               {"metadata", Json::object()}};
  for (const Symbol &symbol : signature.symbols)
    json["symbols"].push_back({{"name", symbol.name},
                               {"min", symbol.min},
                               {"max", hasMax(symbol) ? Json(symbol.max) : Json()}});
  if (const std::optional<Batching> &batching = manifest.batching) {
    json["batch"] = {{"inputs", toJson(signature.inputs, batching->inputs)},
                     {"outputs", toJson(signature.results(), batching->outputs)}};
    if (!batching->refusal.empty())
      json["no_replicas"] = batching->refusal;
  }
  if (!manifest.devices.empty())
    json["fallbacks"] = Json::array();
  for (const Property &property : manifest.metadata)
    if (property.key.starts_with(kModelKeyPrefix))
      json["metadata"][property.key] = property.value;
    else if (property.key == kFallback)
      json["fallbacks"].push_back(property.value);
    else if (property.key == kStructure)
      json[property.key] = parseShallow(property.value);
    else if (property.key.ends_with("_hash"))
      json[property.key] = property.value;
    else
      json["metadata"][property.key] = property.value;
  for (size_t index = 0; index < manifest.devices.size(); ++index) {
    const Device &device = manifest.devices[index];
    std::string name = deviceName(manifest.devices, index);
    json["placement"][name] = device.share;
    json["devices"].push_back({{"name", name},
                               {"architecture", device.architecture},
                               {"model", device.model},
                               {"features", device.features}});
    if (index == abi::kHostDevice || payloads.empty())
      continue;
    Code code(payloads[index - 1]);
    if (NpuUse use(device, code); device.kind == DeviceKind::Npu)
      json["devices"].back().update({{"programs", device.programs.size()},
                                     {"flash_bytes", use.flash},
                                     {"sram_bytes", use.sram},
                                     {"other_ram_bytes", use.dram},
                                     {"estimated_cycles", use.cycles}});
    else
      json["devices"].back().update({{"kernels", device.kernels.size()},
                                     {"ptx_version", code.ptx ? Json(toString(*code.ptx)) : Json()},
                                     {"cubin", code.hasCubin}});
  }
  return json;
}

using Rows = std::vector<std::pair<std::string, std::string>>;

/// A heading over two aligned columns, or nothing if there are no rows.
std::string section(const char *heading, const Rows &rows) {
  constexpr size_t kWidestAligned = 40;
  size_t width = 0;
  for (const auto &[name, value] : rows)
    width = std::max(width, std::min(printable(name).size(), kWidestAligned));
  std::string text = rows.empty() ? "" : absl::StrCat(heading, ":\n");
  for (const auto &[name, value] : rows)
    absl::StrAppendFormat(&text, "  %-*s  %s\n", width, printable(name), printable(value));
  return text;
}

Rows toRows(std::span<const Tensor> tensors, const Signature &signature) {
  Rows rows;
  for (const Tensor &tensor : tensors)
    rows.emplace_back(tensor.name, toString(tensor.type) + toString(tensor.shape, signature));
  return rows;
}

std::string describeBatching(const Batching &batching, const Signature &signature) {
  if (!batching.refusal.empty())
    return absl::StrCat("no replicas: ", printable(batching.refusal), "\n");
  Rows rows;
  auto add = [&](std::span<const Tensor> tensors, std::span<const BatchRole> roles) {
    for (size_t index = 0; index < tensors.size(); ++index) {
      const BatchRole &role = roles[index];
      std::string text = toString(role.relation);
      if (role.relation == Relation::Split)
        absl::StrAppend(&text, " along axis ", role.axis);
      if (role.relation == Relation::Mixed)
        absl::StrAppend(&text, ": ", role.reason);
      rows.emplace_back(tensors[index].name, text);
    }
  };
  add(signature.inputs, batching.inputs);
  add(signature.results(), batching.outputs);
  return section("across replicas", rows);
}

/// A model's metadata may list a thousand classes.
std::string shorten(const std::string &text) {
  size_t end = 200;
  if (text.size() <= end)
    return text;
  while (end > 0 && (text[end] & 0xc0) == 0x80)
    --end;
  return absl::StrCat(text.substr(0, end), "... (", text.size(), " bytes; --json has all)");
}

std::string toTable(const Manifest &manifest, std::span<const Payload> payloads = {}) {
  Rows devices, metadata;
  std::string fallbacks;
  for (size_t index = 0; index < manifest.devices.size(); ++index) {
    const Device &device = manifest.devices[index];
    std::string model = device.model.empty() || device.model == device.architecture
                            ? device.architecture
                            : absl::StrCat(device.model, " (", device.architecture, ")");
    devices.emplace_back(
        deviceName(manifest.devices, index),
        absl::StrFormat("%s, %.0f%% of the multiply-adds", model, 100 * device.share));
    if (index != abi::kHostDevice && !payloads.empty())
      devices.emplace_back("", describeCode(device, Code(payloads[index - 1])));
    if (!device.features.empty())
      devices.emplace_back("", "needs " + absl::StrJoin(device.features, " "));
  }
  for (const Property &property : manifest.metadata)
    if (property.key == kFallback)
      absl::StrAppend(&fallbacks, fallbacks.empty() ? "fallbacks:\n  " : "  ",
                      printable(property.value), "\n");
    else if (property.key != kStructure)
      metadata.emplace_back(property.key, shorten(property.value));
  return absl::StrCat(
      describe(manifest.signature), "fingerprint: ", printable(manifest.fingerprint), "\n",
      section("devices", devices), fallbacks,
      manifest.batching ? describeBatching(*manifest.batching, manifest.signature) : "",
      section("metadata", metadata));
}

/// All but the list of `variants` is about the first.
std::string describeModule(std::span<const runtime::Contents> variants,
                           const std::string &weightsName, Format format) {
  const runtime::Contents &contents = variants.front();
  size_t code = contents.hostCode.size(), weights = contents.weights.size();
  for (const Payload &payload : contents.payloads) {
    Code units(payload);
    code += units.bytes;
    weights += payload.weights.size() + units.constants;
  }
  Rows cpus;
  Json cpuList = Json::array();
  bool hasChosen = false;
  for (const runtime::Contents &variant : variants) {
    const Device &host = variant.manifest.devices.front();
    bool isChosen = !hasChosen && runtime::findObstacle(host, runtime::detectCpu()).empty();
    hasChosen |= isChosen;
    cpus.emplace_back(host.model, absl::StrCat(isChosen ? "chosen here; " : "", "needs ",
                                               host.features.empty() ? "nothing" : "",
                                               absl::StrJoin(host.features, " ")));
    cpuList.push_back({{"model", host.model}, {"features", host.features}, {"chosen", isChosen}});
  }
  if (format == Format::Text)
    return toTable(contents.manifest, contents.payloads) +
           section("CPU variants", cpus.size() > 1 ? cpus : Rows()) +
           (weightsName.empty() ? "" : "weights file: " + printable(weightsName) + "\n") +
           section("bytes", {{"code", absl::StrCat(code)},
                             {"weights", absl::StrCat(weights)},
                             {"module", absl::StrCat(contents.module.size())}});
  Json json = toJson(contents.manifest, contents.payloads);
  json["bytes"] = {{"code", code}, {"weights", weights}, {"module", contents.module.size()}};
  json["variants"] = cpuList;
  if (!weightsName.empty())
    json["weights_file"] = weightsName;
  return toText(json);
}

absl::Status inspect(const std::string &path, Format format) {
  try {
    support::Progress progress;
    progress.stage("checking the weights");
    runtime::Mapping file = runtime::Mapping::ofFile(path.c_str());
    runtime::ArtifactReader reader(file.bytes());
    runtime::Mapping weights;
    if (!reader.weightsName().empty())
      weights = reader.mapWeights(runtime::folderOf(path.c_str()) + reader.weightsName());
    std::vector<runtime::Contents> variants(reader.variantCount());
    for (size_t variant = 0; variant < variants.size(); ++variant)
      variants[variant] = reader.read(variant, runtime::Verify::Everything);
    progress.finish();
    absl::PrintF("%s", describeModule(variants, reader.weightsName(), format));
    return absl::OkStatus();
  } catch (const runtime::Error &error) {
    return failure(error.what());
  }
}

} // namespace

bool isArtifact(const std::string &path) {
  // Opening a pipe would disturb whoever is meant to read it.
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored))
    return false;
  try {
    return runtime::looksLikeArtifact(runtime::Mapping::ofFile(path.c_str()).bytes());
  } catch (const runtime::Error &) {
    return false;
  }
}

std::string describe(const Signature &signature) {
  Rows symbols;
  for (const Symbol &symbol : signature.symbols)
    symbols.emplace_back(symbol.name, hasMax(symbol) ? absl::StrCat(symbol.min, "..", symbol.max)
                                                     : absl::StrCat(symbol.min, " or more"));
  return absl::StrCat(section("inputs", toRows(signature.inputs, signature)),
                      section("outputs", toRows(signature.results(), signature)),
                      section("symbols", symbols));
}

std::string describe(const Manifest &manifest, Format format) {
  return format == Format::Json ? toText(toJson(manifest)) : toTable(manifest);
}

int inspectCommand(const Invocation &invocation) {
  ModuleCommand command(invocation, "Checks a compiled model for damage, and shows what it holds.");
  bool json = false;
  command.line.flag("--json", "Print JSON", json);
  command.example("--json");
  return command.execute([&] { return inspect(command.path, json ? Format::Json : Format::Text); });
}

} // namespace ingot::cli
