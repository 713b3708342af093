// Finds Vela, runs it, and reads what it writes.

#include "lib/targets/npu/Vela.h"
#include "lib/support/Zip.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

namespace ingot::npu {
namespace fs = llvm::sys::fs;
using llvm::createStringError;
using llvm::Expected;

namespace {
/// A temporary folder for one run.
class Workspace {
public:
  Workspace() : problem(fs::createUniqueDirectory("ingot-vela", folder)) {}
  Workspace(const Workspace &) = delete;
  ~Workspace() {
    if (!problem)
      std::ignore = fs::remove_directories(folder);
  }

  std::string path(const Twine &name) const { return (folder + "/" + name).str(); }

  llvm::Error write(const Twine &name, StringRef bytes) const {
    if (problem)
      return createStringError("cannot make a temporary folder for Vela: " + problem.message());
    return llvm::writeToOutput(path(name), [&](raw_ostream &file) {
      file << bytes;
      return llvm::Error::success();
    });
  }

  /// Empty if there is no such file.
  std::string read(const Twine &name) const {
    auto buffer = llvm::MemoryBuffer::getFile(path(name));
    return buffer ? (*buffer)->getBuffer().str() : "";
  }

  /// Gives all that the command printed, or fails with the last line of it.
  Expected<std::string> run(ArrayRef<StringRef> command) const {
    if (llvm::Error error = write("log", ""))
      return error;
    std::string log = path("log"), failure;
    int status = llvm::sys::ExecuteAndWait(command[0], command, std::nullopt, {"", log, log}, 0, 0,
                                           &failure);
    std::string output = read("log");
    if (status == 0)
      return output;
    StringRef lines = StringRef(output).trim();
    return createStringError(status < 0 ? "it stopped: " + failure
                                        : lines.substr(lines.rfind('\n') + 1).trim().str());
  }

private:
  SmallString<128> folder;
  std::error_code problem;
};

/// The arrays of Vela's raw output, which are byte strings and lists of int64.
class RawOutput {
public:
  explicit RawOutput(StringRef npz) {
    auto archive = std::as_bytes(std::span(npz.data(), npz.size()));
    for (const auto &entry :
         support::listZipEntries(archive).value_or(std::vector<support::ZipEntry>()))
      if (auto data = support::findZipData(archive, entry); data && !entry.isCompressed())
        files[entry.name] = {reinterpret_cast<const char *>(data->data()), data->size()};
  }

  StringRef bytes(StringRef name) { return contents(name, "'|S"); }

  std::vector<uint64_t> numbers(StringRef name, size_t count) {
    StringRef data = contents(name, "'<i8'");
    isIntact &= data.size() == 8 * count;
    std::vector<uint64_t> values(count);
    for (size_t i = 0; isIntact && i < count; ++i)
      values[i] = llvm::support::endian::read64le(data.data() + 8 * i);
    return values;
  }

  /// `kind` is "input" or "output".
  std::vector<artifact::NpuPort> ports(const std::string &kind) {
    constexpr size_t kRank = 6;
    size_t count = contents(kind + "_offset", "'<i8'").size() / 8;
    std::vector<uint64_t> offsets = numbers(kind + "_offset", count),
                          shapes = numbers(kind + "_shape", kRank * count);
    isIntact &= numbers(kind + "_region", count) == std::vector<uint64_t>(count, 1);
    std::vector<artifact::NpuPort> found;
    for (auto [i, offset] : llvm::enumerate(offsets))
      found.push_back({offset, llvm::product_of(ArrayRef(shapes).slice(kRank * i, kRank))});
    return found;
  }

  /// Whether all that was asked for had the expected form.
  bool isIntact = true;

private:
  /// What follows the header of a .npy file of version 1, which must mention `type`.
  StringRef contents(StringRef name, StringRef type) {
    constexpr size_t kPrefixBytes = 10;
    StringRef file = files.lookup((name + ".npy").str());
    size_t header =
        file.size() < kPrefixBytes ? 0 : llvm::support::endian::read16le(&file.data()[8]);
    isIntact &=
        file.starts_with("\x93NUMPY\x01") && file.substr(kPrefixBytes, header).contains(type);
    return file.substr(kPrefixBytes + header);
  }

