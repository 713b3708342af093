// Lays a module out as a list of pieces, then streams them. runtime/Format.h shows the layout.

#include "lib/driver/artifact/ArtifactWriter.h"

#include "lib/driver/artifact/Guarded.h"
#include "lib/support/AtomicFile.h"
#include "runtime/Abi.h"
#include "runtime/Artifact_generated.h"
#include "runtime/Checksum.h"
#include "runtime/Error.h"
#include "runtime/Format.h"
#include "runtime/Memory.h"

#include <algorithm>
#include <array>

namespace ingot::artifact {
namespace {

using format::alignUp;
using runtime::Bytes;
using runtime::concat;
using support::Failure;

/// Bytes at an offset. Lists of them are sorted, and the gaps between them hold zeros.
using Piece = WeightPiece;

template <typename Record>
Bytes bytesOf(const Record &record) {
  return std::as_bytes(std::span(&record, 1));
}

/// Gives `consume` the first `size` bytes that `pieces` describe, in order.
template <typename Consume>
void stream(const std::vector<Piece> &pieces, uint64_t size, Consume consume) {
  static constexpr std::array<std::byte, 16384> kZeros{};
  uint64_t position = 0;
  auto padTo = [&](uint64_t offset) {
    while (position < offset) {
      Bytes zeros = Bytes(kZeros).first(std::min<uint64_t>(kZeros.size(), offset - position));
      consume(zeros);
      position += zeros.size();
    }
  };
  for (const Piece &piece : pieces) {
    padTo(piece.offset);
    consume(piece.bytes);
    position += piece.bytes.size();
  }
  padTo(size);
}

struct Segment {
  format::SegmentKind kind;
  uint32_t device;
  uint32_t unit;
  std::vector<Piece> pieces;
  uint64_t size = 0;
  uint64_t offset = 0;
  uint64_t checksum = 0;
};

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

  Offset<format::Segment> encode(const Segment &segment) {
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

public:
  std::vector<std::byte> run(const Manifest &manifest, const std::vector<Segment> &segments) {
    // With defaults written out, the header's size does not depend on the offsets in it.
    builder.ForceDefaults(true);
    auto signature = encode(manifest.signature);
    auto devices = encodeAll(manifest.devices);
    auto table = encodeAll(segments);
    auto messages = encodeAll(manifest.messages);
    auto fingerprint = encode(manifest.fingerprint);
    auto metadata = encodeAll(manifest.metadata);
    auto batching = manifest.batching ? encode(*manifest.batching) : 0;
    auto sites = manifest.sites.empty() ? 0 : encodeAll(manifest.sites);
    builder.Finish(format::CreateHeader(builder, signature, devices, table, messages, fingerprint,
                                        metadata, batching, sites));
    const auto *first = reinterpret_cast<const std::byte *>(builder.GetBufferPointer());
    return {first, first + builder.GetSize()};
  }
};

/// Every byte of an output file, as pieces that point into the artifact and into this object.
class Layout {
public:
  /// With a `runner`, the file is an executable.
  Failure plan(const Artifact &artifact, Bytes runner = {});
  Failure writeTo(const std::string &path, bool executable) const;
  void writeTo(std::vector<std::byte> &buffer) const;

private:
  void addCode(format::SegmentKind kind, uint32_t device, uint32_t unit, Bytes code);
  Failure addWeights(uint32_t device, const std::vector<Piece> &weights, uint64_t paddedSize);
  Failure addSegments(const Artifact &artifact);

