// Lays a module out as a list of pieces, then streams them. runtime/Format.h shows the layout.

#include "lib/driver/artifact/ArtifactWriter.h"

#include "lib/driver/artifact/Guarded.h"
#include "lib/driver/artifact/HeaderEncoder.h"
#include "runtime/Abi.h"
#include "runtime/Checksum.h"
#include "runtime/Error.h"
#include "runtime/Format.h"
#include "runtime/Memory.h"

#include <algorithm>
#include <array>
#include <filesystem>

namespace ingot::artifact {
namespace {

using format::alignUp;
using format::SegmentKind;
using runtime::Bytes;
using runtime::concat;
using support::Failure;

template <typename Record>
Bytes bytesOf(const Record &record) {
  return std::as_bytes(std::span(&record, 1));
}

/// The bytes of a segment or of a file, which lie elsewhere.
struct Image {
  /// Gives `consume` all of them, in order.
  template <typename Consume>
  void stream(Consume consume) const {
    static constexpr std::array<std::byte, 16384> kZeros{};
    uint64_t position = 0;
    auto padTo = [&](uint64_t offset) {
      while (position < offset) {
        Bytes zeros = Bytes(kZeros).first(std::min<uint64_t>(kZeros.size(), offset - position));
        consume(zeros);
        position += zeros.size();
      }
    };
    for (const WeightPiece &piece : pieces) {
      padTo(piece.offset);
      consume(piece.bytes);
      position += piece.bytes.size();
    }
    padTo(size);
  }

  void append(const Image &other, uint64_t offset) {
    for (const WeightPiece &piece : other.pieces)
      pieces.push_back({offset + piece.offset, piece.bytes});
    size = offset + other.size;
  }

  static Image of(Bytes bytes) { return {{{0, bytes}}, bytes.size()}; }
  bool operator==(const Image &other) const;
  Failure writeTo(support::AtomicFile &file, const std::string &path, bool executable) const;
  void writeTo(std::vector<std::byte> &buffer) const;

  /// Sorted. The gaps between them hold zeros.
  std::vector<WeightPiece> pieces;
  uint64_t size = 0;
};

bool Image::operator==(const Image &other) const {
  return size == other.size &&
         std::ranges::equal(pieces, other.pieces, [](const WeightPiece &a, const WeightPiece &b) {
           return a.offset == b.offset && std::ranges::equal(a.bytes, b.bytes);
         });
}

Failure Image::writeTo(support::AtomicFile &file, const std::string &path, bool executable) const {
  Failure failure = file.open(path, {.executable = executable});

  // The page cache takes the size of its pages from the writes that fill it, and only huge ones can
  // be mapped as huge pages. So the file is written in whole, aligned blocks of that size.
  std::vector<std::byte> block;
  block.reserve(std::min(size, format::kHugePageSize));
  stream([&](Bytes bytes) {
    while (!bytes.empty() && !failure) {
      Bytes part = bytes.first(std::min(bytes.size(), format::kHugePageSize - block.size()));
      block.insert(block.end(), part.begin(), part.end());
      bytes = bytes.subspan(part.size());
      if (block.size() == format::kHugePageSize || file.tell() + block.size() == size) {
        failure = file.write(block);
        block.clear();
      }
    }
  });
  return failure;
}

void Image::writeTo(std::vector<std::byte> &buffer) const {
  buffer.clear();
  buffer.reserve(size);
  stream([&](Bytes bytes) { buffer.insert(buffer.end(), bytes.begin(), bytes.end()); });
}

/// Every byte of the output, as pieces that point into the artifacts and into this object.
class Layout {
public:
  Layout(const Bundle &bundle, bool hasHostCode) : bundle(bundle), hasHostCode(hasHostCode) {}

  /// With a `runner`, `main` is an executable.
  Failure plan(Bytes runner = {});
  /// Adds nothing if the weights are in `main`.
  Failure addWeightsFile(support::OutputFiles &files) const {
    return bundle.weightsPath.empty() ? std::nullopt
                                      : external.writeTo(files.add(), bundle.weightsPath, false);
  }

  Image main;

private:
  struct Segment {
    size_t variant, index;
    Image contents;
  };

