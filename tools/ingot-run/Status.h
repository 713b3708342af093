// Conveniences for abseil's Status.

#ifndef INGOT_TOOLS_INGOT_RUN_STATUS_H
#define INGOT_TOOLS_INGOT_RUN_STATUS_H

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define INGOT_RETURN_IF_ERROR(expression)                                                          \
  do {                                                                                             \
    if (absl::Status ingotStatus = (expression); !ingotStatus.ok())                                \
      return ingotStatus;                                                                          \
  } while (false)

namespace ingot::cli {

/// Nearly every failure ends a command in the same way, so the status code carries nothing.
template <typename... Parts>
absl::Status failure(const Parts &...parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

/// Adds `next` to `all` as another line, so that one run reports every blocker.
inline void accumulate(absl::Status &all, const absl::Status &next) {
  if (!next.ok())
    all = all.ok() ? next : failure(all.message(), "\n", next.message());
}

inline std::string messageOf(const absl::Status &status) { return std::string(status.message()); }

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_STATUS_H
