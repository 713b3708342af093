// Turns a module's verified header into plain structures.

#ifndef INGOT_RUNTIME_DECODING_H
#define INGOT_RUNTIME_DECODING_H

#include "runtime/Error.h"
#include "runtime/Manifest.h"
#include "runtime/Memory.h"

#include <cstring>

namespace ingot::format {
struct Header;
} // namespace ingot::format

namespace ingot::runtime {

template <typename... Parts>
Error damaged(const Parts &...parts) {
  return Error(INGOT_INVALID_MODULE, "the module is damaged: ", parts...);
}

template <typename... Parts>
Error tooNew(const Parts &...parts) {
  return Error(INGOT_UNSUPPORTED, "the module needs a newer Ingot runtime: ", parts...);
}

/// From any alignment.
template <typename Record>
Record load(Bytes bytes) {
  Record record;
  std::memcpy(&record, bytes.data(), sizeof record);
  return record;
}

// Both throw `Error`.
artifact::Manifest readManifest(const format::Header &header);
artifact::Device readHost(const format::Header &header);

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_DECODING_H
