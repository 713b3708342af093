// Asks the file system and the dynamic loader.

#include "runtime/Paths.h"

#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

namespace ingot::runtime {

const char *programPath() {
  constexpr const char *kSelf = "/proc/self/exe";
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return access(kSelf, F_OK) == 0 ? kSelf : reinterpret_cast<const char *>(getauxval(AT_EXECFN));
}

std::string folderOf(const char *path) {
  std::array<char, PATH_MAX> resolved;
  std::string file = realpath(path, resolved.data()) ? resolved.data() : path;
  return file.substr(0, file.rfind('/') + 1);
}

std::string folderHolding(const void *address) {
  Dl_info ignored;
  link_map *object = nullptr;
  // The loader has no name for the program itself, and no record at all of a static one.
  if (!dladdr1(address, &ignored, reinterpret_cast<void **>(&object), RTLD_DL_LINKMAP) || !object ||
      *object->l_name == '\0')
    return folderOf(programPath());
  // A relative name may date from another working folder. The origin was fixed when it was loaded.
  std::array<char, PATH_MAX> origin;
  if (*object->l_name != '/' && dlinfo(object, RTLD_DI_ORIGIN, origin.data()) == 0)
    return folderOf((std::string(origin.data()) + '/' + basename(object->l_name)).c_str());
  return folderOf(object->l_name);
}

} // namespace ingot::runtime
