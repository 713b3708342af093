// One function for each of the schema's tables.

#include "lib/driver/artifact/HeaderEncoder.h"

namespace ingot::artifact {
namespace {

/// Builds the header. Named values fix the order in which its parts are built, which a
/// call's arguments would leave to the C++ compiler.
class HeaderEncoder {
  template <typename Table>
  using Offset = flatbuffers::Offset<Table>;

  template <typename Item>
  auto encodeAll(const std::vector<Item> &items) {
    std::vector<decltype(encode(items.front()))> encoded;
    encoded.reserve(items.size());
    for (const Item &item : items)
      encoded.push_back(encode(item));
    return builder.CreateVector(encoded);
  }

  Offset<flatbuffers::String> encode(const std::string &text) { return builder.CreateString(text); }

  Offset<format::Symbol> encode(const Symbol &symbol) {
    return format::CreateSymbol(builder, encode(symbol.name), symbol.min, symbol.max);
  }

  Offset<format::Extent> encode(const Extent &extent) {
    return format::CreateExtent(builder, extent.size, extent.symbol,
                                extent.text.empty() ? 0 : encode(extent.text));
  }

  Offset<format::Tensor> encode(const Tensor &tensor) {
    auto name = encode(tensor.name);
    return format::CreateTensor(builder, name, static_cast<format::ElementType>(tensor.type),
                                encodeAll(tensor.shape), tensor.device);
  }

  Offset<format::Signature> encode(const Signature &signature) {
    auto inputs = encodeAll(signature.inputs);
    auto outputs = encodeAll(signature.outputs);
    return format::CreateSignature(builder, inputs, outputs, encodeAll(signature.symbols),
                                   signature.internalOutputs);
  }

  Offset<format::BatchRole> encode(const BatchRole &role) {
    auto blocks = encode(role.blocks);
    auto offsets = builder.CreateVector(role.offsets);
    return format::CreateBatchRole(builder, static_cast<format::Relation>(role.relation), role.axis,
                                   blocks, offsets, role.offsetAxis, role.weight,
                                   encode(role.reason));
  }

  Offset<format::Batching> encode(const Batching &batching) {
    auto refusal = encode(batching.refusal);
    auto inputs = encodeAll(batching.inputs);
    return format::CreateBatching(builder, refusal, batching.leastShare, inputs,
                                  encodeAll(batching.outputs));
  }

  Offset<format::Message> encode(const Message &message) {
    return format::CreateMessage(builder, encodeAll(message.pieces));
  }

  Offset<format::DeviceKernel> encode(const DeviceKernel &kernel) {
    return format::CreateDeviceKernel(builder, encode(kernel.name), kernel.unit, kernel.threads,
                                      kernel.sharedBytes);
  }

  Offset<format::NpuPort> encode(const NpuPort &port) {
    return format::CreateNpuPort(builder, port.offset, port.size);
  }

  Offset<format::NpuProgram> encode(const NpuProgram &program) {
    auto inputs = encodeAll(program.inputs);
    return format::CreateNpuProgram(builder, inputs, encodeAll(program.outputs),
                                    program.scratchBytes, program.fastScratchBytes,
                                    program.isScratchInSram, program.estimatedCycles);
  }

  Offset<format::Device> encode(const Device &device) {
    auto architecture = encode(device.architecture);
    auto model = encode(device.model);
    auto features = encodeAll(device.features);
    auto kernels = encodeAll(device.kernels);
    return format::CreateDevice(builder, static_cast<format::DeviceKind>(device.kind), architecture,
                                model, features, device.share, kernels,
                                device.programs.empty() ? 0 : encodeAll(device.programs));
  }

  Offset<format::Segment> encode(const SegmentEntry &segment) {
    return format::CreateSegment(builder, segment.kind, segment.device, segment.offset,
                                 segment.size, segment.checksum, segment.unit);
  }

  Offset<format::Property> encode(const Property &property) {
    auto key = encode(property.key);
    return format::CreateProperty(builder, key, encode(property.value));
  }

  auto encode(const Formula &formula) {
    std::vector<format::Term> terms;
    for (auto [kind, value] : formula)
      terms.emplace_back(static_cast<format::TermKind>(kind), value);
    return builder.CreateVectorOfStructs(terms);
  }

  Offset<format::Site> encode(const Site &site) {
    auto kernel = encode(site.kernel);
    auto operands = encode(site.operands);
    auto layers = encodeAll(site.layers);
    auto modulePath = encode(site.modulePath);
    auto source = encode(site.source);
    auto multiplyAdds = encode(site.multiplyAdds);
    auto bytes = encode(site.bytes);
    return format::CreateSite(builder, kernel, operands, layers, modulePath, source, multiplyAdds,
                              bytes, encode(site.weightBytes));
  }

  flatbuffers::FlatBufferBuilder builder;

  Offset<format::Header> encode(const VariantHeader &variant,
                                Offset<flatbuffers::Vector<Offset<format::Header>>> others = 0,
                                Offset<format::WeightsFile> weights = 0) {
    const Manifest &manifest = *variant.manifest;
    auto signature = encode(manifest.signature);
    auto devices = encodeAll(manifest.devices);
    auto table = encodeAll(variant.segments);
    auto messages = encodeAll(manifest.messages);
    auto fingerprint = encode(manifest.fingerprint);
    auto metadata = encodeAll(manifest.metadata);
    auto batching = manifest.batching ? encode(*manifest.batching) : 0;
    auto sites = manifest.sites.empty() ? 0 : encodeAll(manifest.sites);
    return format::CreateHeader(builder, signature, devices, table, messages, fingerprint, metadata,
                                batching, sites, others, weights);
  }

public:
  std::vector<std::byte> run(std::span<const VariantHeader> variants,
                             const WeightsFileEntry &weights) {
    builder.ForceDefaults(true);
    std::vector<VariantHeader> better(variants.begin(), variants.end() - 1);
    auto others = better.empty() ? 0 : encodeAll(better);
    auto file = weights.name.empty() ? 0
                                     : format::CreateWeightsFile(builder, encode(weights.name),
                                                                 weights.size, weights.identity);
    builder.Finish(encode(variants.back(), others, file));
    const auto *first = reinterpret_cast<const std::byte *>(builder.GetBufferPointer());
    return {first, first + builder.GetSize()};
  }
};

} // namespace

std::vector<std::byte> encodeHeader(std::span<const VariantHeader> variants,
                                    const WeightsFileEntry &weights) {
  return HeaderEncoder().run(variants, weights);
}

} // namespace ingot::artifact
