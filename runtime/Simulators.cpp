// Looks for a simulator where builds and installations put it.

#include "runtime/Simulators.h"

#include "runtime/Error.h"
#include "runtime/Paths.h"

#include <cstdlib>
#include <unistd.h>

namespace ingot::runtime {

std::string findSimulator(const char *name, const char *variable) {
  if (const char *path = secure_getenv(variable); path && *path)
    return path;
  // The name lies among the runtime's own constants.
  std::string program = folderOf(programPath()), library = folderHolding(name);
  std::string installed = program.substr(0, program.rfind('/', program.size() - 2) + 1) + "lib/";
  for (const std::string &folder : {installed, program, library, library + "lib/"})
    if (std::string path = folder + name; access(path.c_str(), F_OK) == 0)
      return path;
  throw Error(INGOT_UNSUPPORTED, "cannot find the simulator: ", name, " is in neither '", installed,
              "' nor '", program, "'; set ", variable, " to its path");
}

} // namespace ingot::runtime
