// From a model's file to an output file.

#ifndef INGOT_LIB_DRIVER_COMPILER_H
#define INGOT_LIB_DRIVER_COMPILER_H

#include "dialects/graph/Metadata.h"
#include "lib/driver/Backends.h"
#include "lib/driver/Pipeline.h"
#include "lib/driver/quantize/Quantizer.h"
#include "lib/frontends/Frontend.h"
#include "runtime/Manifest.h"

#include <optional>
#include <string>

namespace ingot::driver {

/// In the order in which the compiler reaches them.
enum class Emit : uint8_t {
  Imported,
  Graph,
  Onnx,
  Fused,
  Plan,
  Tosa,
  Loops,
  Llvm,
  Asm,
  Ptx,
  Module,
  Executable,
  Shared,
  Static,
  BareMetal
};

struct CompileOptions {
  bool isLibrary() const { return emit == Emit::Shared || emit == Emit::Static; }
  std::string outputPath() const { return output == "-" ? "/dev/stdout" : output; }

  std::string model;
  std::string output;
  Emit emit = Emit::Module;
  frontends::InputOptions inputs;
  TargetOptions targets;
  PipelineOptions pipeline;
  QuantizeOptions quantization;
  bool printLocations = false;
  /// The page to write, and the trace to show in it. Either may be empty.
  std::string report, profile;
  /// What starts the names in a library.
  std::string name;
  /// Whether the weights go to a file beside the executable or the library.
  bool externalWeights = false;
  /// Added to the model's own.
  graph::Metadata metadata;
  /// Recorded in the artifact.
  std::string compilerVersion;
};

/// Reports problems on stderr, and writes the output only if there are none.
[[nodiscard]] bool compile(const CompileOptions &options);

/// A model's signature and fingerprint, or nothing after reporting its problems on stderr.
std::optional<artifact::Manifest> inspectModel(const std::string &path);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_COMPILER_H
