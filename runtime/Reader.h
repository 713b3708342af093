// Checks and decodes an artifact. It runs none of the artifact's code and asks nothing of this
// machine, so a module for another machine can be inspected.

#ifndef INGOT_RUNTIME_READER_H
#define INGOT_RUNTIME_READER_H

#include "runtime/Manifest.h"
#include "runtime/Memory.h"

namespace ingot::format {
struct Header;
} // namespace ingot::format

namespace ingot::runtime {

/// What a device other than the host is given.
struct Payload {
  std::vector<artifact::CodeUnit> units;
  Bytes weights;
};

/// A module's variant for one CPU. The spans point into the bytes that were read.
struct Contents {
  artifact::Manifest manifest;
  Bytes module;      ///< All of it, less the runner of a standalone executable.
  Bytes weightsFile; ///< All of it, if the module has one.
  Bytes hostCode;
  Bytes weights; ///< The host's.
  /// One for each of the manifest's devices after the host.
  std::vector<Payload> payloads;
};

/// Reading all weights takes long enough to be a choice.
enum class Verify : uint8_t { HeaderAndCode, Everything };

/// Whether `file` starts as a module does, or ends as a standalone executable does.
bool looksLikeArtifact(Bytes file);

enum class HostCodeIs : uint8_t { Inside, Linked };

/// A module has a variant for each CPU that it was compiled for, with the best first. Every
/// function throws `Error`.
class ArtifactReader {
public:
  /// `file` is a module or a standalone executable, at any alignment.
  explicit ArtifactReader(Bytes file, HostCodeIs hostCode = HostCodeIs::Inside);
  ArtifactReader(const ArtifactReader &) = delete;
  ArtifactReader &operator=(const ArtifactReader &) = delete;

  size_t variantCount() const { return variants.size(); }
  artifact::Device host(size_t variant) const;
  artifact::Manifest manifest(size_t variant) const;

  /// Empty if the module holds its weights. Otherwise `read` needs them mapped first.
  std::string weightsName() const;
  /// The result must outlive what is read.
  Mapping mapWeights(const std::string &path);

  Contents read(size_t variant, Verify verify) const;

private:
  Bytes module, weightsFile;
  HostCodeIs hostCode;
  std::vector<uint8_t> headerBytes;
  std::vector<const format::Header *> variants;
};

/// The best variant of a module that holds its weights.
Contents readArtifact(Bytes file, Verify verify);

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_READER_H
