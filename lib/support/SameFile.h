// Tells whether writing one path would replace the file at another.

#ifndef INGOT_LIB_SUPPORT_SAMEFILE_H
#define INGOT_LIB_SUPPORT_SAMEFILE_H

#include <filesystem>
#include <string>

namespace ingot::support {

/// Neither has to exist yet. An empty path names no file.
inline bool isSameFile(const std::string &a, const std::string &b) {
  namespace fs = std::filesystem;
  std::error_code error;
  auto resolve = [&](const std::string &path) {
    fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
    return error ? path : resolved.string();
  };
  return !a.empty() && !b.empty() && (resolve(a) == resolve(b) || fs::equivalent(a, b, error));
}

} // namespace ingot::support

#endif // INGOT_LIB_SUPPORT_SAMEFILE_H