  llvm::StringMap<StringRef> files;
};
} // namespace

/// Where Vela lies if it was installed with this compiler, from a wheel or in a source tree.
static std::string findBesideCompiler() {
  using llvm::sys::path::parent_path;
  std::string compiler = fs::getMainExecutable(nullptr, nullptr);
  StringRef folder = parent_path(compiler), tree = parent_path(parent_path(folder));
  SmallVector<std::string> places{(folder + "/vela").str()};
  if (size_t end = folder.rfind("/lib/python3"); end != StringRef::npos)
    places.push_back((folder.take_front(end) + "/bin/vela").str());
  if (fs::exists(tree + "/requirements/dev.txt"))
    places.push_back((tree + "/.venv/bin/vela").str());
  auto found =
      llvm::find_if(places, [](const std::string &place) { return fs::can_execute(place); });
  return found == places.end() ? "" : *found;
}

Expected<Vela> Vela::find(StringRef path) {
  auto fail = [](const Twine &problem) {
    return createStringError("the NPU target needs Arm's Vela " + kVelaVersion + ", but " +
                             problem + "; install it with 'pip install ethos-u-vela==" +
                             kVelaVersion + "', and name it with --vela if it is not on the PATH");
  };
  std::string found = path.empty() ? findBesideCompiler() : path.str();
  // This leaves alone a name with a folder in it.
  auto program = llvm::sys::findProgramByName(found.empty() ? "vela" : found);
  if (!program || !fs::can_execute(*program))
    return fail(path.empty() ? "it was not found" : "'" + path.str() + "' is no program");
  Expected<std::string> version = Workspace().run({*program, "--version"});
  if (!version)
    return fail("'" + *program + "' does not run (" + llvm::toString(version.takeError()) + ")");
  if (StringRef(*version).trim() != kVelaVersion)
    return fail("'" + *program + "' has the version '" +
                StringRef(*version).trim().split('\n').first + "'");
  return Vela{*program};
}

/// Zero if the summary, which is a line of names and a line of values, does not say.
static uint64_t readCycles(StringRef summary) {
  SmallVector<StringRef> names, values;
  summary.split('\n').first.split(names, ',');
  summary.split('\n').second.split(values, ',');
  uint64_t cycles = 0;
  for (auto [name, value] : llvm::zip(names, values))
    if (name.trim() == "cycles_total" && value.trim().getAsInteger(10, cycles))
      return 0;
  return cycles;
}

Expected<Program> Vela::compile(StringRef tosa, const Npu &npu) const {
  Workspace workspace;
  if (llvm::Error error = workspace.write("region.tosa", tosa))
    return error;
  std::string source = workspace.path("region.tosa"), folder = workspace.path("."),
              sram = std::to_string(npu.sramBytes.value_or(0));
  SmallVector<StringRef> command{path, source, "--output-format", "raw", "--output-dir", folder};
  command.append({"--accelerator-config", npu.name, "--config", "Arm/vela.ini"});
  command.append({"--system-config", npu.systemConfig, "--memory-mode", npu.memoryMode});
  if (npu.sramBytes)
    command.append({"--arena-cache-size", sram});
  Expected<std::string> log = workspace.run(command);
  if (!log)
    return log.takeError();

  std::string npz = workspace.read("region_vela.npz");
  RawOutput raw(npz);
  Program program{raw.bytes("cmd_data").str(),
                  raw.bytes("weight_data").str(),
                  {.inputs = raw.ports("input"),
                   .outputs = raw.ports("output"),
                   .scratchBytes = raw.numbers("scratch_size", 1)[0],
                   .fastScratchBytes = raw.numbers("scratch_fast_size", 1)[0],
                   .isScratchInSram = npu.isScratchInSram,
                   .estimatedCycles =
                       readCycles(workspace.read("region_summary_" + npu.systemConfig + ".csv"))}};
  if (!raw.isIntact)
    return createStringError("it wrote no command stream");
  // NumPy stores an empty string as one byte.
  if (program.constants.size() == 1)
    program.constants.clear();
  return program;
}

} // namespace ingot::npu
