// Reads an artifact from the outside in. Each step trusts only what the steps before it checked.

#include "runtime/Reader.h"

#include "lib/support/Contents.h"
#include "runtime/Abi.h"
#include "runtime/Artifact_generated.h"
#include "runtime/Checksum.h"
#include "runtime/Error.h"
#include "runtime/Format.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <tuple>

namespace ingot::runtime {
namespace {

using namespace artifact;

static_assert(static_cast<int>(format::ElementType::MAX) + 1 == kElementTypeCount);
static_assert(static_cast<int>(format::DeviceKind::MAX) + 1 == kDeviceKindCount);
static_assert(static_cast<int>(format::Relation::MAX) + 1 == kRelationCount);
static_assert(static_cast<int>(format::TermKind::MAX) == static_cast<int>(Term::Kind::Max));

template <typename... Parts>
Error damaged(const Parts &...parts) {
  return Error(INGOT_INVALID_MODULE, "the module is damaged: ", parts...);
}

Error truncated(size_t size, uint64_t needed) {
  return Error(INGOT_INVALID_MODULE, "the module is truncated: it has ", size,
               " bytes, but needs at least ", needed);
}

template <typename... Parts>
Error tooNew(const Parts &...parts) {
  return Error(INGOT_UNSUPPORTED, "the module needs a newer Ingot runtime: ", parts...);
}

template <typename Record>
Record load(Bytes bytes) {
  Record record;
  std::memcpy(&record, bytes.data(), sizeof record);
  return record;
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

std::string decode(const flatbuffers::String *text) { return text ? text->str() : std::string(); }

Symbol decode(const format::Symbol *symbol) {
  return {decode(symbol->name()), symbol->min(), symbol->max()};
}

Extent decode(const format::Extent *extent) {
  return {extent->size(), extent->symbol(), decode(extent->text())};
}

Property decode(const format::Property *property) {
  return {decode(property->key()), decode(property->value())};
}

DeviceKernel decode(const format::DeviceKernel *kernel) {
  return {decode(kernel->name()), kernel->unit(), kernel->threads(), kernel->shared_bytes()};
}

NpuPort decode(const format::NpuPort *port) { return {port->offset(), port->size()}; }

/// Only replicas need a relation, so one of a later compiler does not stop the module from loading.
BatchRole decode(const format::BatchRole *role) {
  if (role->relation() > format::Relation::MAX)
    return {.reason = "combining it needs a newer Ingot runtime"};
  return {static_cast<Relation>(role->relation()),
          role->axis(),
          decode(role->blocks()),
          {role->offsets()->begin(), role->offsets()->end()},
          role->offset_axis(),
          role->weight(),
          decode(role->reason())};
}

/// The verifier does not check the alignment of the structures in a vector.
Term decode(const format::Term *term) {
  auto copy = load<format::Term>({reinterpret_cast<const std::byte *>(term), sizeof *term});
  return {static_cast<Term::Kind>(copy.kind()), copy.value()};
}

Site decode(const format::Site *site);
NpuProgram decode(const format::NpuProgram *program);
Tensor decode(const format::Tensor *tensor);
Message decode(const format::Message *message);
Device decode(const format::Device *device);

template <typename Item>
auto decodeAll(const flatbuffers::Vector<Item> *items) {
  std::vector<decltype(decode(items->Get(0)))> decoded;
  if (!items)
    return decoded;
  decoded.reserve(items->size());
  for (const auto *item : *items)
    decoded.push_back(decode(item));
  return decoded;
}

Site decode(const format::Site *site) {
  return {decode(site->kernel()),    decode(site->operands()),
          decodeAll(site->layers()), decode(site->module_path()),
          decode(site->source()),    decodeAll(site->multiply_adds()),
          decodeAll(site->bytes()),  decodeAll(site->weight_bytes())};
}

NpuProgram decode(const format::NpuProgram *program) {
  return {decodeAll(program->inputs()), decodeAll(program->outputs()),
          program->scratch_bytes(),     program->fast_scratch_bytes(),
          program->scratch_in_sram(),   program->estimated_cycles()};
}

Tensor decode(const format::Tensor *tensor) {
  if (tensor->type() > format::ElementType::MAX)
    throw tooNew("'", decode(tensor->name()), "' has element type ",
                 static_cast<int>(tensor->type()));
  return {decode(tensor->name()), static_cast<ElementType>(tensor->type()),
          decodeAll(tensor->shape()), tensor->device()};
}

Message decode(const format::Message *message) { return {decodeAll(message->pieces())}; }

Device decode(const format::Device *device) {
  if (device->kind() > format::DeviceKind::MAX)
    throw tooNew("it uses a device of kind ", static_cast<int>(device->kind()));
  return {static_cast<DeviceKind>(device->kind()),
          decode(device->architecture()),
          decode(device->model()),
          decodeAll(device->features()),
          device->share(),
          decodeAll(device->kernels()),
          decodeAll(device->programs())};
}

Manifest readManifest(const format::Header &header) {
  const format::Signature &signature = *header.signature();
  Manifest manifest{{decodeAll(signature.inputs()), decodeAll(signature.outputs()),
                     decodeAll(signature.symbols()), signature.internal_outputs()},
                    decodeAll(header.devices()),
                    decodeAll(header.messages()),
                    decode(header.fingerprint()),
                    decodeAll(header.metadata())};
  if (const format::Batching *batching = header.batching())
    manifest.batching = {decode(batching->refusal()), batching->least_share(),
                         decodeAll(batching->inputs()), decodeAll(batching->outputs())};
  manifest.sites = decodeAll(header.sites());
  if (std::optional<std::string> defect = findDefect(manifest))
    throw damaged(*defect);
  return manifest;
}

void assign(const format::Segment &segment, Bytes bytes, Contents &contents) {
  using format::SegmentKind;
  SegmentKind kind = segment.kind();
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
  using format::SegmentKind;
  const std::vector<Device> &devices = contents.manifest.devices;
  contents.payloads.resize(devices.size() - 1);
  std::set<std::tuple<SegmentKind, uint32_t, uint32_t>> seen;
  for (const format::Segment *segment : *header.segments()) {
    if (segment->kind() > SegmentKind::MAX)
      throw tooNew("it has a segment of kind ", static_cast<int>(segment->kind()));
    if (segment->device() >= devices.size())
      throw damaged("a segment belongs to device ", segment->device(), " of ", devices.size());
    if (segment->unit() >= header.segments()->size())
      throw damaged("a segment belongs to unit ", segment->unit(), ", but there are fewer");
    if (!fits(segment->offset(), segment->size(), contents.module.size()) ||
        segment->offset() % abi::kAlignment != 0)
      throw damaged("a segment is misaligned or lies outside it");
    if (!seen.emplace(segment->kind(), segment->device(), segment->unit()).second)
      throw damaged("device ", segment->device(), " has two segments of one kind");

    Bytes bytes = contents.module.subspan(segment->offset(), segment->size());
    bool isWeights =
        segment->kind() == SegmentKind::Weights || segment->kind() == SegmentKind::NpuConstants;
    if ((!isWeights || verify == Verify::Everything) &&
        format::checksum(bytes) != segment->checksum())
      throw damaged(isWeights ? "its weights do not match their checksum"
                              : "its code does not match its checksum");
    assign(*segment, bytes, contents);
  }
  if (contents.hostCode.empty())
    throw damaged("it has no host code");
  for (size_t index = 1; index < devices.size(); ++index)
    if (auto defect = findDefect(devices[index], contents.payloads[index - 1].units))
      throw damaged(*defect);
}

} // namespace

bool looksLikeArtifact(Bytes file) { return startsWithMagic(file) || endsWithTrailer(file); }

Contents readArtifact(Bytes file, Verify verify) {
  Bytes module = findModule(file);
  format::Preamble preamble = readPreamble(module);

  // A flatbuffer has to be aligned, and `file` need not be.
  const auto *first = reinterpret_cast<const uint8_t *>(module.data()) + sizeof preamble;
  std::vector<uint8_t> headerBytes(first, first + preamble.headerSize);
  flatbuffers::Verifier verifier(headerBytes.data(), headerBytes.size());
  if (!format::VerifyHeaderBuffer(verifier))
    throw damaged("its header is not a valid flatbuffer");
  const format::Header &header = *format::GetHeader(headerBytes.data());

  Contents contents{readManifest(header), module.first(preamble.moduleSize)};
  readSegments(header, verify, contents);
  return contents;
}

} // namespace ingot::runtime
