// A module and one context for it. It goes through the C API, so that the commands run and time
// exactly what an application would.

#ifndef INGOT_TOOLS_INGOT_RUN_MODEL_H
#define INGOT_TOOLS_INGOT_RUN_MODEL_H

#include "ingot/runtime.h"
#include "tools/ingot-run/Array.h"

namespace ingot::cli {

class Model {
public:
  /// Zero threads means one for each usable core.
  static absl::StatusOr<Model> load(const std::string &path, size_t threads);

  const artifact::Signature &signature() const { return declared; }
  size_t threads() const { return ingot_context_threads(context.get()); }

  absl::Status bindInput(size_t index, const ArrayView &array);
  absl::Status bindOutput(size_t index, std::span<std::byte> memory);
  /// Each run starts from empty state, so that the same inputs mean the same work.
  absl::Status run();
  /// The outputs of a run that succeeded, valid until the next one.
  std::vector<NamedView> results() const;

private:
  artifact::Signature declared;
  std::unique_ptr<ingot_context, void (*)(ingot_context *)> context{nullptr, ingot_context_free};
};

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_MODEL_H
