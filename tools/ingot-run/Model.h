// A module and one context for it. It goes through the C API, so that the commands run and time
// exactly what an application would.

#ifndef INGOT_TOOLS_INGOT_RUN_MODEL_H
#define INGOT_TOOLS_INGOT_RUN_MODEL_H

#include "ingot/runtime.h"
#include "tools/ingot-run/Array.h"

#include <functional>

namespace ingot::cli {

/// Where a model runs. The fields are those of the C API's options.
struct Machine {
  int64_t threads = 0;
  bool simulate = false;
  std::string devices;
  std::string cudaLibrary;
  bool noGraphs = false;
  bool perReplica = false;
  bool profile = false;
  bool verifyWeights = false;
};

class Model {
public:
  struct Device {
    std::string name;
    std::string model;
    bool isSimulated;
  };

  enum class Memory : uint8_t { Host, Device };

  static absl::StatusOr<Model> load(const std::string &path, const Machine &machine);
  /// Copies what it needs of `bytes`.
  static absl::StatusOr<Model> load(std::span<const std::byte> bytes, const Machine &machine);

  const artifact::Signature &signature() const { return declared; }
  size_t threads() const { return ingot_context_threads(context.get()); }
  /// The first is the CPU.
  const std::vector<Device> &devices() const { return loadedOn; }
  /// The one that a logical device is in a replica.
  const Device &device(size_t replica, int64_t logical) const {
    return loadedOn[logical ? replica * (loadedOn.size() - 1) / replicaCount + logical : 0];
  }
  bool isSimulated() const;
  size_t replicas() const { return replicaCount; }
  const ingot_module *module() const { return loaded.get(); }

  absl::Status bindInput(size_t index, const ArrayView &array, Memory where = Memory::Host);
  absl::Status bindOutput(size_t index, std::span<std::byte> memory, Memory where = Memory::Host);
  /// Starts from empty state, so that the same inputs mean the same work, unless it `continues`.
  absl::Status run(bool continues = false);
  /// An output of a run that succeeded, valid until the next one. Nothing if it is per replica.
  std::optional<ArrayView> result(size_t index) const;
  /// All of them. Those that are per replica are named "loss@0", "loss@1" and so on.
  std::vector<NamedView> results() const;
  /// Of the last run, if the model profiles. Null past the last step.
  const ingot_step *step(size_t replica, size_t index) const {
    return ingot_profile_step(context.get(), replica, index);
  }

private:
  using Loader = std::function<ingot_error *(const ingot_load_options *, ingot_module **)>;
  static absl::StatusOr<Model> loadWith(const Loader &loader, const Machine &machine);

  artifact::Signature declared;
  std::vector<Device> loadedOn;
  size_t replicaCount = 1;
  std::vector<bool> isPerReplica;
  std::unique_ptr<ingot_module, void (*)(ingot_module *)> loaded{nullptr, ingot_module_free};
  std::unique_ptr<ingot_context, void (*)(ingot_context *)> context{nullptr, ingot_context_free};
};

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_MODEL_H
