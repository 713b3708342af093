// Checks and decodes an artifact. It runs none of the artifact's code and asks nothing of this
// machine, so a module for another machine can be inspected.

#ifndef INGOT_RUNTIME_READER_H
#define INGOT_RUNTIME_READER_H

#include "runtime/Manifest.h"
#include "runtime/Memory.h"

namespace ingot::runtime {

/// What a device other than the host is given.
struct Payload {
  std::vector<artifact::CodeUnit> units;
  Bytes weights;
};

/// A decoded module. The spans point into the bytes that were read.
struct Contents {
  artifact::Manifest manifest;
  Bytes module; ///< All of it, less the runner of a standalone executable.
  Bytes hostCode;
  Bytes weights; ///< The host's.
  /// One for each of the manifest's devices after the host.
  std::vector<Payload> payloads;
};

/// Reading all weights takes long enough to be a choice.
enum class Verify : uint8_t { HeaderAndCode, Everything };

/// Whether `file` starts as a module does, or ends as a standalone executable does.
bool looksLikeArtifact(Bytes file);

/// `file` is a module or a standalone executable, at any alignment. Throws `Error`.
Contents readArtifact(Bytes file, Verify verify);

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_READER_H
