// Reads an artifact from the outside in. Each step trusts only what the steps before it checked.

#include "runtime/Reader.h"

#include "lib/support/Contents.h"
#include "runtime/Abi.h"
#include "runtime/Artifact_generated.h"
#include "runtime/Checksum.h"
#include "runtime/Decoding.h"
#include "runtime/Format.h"

#include <algorithm>
#include <cstring>
#include <set>

namespace ingot::runtime {
namespace {

using namespace artifact;
using format::SegmentKind;

Error truncated(size_t size, uint64_t needed) {
  return Error(INGOT_INVALID_MODULE, "the module is truncated: it has ", size,
               " bytes, but needs at least ", needed);
}

/// A file that was cut inside its magic still counts.
bool startsWithMagic(Bytes file) {
  return !file.empty() && std::memcmp(file.data(), format::kMagic.data(),
                                      std::min(file.size(), format::kMagic.size())) == 0;
}

bool endsWithTrailer(Bytes file) {
  return file.size() >= sizeof(format::Trailer) &&
         load<format::Magic>(file.last(sizeof(format::Magic))) == format::kTrailerMagic;
}

bool fits(uint64_t offset, uint64_t size, uint64_t limit) {
  return offset <= limit && size <= limit - offset;
}

Bytes findModule(Bytes file) {
  if (startsWithMagic(file))
    return file;
  if (!endsWithTrailer(file)) {
    if (file.size() >= sizeof(format::Magic) && load<format::Magic>(file) == format::kWeightsMagic)
      throw Error(INGOT_INVALID_MODULE, "not an Ingot module: it holds only the weights of the "
                                        "executable or the library beside it");
    if (auto standIn =
            support::describeStandIn({reinterpret_cast<const char *>(file.data()), file.size()}))
      throw Error(INGOT_INVALID_MODULE, "not an Ingot module: it is ", *standIn);
    throw Error(INGOT_INVALID_MODULE,
                "not an Ingot module: modules are what 'ingot compile' writes");
  }
  auto trailer = load<format::Trailer>(file.last(sizeof(format::Trailer)));
  if (!fits(trailer.moduleOffset, trailer.moduleSize, file.size() - sizeof trailer) ||
      !startsWithMagic(file.subspan(trailer.moduleOffset, trailer.moduleSize)))
    throw damaged("the executable's trailer does not point at it");
  return file.subspan(trailer.moduleOffset, trailer.moduleSize);
}

format::Preamble readPreamble(Bytes module) {
  if (module.size() < sizeof(format::Preamble))
    throw truncated(module.size(), sizeof(format::Preamble));
  auto preamble = load<format::Preamble>(module);
  if (preamble.version > format::kVersion)
    throw tooNew("it has format version ", preamble.version, ", and this runtime reads up to ",
                 format::kVersion);
  if (!fits(sizeof preamble, preamble.headerSize, preamble.moduleSize) ||
      preamble.headerSize >= FLATBUFFERS_MAX_BUFFER_SIZE)
    throw damaged("its header has an impossible size");

  // The module's size means nothing until the checksum has vouched for it.
  if (fits(sizeof preamble, preamble.headerSize, module.size()) &&
      preamble.headerChecksum !=
          format::headerChecksum(preamble, module.subspan(sizeof preamble, preamble.headerSize)))
    throw damaged("its header does not match its checksum");
  if (module.size() < preamble.moduleSize)
    throw truncated(module.size(), preamble.moduleSize);
  return preamble;
}

/// What the segment would be if it lay in the module.
SegmentKind roleOf(const format::Segment &segment) {
  if (segment.kind() == SegmentKind::ExternalWeights)
    return SegmentKind::Weights;
  return segment.kind() == SegmentKind::ExternalNpuConstants ? SegmentKind::NpuConstants
                                                             : segment.kind();
}

void assign(const format::Segment &segment, Bytes bytes, Contents &contents) {
  SegmentKind kind = roleOf(segment);
  if (segment.device() == abi::kHostDevice) {
    if (kind == SegmentKind::Weights)
      contents.weights = bytes;
    if (kind == SegmentKind::HostCode)
      contents.hostCode = bytes;
    return;
  }
  Payload &payload = contents.payloads[segment.device() - 1];
  if (kind == SegmentKind::Weights)
    payload.weights = bytes;
  if (kind < SegmentKind::Ptx)
    return;
  payload.units.resize(std::max<size_t>(payload.units.size(), segment.unit() + 1));
  CodeUnit &unit = payload.units[segment.unit()];
  if (kind == SegmentKind::Ptx || kind == SegmentKind::Cubin)
    (kind == SegmentKind::Ptx ? unit.ptx : unit.cubin) = bytes;
  else
    (kind == SegmentKind::NpuCommands ? unit.commands : unit.constants) = bytes;
}

void readSegments(const format::Header &header, Verify verify, Contents &contents) {
  const std::vector<Device> &devices = contents.manifest.devices;
  contents.payloads.resize(devices.size() - 1);
  std::set<uint64_t> seen;
  for (const format::Segment *segment : *header.segments()) {
    if (segment->kind() > SegmentKind::MAX)
      throw tooNew("it has a segment of kind ", static_cast<int>(segment->kind()));
    if (segment->device() >= devices.size())
      throw damaged("a segment belongs to device ", segment->device(), " of ", devices.size());
    if (segment->unit() >= header.segments()->size())
      throw damaged("a segment belongs to unit ", segment->unit(), ", but there are fewer");
    SegmentKind role = roleOf(*segment);
    Bytes file = role == segment->kind() ? contents.module : contents.weightsFile;
    if (!fits(segment->offset(), segment->size(), file.size()) ||
        segment->offset() % abi::kAlignment != 0)
      throw damaged("a segment is misaligned or lies outside it");
    // A header below 2 GiB has fewer than 2^29 devices and segments.
    uint64_t key = uint64_t{segment->device()} << 35 | uint64_t{segment->unit()} << 6 |
                   static_cast<uint64_t>(role);
    if (!seen.insert(key).second)
      throw damaged("device ", segment->device(), " has two segments of one kind");

    Bytes bytes = file.subspan(segment->offset(), segment->size());
    bool isWeights = role == SegmentKind::Weights || role == SegmentKind::NpuConstants;
    if ((!isWeights || verify == Verify::Everything) &&
        format::checksum(bytes) != segment->checksum())
      throw damaged(isWeights ? "its weights do not match their checksum"
                              : "its code does not match its checksum");
    assign(*segment, bytes, contents);
  }
  for (size_t index = 1; index < devices.size(); ++index)
    if (auto defect = findDefect(devices[index], contents.payloads[index - 1].units))
      throw damaged(*defect);
}

} // namespace

bool looksLikeArtifact(Bytes file) { return startsWithMagic(file) || endsWithTrailer(file); }

ArtifactReader::ArtifactReader(Bytes file, HostCodeIs hostCode)
    : module(findModule(file)), hostCode(hostCode) {
  format::Preamble preamble = readPreamble(module);
  module = module.first(preamble.moduleSize);

  // A flatbuffer has to be aligned, and `file` need not be.
  const auto *first = reinterpret_cast<const uint8_t *>(module.data()) + sizeof preamble;
  headerBytes.assign(first, first + preamble.headerSize);
  flatbuffers::Verifier verifier(headerBytes.data(), headerBytes.size());
  if (!format::VerifyHeaderBuffer(verifier))
    throw damaged("its header is not a valid flatbuffer");
  const format::Header *root = format::GetHeader(headerBytes.data());
  if (root->variants())
    for (const format::Header *variant : *root->variants())
      variants.push_back(variant);
  variants.push_back(root);
}

Device ArtifactReader::host(size_t variant) const { return readHost(*variants[variant]); }

Manifest ArtifactReader::manifest(size_t variant) const { return readManifest(*variants[variant]); }

std::string ArtifactReader::weightsName() const {
  const format::WeightsFile *file = variants.back()->weights_file();
  std::string name = file ? file->name()->str() : "";
  if (file && (name.empty() || name.find('/') != std::string::npos))
    throw damaged("its weights file has an impossible name");
  return name;
}

Mapping ArtifactReader::mapWeights(const std::string &path) {
  auto refusal = [&](const auto &...reason) {
    return Error(INGOT_INVALID_MODULE, "'", path, "' ", reason...);
  };
  Mapping mapping;
  try {
    mapping = Mapping::ofFile(path.c_str());
  } catch (const Error &error) {
    if (error.code != INGOT_INVALID_MODULE)
      throw Error(error.code, "the model's weights belong in a file beside it: ", error.what());
  }
  const format::WeightsFile &wanted = *variants.back()->weights_file();
  Bytes file = mapping.bytes();
  if (file.size() < sizeof(format::WeightsPreamble) ||
      load<format::Magic>(file) != format::kWeightsMagic)
    throw refusal("is not a file of weights that 'ingot compile' wrote");
  if (load<format::WeightsPreamble>(file).identity != wanted.identity())
    throw refusal("holds the weights of another compilation; ship the two files together");
  if (file.size() < wanted.size())
    throw refusal("is truncated: it has ", file.size(), " bytes of ", wanted.size());
  weightsFile = file;
  return mapping;
}

Contents ArtifactReader::read(size_t variant, Verify verify) const {
  if (std::string name = weightsName(); !name.empty() && weightsFile.empty())
    throw Error(INGOT_INVALID_ARGUMENT, "the model's weights are in the file '", name,
                "'; give its path as the option 'weights'");
  Contents contents{.manifest = manifest(variant), .module = module, .weightsFile = weightsFile};
  readSegments(*variants[variant], verify, contents);
  if (contents.hostCode.empty() && hostCode == HostCodeIs::Inside)
    throw damaged("it has no host code");
  return contents;
}

Contents readArtifact(Bytes file, Verify verify) { return ArtifactReader(file).read(0, verify); }

} // namespace ingot::runtime
