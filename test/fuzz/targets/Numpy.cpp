// The target for .npy and .npz files.

#include "test/fuzz/Input.h"
#include "tools/ingot-run/Npz.h"

std::string ingot::fuzz::read(const Parts &parts) {
  Files files(parts);
  const std::string &path = files.paths.front();
  auto check = [](const cli::Array &array) {
    cli::ArrayView view = array.view();
    require(artifact::byteSize(view.type, view.shape) == view.bytes.size(),
            "an array has the bytes that its shape takes");
  };
  if (path.ends_with(".npy")) {
    absl::StatusOr<cli::Array> array = cli::readNpyFile(path);
    if (array.ok())
      check(*array);
    return std::string(array.status().message());
  }
  absl::StatusOr<cli::Arrays> arrays = cli::readNpz(path);
  if (arrays.ok())
    for (const auto &[name, array] : *arrays)
      check(array);
  return std::string(arrays.status().message());
}