  std::vector<Segment> segments;
  format::Preamble preamble{};
  std::vector<std::byte> header;
  format::Trailer trailer{};
  std::vector<Piece> pieces;
  uint64_t fileSize = 0;
};

void Layout::addCode(format::SegmentKind kind, uint32_t device, uint32_t unit, Bytes code) {
  if (!code.empty())
    segments.push_back({kind, device, unit, {{0, code}}, code.size()});
}

Failure Layout::addWeights(uint32_t device, const std::vector<Piece> &weights,
                           uint64_t paddedSize) {
  // No file is this large, and sums of such sizes cannot overflow.
  constexpr uint64_t kLargestSize = uint64_t{1} << 56;
  Segment &segment = segments.emplace_back(Segment{format::SegmentKind::Weights, device, 0});
  std::copy_if(weights.begin(), weights.end(), std::back_inserter(segment.pieces),
               [](const Piece &piece) { return !piece.bytes.empty(); });
  std::sort(segment.pieces.begin(), segment.pieces.end(),
            [](const Piece &a, const Piece &b) { return a.offset < b.offset; });
  for (const Piece &piece : segment.pieces) {
    if (piece.offset < segment.size || piece.offset > kLargestSize)
      return concat("the weight at offset ", piece.offset, " overlaps another or is out of range");
    segment.size = piece.offset + piece.bytes.size();
  }
  if (paddedSize > kLargestSize)
    return concat("the weights take ", paddedSize, " bytes");
  segment.size = std::max(segment.size, paddedSize);
  return std::nullopt;
}

Failure Layout::addSegments(const Artifact &artifact) {
  using format::SegmentKind;
  const std::vector<Device> &devices = artifact.manifest.devices;
  if (artifact.hostCode.empty())
    return "it has no host code";
  if (artifact.payloads.size() != devices.size() - 1)
    return concat("it has ", artifact.payloads.size(), " payloads for ", devices.size() - 1,
                  " devices beside the host");

  addCode(SegmentKind::HostCode, abi::kHostDevice, 0, artifact.hostCode);
  if (Failure defect = addWeights(abi::kHostDevice, artifact.weights, artifact.weightsSize))
    return defect;
  for (uint32_t device = 1; device < devices.size(); ++device) {
    const DevicePayload &payload = artifact.payloads[device - 1];
    if (Failure defect = findDefect(devices[device], payload.units))
      return defect;
    for (uint32_t unit = 0; unit < payload.units.size(); ++unit) {
      addCode(SegmentKind::Ptx, device, unit, payload.units[unit].ptx);
      addCode(SegmentKind::Cubin, device, unit, payload.units[unit].cubin);
      addCode(SegmentKind::NpuCommands, device, unit, payload.units[unit].commands);
      addCode(SegmentKind::NpuConstants, device, unit, payload.units[unit].constants);
    }
    if (Failure defect = addWeights(device, payload.weights, payload.weightsSize))
      return defect;
  }
  return std::nullopt;
}

Failure Layout::plan(const Artifact &artifact, Bytes runner) {
  Failure defect = findDefect(artifact.manifest);
  if (!defect)
    defect = addSegments(artifact);
  if (defect)
    return "cannot make a module of this model: " + *defect;

  // Offsets count from the module's start, but huge pages need alignment within the file.
  uint64_t start = alignUp(runner.size(), abi::kAlignment);
  uint64_t end = sizeof preamble + HeaderEncoder().run(artifact.manifest, segments).size();
  for (Segment &segment : segments) {
    bool isUsedInPlace =
        segment.kind == format::SegmentKind::Weights && segment.device == abi::kHostDevice;
    // The gap before them may take a whole huge page, which would bloat a small module.
    bool isHuge = isUsedInPlace && segment.size >= 16 * format::kHugePageSize;
    segment.offset = alignUp(start + end, isHuge ? format::kHugePageSize : abi::kAlignment) - start;
    end = segment.offset + segment.size;

    format::Checksum sum;
    stream(segment.pieces, segment.size, [&](Bytes bytes) { sum.add(bytes); });
    segment.checksum = sum.value();
  }

  header = HeaderEncoder().run(artifact.manifest, segments);
  preamble = {format::kMagic, format::kVersion, static_cast<uint32_t>(header.size()), end, 0};
  preamble.headerChecksum = format::headerChecksum(preamble, header);

  pieces = {{0, runner}, {start, bytesOf(preamble)}, {start + sizeof preamble, header}};
  for (const Segment &segment : segments)
    for (const Piece &piece : segment.pieces)
      pieces.push_back({start + segment.offset + piece.offset, piece.bytes});
  fileSize = start + preamble.moduleSize;
  if (!runner.empty()) {
    trailer = {start, preamble.moduleSize, format::kTrailerMagic};
    pieces.push_back({fileSize, bytesOf(trailer)});
    fileSize += sizeof trailer;
  }
  return std::nullopt;
}

Failure Layout::writeTo(const std::string &path, bool executable) const {
  support::AtomicFile file;
  Failure failure = file.open(path, {.executable = executable});

  // The page cache takes the size of its pages from the writes that fill it, and only huge ones can
  // be mapped as huge pages. So the file is written in whole, aligned blocks of that size.
  std::vector<std::byte> block;
  block.reserve(std::min(fileSize, format::kHugePageSize));
  stream(pieces, fileSize, [&](Bytes bytes) {
    while (!bytes.empty() && !failure) {
      Bytes part = bytes.first(std::min(bytes.size(), format::kHugePageSize - block.size()));
      block.insert(block.end(), part.begin(), part.end());
      bytes = bytes.subspan(part.size());
      if (block.size() == format::kHugePageSize || file.tell() + block.size() == fileSize) {
        failure = file.write(block);
        block.clear();
      }
    }
  });
  return failure ? failure : file.commit();
}

void Layout::writeTo(std::vector<std::byte> &buffer) const {
  buffer.clear();
  buffer.reserve(fileSize);
  stream(pieces, fileSize,
         [&](Bytes bytes) { buffer.insert(buffer.end(), bytes.begin(), bytes.end()); });
}

} // namespace

Failure writeModule(const Artifact &artifact, const std::string &path) noexcept {
  return guarded([&] {
    Layout layout;
    Failure failure = layout.plan(artifact);
    return failure ? failure : layout.writeTo(path, /*executable=*/false);
  });
}

Failure writeExecutable(const Artifact &artifact, const std::string &runnerPath,
                        const std::string &path) noexcept {
  return guarded([&]() -> Failure {
    runtime::Mapping runner = runtime::Mapping::ofFile(runnerPath.c_str());
    std::string_view text(reinterpret_cast<const char *>(runner.data()), runner.bytes().size());
    if (!text.starts_with("\177ELF"))
      return concat("the runner '", runnerPath, "' is not an ELF executable");
    Layout layout;
    Failure failure = layout.plan(artifact, runner.bytes());
    return failure ? failure : layout.writeTo(path, /*executable=*/true);
  });
}

Failure writeModuleToMemory(const Artifact &artifact, std::vector<std::byte> &buffer) noexcept {
  return guarded([&] {
    Layout layout;
    Failure failure = layout.plan(artifact);
    if (!failure)
      layout.writeTo(buffer);
    return failure;
  });
}

} // namespace ingot::artifact
