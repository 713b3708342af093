// Looks for a simulator where builds and installations put it.

#include "runtime/Simulators.h"

#include "runtime/Error.h"

#include <cstdlib>
#include <dlfcn.h>
#include <filesystem>
#include <vector>

namespace ingot::runtime {

std::string findSimulator(const char *name, const char *variable) {
  namespace fs = std::filesystem;
  if (const char *path = secure_getenv(variable); path && *path)
    return path;
  std::error_code ignored;
  fs::path program = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  std::vector<fs::path> folders = {program.parent_path() / "lib", program};
  // The name lies among the runtime's own constants.
  if (Dl_info self; dladdr(name, &self) && fs::path(self.dli_fname).is_absolute())
    folders.push_back(fs::path(self.dli_fname).parent_path());
  for (const fs::path &folder : folders)
    if (fs::exists(folder / name, ignored))
      return folder / name;
  throw Error(INGOT_UNSUPPORTED, "cannot find the simulator: ", name, " is in neither '",
              folders[0].string(), "' nor '", folders[1].string(), "'; set ", variable,
              " to its path");
}

} // namespace ingot::runtime
