// One function for each of the schema's tables.

#include "runtime/Decoding.h"

#include "runtime/Artifact_generated.h"

namespace ingot::runtime {
using namespace artifact;

static_assert(static_cast<int>(format::ElementType::MAX) + 1 == kElementTypeCount);
static_assert(static_cast<int>(format::DeviceKind::MAX) + 1 == kDeviceKindCount);
static_assert(static_cast<int>(format::Relation::MAX) + 1 == kRelationCount);
static_assert(static_cast<int>(format::TermKind::MAX) == static_cast<int>(Term::Kind::Max));

namespace {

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

} // namespace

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

Device readHost(const format::Header &header) {
  if (header.devices()->size() == 0)
    throw damaged("it has no devices");
  return decode(header.devices()->Get(0));
}

} // namespace ingot::runtime
