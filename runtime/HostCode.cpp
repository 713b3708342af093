// Loads host code through memfd and dlopen, which needs no writable or executable folder.

#include "runtime/HostCode.h"

#include "runtime/Error.h"

#include <array>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

namespace ingot::runtime {

static Descriptor copyToMemoryFile(Bytes image) {
  Descriptor file(memfd_create("ingot-model", MFD_CLOEXEC));
  if (!file)
    throw systemError(errno, "cannot create a memory file for the module's code");
  while (!image.empty()) {
    ssize_t written = TEMP_FAILURE_RETRY(write(file.get(), image.data(), image.size()));
    if (written < 0)
      throw systemError(errno, "cannot write the module's code to a memory file");
    image = image.subspan(written);
  }
  return file;
}

/// Spells out the process's number, because a debugger opens this path too and would take "self"
/// for itself. /proc is asked for it, since it may belong to another namespace than getpid's.
static std::string pathOf(const Descriptor &file) {
  std::array<char, 32> process;
  ssize_t length = readlink("/proc/self", process.data(), process.size());
  if (length < 0)
    throw systemError(errno, "cannot read /proc/self");
  return concat("/proc/", std::string_view(process.data(), length), "/fd/", file.get());
}

/// The loader holds a lock that keeps the name alive, but ThreadSanitizer cannot see it. It would
/// report this read, or strcmp's, to every program that loads and frees modules on several threads.
__attribute__((no_sanitize("thread"))) static int hasName(dl_phdr_info *library, size_t,
                                                          void *path) {
  const char *name = library->dlpi_name;
  for (const char *wanted = static_cast<char *>(path); name && *name == *wanted; ++name, ++wanted)
    if (*name == '\0')
      return 1;
  return 0;
}

/// dlopen with RTLD_NOLOAD would read from the path, which after a fork is another process's file.
static bool isLoaded(std::string &path) { return dl_iterate_phdr(hasName, path.data()) != 0; }

HostCode::Library::~Library() {
  if (!handle)
    return;
  dlclose(handle);
  // dlclose is only a request. While the loader remembers the path, its number must stay taken.
  if (isLoaded(path))
    file.release();
}

void HostCode::openLibrary(Bytes image) {
  library.file = copyToMemoryFile(image);
  library.path = pathOf(library.file);
  // Other code in the process may have loaded a library this way and closed its descriptor.
  while (isLoaded(library.path)) {
    Descriptor next(fcntl(library.file.get(), F_DUPFD_CLOEXEC, library.file.get() + 1));
    if (!next)
      throw systemError(errno, "cannot find a free descriptor for the module's code");
    library.file = std::move(next);
    library.path = pathOf(library.file);
  }

  library.handle = dlopen(library.path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library.handle) {
    const char *reason = dlerror();
    throw Error(INGOT_SYSTEM_ERROR, "cannot load the module's code: ", reason ? reason : "");
  }
  entry = static_cast<const abi::Program *>(dlsym(library.handle, abi::kProgramSymbol));
}

HostCode::HostCode(Bytes image, const abi::Program *linked) : entry(linked) {
  if (linked)
    return;
  if (access("/proc/self/fd", X_OK) == 0)
    openLibrary(image);
  else
    entry = static_cast<const abi::Program *>(copy.emplace(image).program);
  if (!entry)
    throw Error(INGOT_INVALID_MODULE, "the module's code does not export ", abi::kProgramSymbol);
  if (entry->version != abi::kVersion)
    throw Error(INGOT_UNSUPPORTED, "the module's code has ABI version ", entry->version,
                ", but this runtime has version ", abi::kVersion);
  if (entry->servicesSize > static_cast<int64_t>(sizeof(abi::Services)))
    throw Error(INGOT_UNSUPPORTED, "the module needs a newer Ingot runtime: its code uses ",
                "services that this one lacks");
}

} // namespace ingot::runtime
