// Hands LLD memory files and a pipe, so that no signal can leave anything behind.

#include "lib/driver/link/Lld.h"

#include "lld/Common/Driver.h"
#include "llvm/Support/Errno.h"

#include <deque>
#include <fcntl.h>
#include <mutex>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

namespace ingot::driver {

static std::string pathOf(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

llvm::Expected<std::string> runLld(llvm::ArrayRef<llvm::StringRef> inputs,
                                   std::vector<std::string> arguments) {
  std::deque<llvm::raw_fd_ostream> files;
  for (llvm::StringRef input : inputs) {
    int number = memfd_create("ingot-object", MFD_CLOEXEC);
    if (number < 0)
      return llvm::createStringError("cannot create a memory file: " + llvm::sys::StrError());
    llvm::raw_fd_ostream &file = files.emplace_back(number, /*shouldClose=*/true, true);
    file << input;
    if (std::error_code error = file.error()) {
      file.clear_error();
      return llvm::createStringError("cannot write to a memory file: " + error.message());
    }
    arguments.push_back(pathOf(number));
  }
  // LLD would write a file by way of another beside it, but it writes straight to a pipe.
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    return llvm::createStringError("cannot create a pipe: " + llvm::sys::StrError());
  std::string linked, errors, output = pathOf(ends[1]);
  std::thread reader([&] {
    std::array<char, 1 << 16> block;
    for (ssize_t count = 0;
         (count = TEMP_FAILURE_RETRY(read(ends[0], block.data(), block.size()))) > 0;)
      linked.append(block.data(), count);
    close(ends[0]);
  });
  std::vector<const char *> words{"ld.lld", "--threads=1", "-o", output.c_str()};
  for (const std::string &argument : arguments)
    words.push_back(argument.c_str());

  // LLD keeps its state in globals.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  llvm::raw_string_ostream stream(errors);
  int status = lld::lldMain(words, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode;
  close(ends[1]);
  reader.join();
  if (status != 0)
    return llvm::createStringError(llvm::StringRef(errors).trim());
  return linked;
}

} // namespace ingot::driver