  SegmentEntry &entryOf(const Segment &segment) {
    return headers[segment.variant].segments[segment.index];
  }
  void add(SegmentKind kind, uint32_t device, uint32_t unit, Image contents);
  void addCode(SegmentKind kind, uint32_t device, uint32_t unit, Bytes code);
  Failure addWeights(uint32_t device, const std::vector<WeightPiece> &weights, uint64_t paddedSize);
  Failure addSegments(const Artifact &artifact);
  void placeSegments(uint64_t start, Image &body);

  const Bundle &bundle;
  bool hasHostCode;
  std::vector<VariantHeader> headers;
  std::vector<Segment> segments;
  Image external;
  format::Preamble preamble{};
  format::WeightsPreamble weightsPreamble{format::kWeightsMagic, 0};
  std::vector<std::byte> header;
  format::Trailer trailer{};
};

void Layout::add(SegmentKind kind, uint32_t device, uint32_t unit, Image contents) {
  if (!bundle.weightsPath.empty() && kind == SegmentKind::Weights)
    kind = SegmentKind::ExternalWeights;
  if (!bundle.weightsPath.empty() && kind == SegmentKind::NpuConstants)
    kind = SegmentKind::ExternalNpuConstants;
  format::Checksum sum;
  contents.stream([&](Bytes bytes) { sum.add(bytes); });
  std::vector<SegmentEntry> &table = headers.back().segments;
  table.push_back({kind, device, unit, 0, contents.size, sum.value()});
  segments.push_back({headers.size() - 1, table.size() - 1, std::move(contents)});
}

void Layout::addCode(SegmentKind kind, uint32_t device, uint32_t unit, Bytes code) {
  if (!code.empty())
    add(kind, device, unit, Image::of(code));
}

Failure Layout::addWeights(uint32_t device, const std::vector<WeightPiece> &weights,
                           uint64_t paddedSize) {
  // No file is this large, and sums of such sizes cannot overflow.
  constexpr uint64_t kLargestSize = uint64_t{1} << 56;
  Image image;
  std::ranges::copy_if(weights, std::back_inserter(image.pieces),
                       [](const WeightPiece &piece) { return !piece.bytes.empty(); });
  std::ranges::sort(image.pieces, {}, &WeightPiece::offset);
  for (const WeightPiece &piece : image.pieces) {
    if (piece.offset < image.size || piece.offset > kLargestSize)
      return concat("the weight at offset ", piece.offset, " overlaps another or is out of range");
    image.size = piece.offset + piece.bytes.size();
  }
  if (paddedSize > kLargestSize)
    return concat("the weights take ", paddedSize, " bytes");
  image.size = std::max(image.size, paddedSize);
  add(SegmentKind::Weights, device, 0, std::move(image));
  return std::nullopt;
}

Failure Layout::addSegments(const Artifact &artifact) {
  if (Failure defect = findDefect(artifact.manifest))
    return defect;
  const std::vector<Device> &devices = artifact.manifest.devices;
  if (artifact.hostCode.empty())
    return "it has no host code";
  if (artifact.payloads.size() != devices.size() - 1)
    return concat("it has ", artifact.payloads.size(), " payloads for ", devices.size() - 1,
                  " devices beside the host");

  headers.push_back({&artifact.manifest});
  if (hasHostCode)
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

/// Offsets count from the module's start, but huge pages need alignment within the file.
void Layout::placeSegments(uint64_t start, Image &body) {
  for (auto segment = segments.begin(); segment != segments.end(); ++segment) {
    SegmentEntry &entry = entryOf(*segment);
    auto twin = std::find_if(segments.begin(), segment, [&](const Segment &earlier) {
      return earlier.variant != segment->variant && entryOf(earlier).kind == entry.kind &&
             entryOf(earlier).checksum == entry.checksum && earlier.contents == segment->contents;
    });
    if (twin != segment) {
      entry.offset = entryOf(*twin).offset;
      continue;
    }
    bool isExternal = entry.kind >= SegmentKind::ExternalWeights;
    Image &file = isExternal ? external : body;
    uint64_t origin = isExternal ? 0 : start;
    // The host's weights are used in place. The gap before them may take a whole huge page, which
    // would bloat a small module.
    bool isHuge = entry.device == abi::kHostDevice && entry.kind != SegmentKind::HostCode &&
                  entry.size >= 16 * format::kHugePageSize;
    entry.offset =
        alignUp(origin + file.size, isHuge ? format::kHugePageSize : abi::kAlignment) - origin;
    file.append(segment->contents, entry.offset);
  }
}

Failure Layout::plan(Bytes runner) {
  for (const Artifact &artifact : bundle.variants)
    if (Failure defect = addSegments(artifact))
      return "cannot make a module of this model: " + *defect;

  WeightsFileEntry weights{std::filesystem::path(bundle.weightsPath).filename()};
  uint64_t start = alignUp(runner.size(), abi::kAlignment);
  Image body{.size = sizeof preamble + encodeHeader(headers, weights).size()};
  external = Image::of(bytesOf(weightsPreamble));
  placeSegments(start, body);

  format::Checksum identity;
  for (const Segment &segment : segments)
    if (const SegmentEntry &entry = entryOf(segment); entry.kind >= SegmentKind::ExternalWeights)
      identity.add(bytesOf(std::array{entry.offset, entry.size, entry.checksum}));
  weights.size = external.size;
  weights.identity = weightsPreamble.identity = identity.value();

  header = encodeHeader(headers, weights);
  preamble = {format::kMagic, format::kVersion, static_cast<uint32_t>(header.size()), body.size, 0};
  preamble.headerChecksum = format::headerChecksum(preamble, header);
  main.pieces = {{0, runner}, {start, bytesOf(preamble)}, {start + sizeof preamble, header}};
  main.append(body, start);
  if (!runner.empty()) {
    trailer = {start, preamble.moduleSize, format::kTrailerMagic};
    main.append(Image::of(bytesOf(trailer)), main.size);
  }
  return std::nullopt;
}

Failure writeFile(const Bundle &bundle, Bytes runner, const std::string &path) {
  Layout layout(bundle, /*hasHostCode=*/true);
  support::OutputFiles files;
  Failure failure = layout.plan(runner);
  failure = failure ? failure : layout.addWeightsFile(files);
  failure = failure ? failure : layout.main.writeTo(files.add(), path, !runner.empty());
  return failure ? failure : files.commit();
}

} // namespace

Failure writeModule(const Bundle &bundle, const std::string &path) noexcept {
  return guarded([&] { return writeFile(bundle, {}, path); });
}

Failure writeExecutable(const Bundle &bundle, const std::string &runnerPath,
                        const std::string &path) noexcept {
  return guarded([&]() -> Failure {
    runtime::Mapping file = runtime::Mapping::ofFile(runnerPath.c_str());
    std::string runner(reinterpret_cast<const char *>(file.data()), file.bytes().size());
    if (!runner.starts_with("\177ELF"))
      return concat("the runner '", runnerPath, "' is not an ELF executable");
    format::RunnerMark mark;
    size_t place = runner.find(mark.magic.data(), 0, mark.magic.size());
    if (place == std::string::npos || place + sizeof mark > runner.size())
      return concat("the runner '", runnerPath, "' is not this release's ingot-run");
    runner[place + offsetof(format::RunnerMark, hasModule)] = 1;
    return writeFile(bundle, std::as_bytes(std::span(runner)), path);
  });
}

Failure writeModuleToMemory(const Bundle &bundle, std::vector<std::byte> &buffer) noexcept {
  return guarded([&] {
    Layout layout(bundle, /*hasHostCode=*/true);
    Failure failure = layout.plan();
    if (!failure)
      layout.main.writeTo(buffer);
    return failure;
  });
}

Failure writeLinkedModule(const Bundle &bundle, std::vector<std::byte> &buffer,
                          support::OutputFiles &files) noexcept {
  return guarded([&]() -> Failure {
    // Code reaches its constants by 32-bit offsets, and the program needs some of that room.
    constexpr uint64_t kLargestEmbedded = uint64_t{1} << 30;
    Layout layout(bundle, /*hasHostCode=*/false);
    if (Failure failure = layout.plan())
      return failure;
    if (layout.main.size > kLargestEmbedded)
      return concat("the model takes ", layout.main.size >> 20,
                    " MiB, and a library can hold 1024; add --external-weights");
    layout.main.writeTo(buffer);
    return layout.addWeightsFile(files);
  });
}

} // namespace ingot::artifact
