// Tells a checkpoint's format, joins shards, and finds the checkpoint in a folder.

#include "lib/frontends/checkpoint/Checkpoint.h"
#include "lib/frontends/Confinement.h"
#include "lib/frontends/Json.h"
#include "lib/frontends/Problem.h"
#include "lib/support/Contents.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <map>
#include <set>

namespace ingot::frontends::checkpoint {
namespace fs = llvm::sys::fs;
namespace paths = llvm::sys::path;

/// The upper half of the header's length is zero, and the header is an object.
static bool isSafetensors(StringRef bytes) {
  return bytes.substr(4).starts_with(StringLiteral::withInnerNUL("\0\0\0\0{"));
}

/// The first bytes of the binary formats can spell the start of JSON, but are no text.
static bool isIndex(StringRef bytes) {
  return support::startsAsText(bytes) && support::startOfText(bytes).starts_with('{');
}

static llvm::Expected<Entries> readSingleFile(const File &file) {
  StringRef bytes = file->bytes();
  if (isSafetensors(bytes))
    return readSafetensors(file);
  if (bytes.starts_with("PK\x03\x04"))
    return readTorchZip(file);
  if (bytes.starts_with("\x80"))
    return readPickleFile(file);
  if (std::optional<std::string_view> description = support::describeUnreadableText(bytes))
    return problem("the file is {0}", *description);
  // The tag of its first record.
  if (bytes.starts_with("\n"))
    return readMindSpore(file);
  if (bytes.substr(257).starts_with("ustar"))
    return problem("the file is a tar archive; unpack it, or if it is from the first releases of "
                   "PyTorch, load it there and save it again");
  if (bytes.starts_with(std::string(16, '\0')))
    return problem("the file seems to hold Paddle's tensors without their names, as a .pdiparams "
                   "does; use a .pdparams, or the folder that has a file for each variable");
  return problem("the file is no checkpoint that Ingot reads: safetensors or an index of shards, "
                 "or what torch.save, paddle.save or mindspore.save_checkpoint writes unencrypted");
}

//===----------------------------------------------------------------------===//
// Shards
//===----------------------------------------------------------------------===//

/// The shard of each tensor.
using Index = std::map<std::string, std::string, std::less<>>;

static llvm::Expected<Index> readIndex(StringRef text) {
  llvm::Expected<JsonDocument> document = parseJson(text);
  if (!document)
    return problem("the index {0}", llvm::toString(document.takeError()));
  support::Failure ignored;
  Field map = Field(document->get(), "", ignored)["weight_map"];
  if (!map.isObject())
    return problem("the file is JSON, but no index of shards: it has no 'weight_map'");
  Index index;
  for (Field member : map.members()) {
    StringRef shard = member.asText().value_or("");
    if (shard.empty())
      return problem("the index names no shard for '{0}'", member.key());
    index[member.key().str()] = shard;
  }
  return index;
}

static llvm::Expected<Entries> readShards(StringRef indexPath, Index index) {
  std::set<std::string> shards;
  for (const auto &[name, shard] : index)
    shards.insert(shard);
  Entries all;
  llvm::StringSet<> found;
  SmallVector<std::string> problems;
  for (const std::string &shard : shards) {
    llvm::Expected<File> file = openBeside(indexPath, shard);
    llvm::Expected<Entries> entries = file ? readSingleFile(*file) : file.takeError();
    if (!entries) {
      problems.push_back("the shard '" + shard + "': " + llvm::toString(entries.takeError()));
      continue;
    }
    for (Entry &entry : *entries)
      if (auto listed = index.find(entry.name); listed == index.end() || listed->second == shard) {
        found.insert(entry.name);
        all.push_back(std::move(entry));
      }
  }
  if (!problems.empty())
    return problem("cannot read {0}", llvm::join(problems, "; and "));
  for (const auto &[name, shard] : index)
    if (!found.contains(name))
      return problem("the index puts '{0}' in the shard '{1}', which lacks it", name, shard);
  return all;
}

static llvm::Expected<Entries> readFile(StringRef path) {
  llvm::Expected<File> file = MappedFile::open(path);
  if (!file)
    return problem("cannot read the checkpoint: {0}", llvm::toString(file.takeError()));
  if (!isIndex((*file)->bytes()))
    return readSingleFile(*file);
  llvm::Expected<Index> index = readIndex((*file)->bytes());
  if (!index)
    return index.takeError();
  return readShards(path, std::move(*index));
}

//===----------------------------------------------------------------------===//
// Folders
//===----------------------------------------------------------------------===//

/// In a folder, names tell the weights from what a trainer saves beside them in the same formats.
static bool isNamedAsWeights(StringRef name) {
  name.consume_back(".index.json");
  auto starts = [&](StringRef start) { return name.starts_with(start); };
  return llvm::is_contained({".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".pdparams"},
                            paths::extension(name)) &&
         llvm::none_of(ArrayRef<StringRef>{".", "optimizer", "scheduler", "scaler", "rng_state",
                                           "training_args", "openvino_"},
                       starts);
}

/// The checkpoints among `files`, without their shards.
static std::set<std::string> findCheckpoints(ArrayRef<std::string> files) {
  std::set<std::string> names;
  for (StringRef file : files)
    if (isNamedAsWeights(paths::filename(file)))
      names.insert(paths::filename(file).str());
  std::vector<std::string> damaged;
  for (StringRef path : files) {
    if (!path.ends_with(".index.json"))
      continue;
    std::optional<File> file = llvm::expectedToOptional(MappedFile::open(path));
    if (auto index = llvm::expectedToOptional(readIndex(file ? (*file)->bytes() : "")))
      for (const auto &[name, shard] : *index)
        names.erase(shard);
    else
      damaged.push_back(paths::filename(path).str());
  }
  // Hugging Face's repositories often have the same weights in both formats.
  for (auto [safe, pickled] : {std::pair<std::string, std::string>{"model", "pytorch_model"},
                               {"diffusion_pytorch_model", "diffusion_pytorch_model"}})
    if (names.contains(safe + ".safetensors") || names.contains(safe + ".safetensors.index.json"))
      std::erase_if(names, [&](StringRef name) { return name.starts_with(pickled + ".bin"); });
  // The others may be its shards, and reading it says what is wrong.
  for (const std::string &index : damaged)
    if (names.contains(index))
      return {index};
  return names;
}

static llvm::Expected<Entries> readFolder(MLIRContext *context, StringRef folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::directory_iterator next(folder, error), end; !error && next != end;
       next.increment(error))
    if (!fs::is_directory(next->path()))
      files.push_back(next->path());
  if (error)
    return problem("cannot read the folder: {0}", error.message());
  llvm::sort(files);

  std::set<std::string> names = findCheckpoints(files);
  if (names.size() > 1)
    return problem("the folder holds {0} checkpoints ({1}); name one of them", names.size(),
                   llvm::join(names, ", "));
  if (names.size() == 1) {
    llvm::Expected<Entries> entries = readFile((folder + "/" + *names.begin()).str());
    if (!entries)
      return problem("{0}: {1}", *names.begin(), llvm::toString(entries.takeError()));
    return entries;
  }
  llvm::Expected<Entries> variables = readPaddleVariables(context, files);
  if (variables && variables->empty())
    return problem("the folder holds no file that is named as a checkpoint is, and no variable of "
                   "Paddle; name the checkpoint's own file");
  return variables;
}

llvm::Expected<Entries> readCheckpoint(MLIRContext *context, StringRef path) {
  return fs::is_directory(path) ? readFolder(context, path) : readFile(path);
}

} // namespace ingot::frontends::checkpoint
