// Finds the toolkit, and runs its assembler.

#include "lib/targets/cuda/Toolkit.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

namespace ingot::cuda {
namespace fs = llvm::sys::fs;

static Toolkit lookIn(const std::string &folder) {
  auto firstOf = [&](std::initializer_list<const char *> places) -> std::string {
    for (const char *place : places)
      if (fs::is_regular_file(folder + place))
        return folder + place;
    return "";
  };
  // The second place is Debian's.
  return {firstOf({"/bin/ptxas"}), firstOf({"/nvvm/libdevice/libdevice.10.bc",
                                            "/lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc"})};
}

static bool isEmpty(const Toolkit &toolkit) {
  return toolkit.ptxas.empty() && toolkit.libdevice.empty();
}

llvm::Expected<Toolkit> Toolkit::find(StringRef folder) {
  if (folder == "none")
    return Toolkit();
  if (!folder.empty()) {
    Toolkit toolkit = lookIn(folder.str());
    if (isEmpty(toolkit))
      return llvm::createStringError("'" + folder + "' is no CUDA toolkit: it has neither " +
                                     "bin/ptxas nor nvvm/libdevice/libdevice.10.bc");
    return toolkit;
  }
  SmallVector<std::string> folders;
  for (StringRef variable : {"CUDA_HOME", "CUDA_PATH"})
    if (std::string value = llvm::sys::Process::GetEnv(variable).value_or(""); !value.empty())
      folders.push_back(value);
  SmallString<128> real;
  if (auto ptxas = llvm::sys::findProgramByName("ptxas"); ptxas && !fs::real_path(*ptxas, real))
    folders.emplace_back(llvm::sys::path::parent_path(llvm::sys::path::parent_path(real)));
  folders.emplace_back("/usr/local/cuda");
  for (const std::string &candidate : folders)
    if (Toolkit toolkit = lookIn(candidate); !isEmpty(toolkit))
      return toolkit;
  return Toolkit();
}

static llvm::Expected<std::string> readFile(const Twine &path) {
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer)
    return llvm::createFileError(path, buffer.getError());
  return (*buffer)->getBuffer().str();
}

llvm::Expected<std::string> Toolkit::assemble(StringRef ptx, const Gpu &gpu) const {
  SmallString<128> source, cubin, log;
  std::array<llvm::FileRemover, 3> removers;
  for (auto [path, remover] : llvm::zip_equal(std::array{&source, &cubin, &log}, removers)) {
    if (std::error_code error = fs::createTemporaryFile("ingot", "", *path))
      return llvm::createStringError("cannot make a temporary file for ptxas: " + error.message());
    remover.setFile(*path);
  }
  if (llvm::Error error = llvm::writeToOutput(source, [&](raw_ostream &file) {
        file << ptx;
        return llvm::Error::success();
      }))
    return error;

  std::string problem;
  int status = llvm::sys::ExecuteAndWait(ptxas, {ptxas, "-arch", gpu.name, "-o", cubin, source},
                                         std::nullopt, {"", log, log}, 0, 0, &problem);
  if (status == 0)
    return readFile(cubin);
  llvm::Expected<std::string> output = readFile(log);
  if (!output)
    return output;
  return llvm::createStringError(ptxas + " failed for " + gpu.name + ": " + problem +
                                 StringRef(*output).split('\n').first);
}

} // namespace ingot::cuda
