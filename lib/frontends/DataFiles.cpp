// Finds, confines and maps a model's data files.

#include "lib/frontends/DataFiles.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace ingot::frontends {
namespace path = llvm::sys::path;

static bool isInside(StringRef file, StringRef folder) {
  return !folder.empty() && file.consume_front(folder) &&
         (folder.ends_with("/") || file.starts_with("/"));
}

/// Empty if the path leads nowhere.
static SmallString<128> resolveLinks(const Twine &name) {
  SmallString<128> resolved;
  if (llvm::sys::fs::real_path(name, resolved))
    resolved.clear();
  return resolved;
}

/// The confinement keeps a model from copying any of the user's files into the compiled module.
std::shared_ptr<MappedFile> DataFiles::open(StringRef relativePath) {
  StringRef modelPath = model.getFilename(), folder = path::parent_path(modelPath);
  SmallString<128> normal = relativePath, joined = folder;
  path::remove_dots(normal, /*remove_dot_dot=*/true);
  if (normal.empty() || path::is_absolute(normal) || *path::begin(normal) == ".." ||
      relativePath.contains('\0')) {
    emitError(model) << "the data file '" << relativePath << "' must lie in the model's folder";
    return nullptr;
  }
  path::append(joined, normal);

  // In a Hugging Face cache the model and its data are both links, into one other folder.
  SmallString<128> target = resolveLinks(joined);
  if (!target.empty() && !isInside(target, resolveLinks(folder.empty() ? "." : folder)) &&
      !isInside(target, path::parent_path(resolveLinks(modelPath)))) {
    emitError(model) << "the data file '" << joined << "' is a link to '" << target
                     << "', outside the model's folder; copy it there instead";
    return nullptr;
  }

  llvm::Expected<std::shared_ptr<MappedFile>> file =
      MappedFile::open(target.empty() ? joined : target);
  if (!file) {
    emitError(model) << "cannot read the data file '" << joined
                     << "': " << llvm::toString(file.takeError())
                     << "; it holds the model's weights, and must be kept beside it";
    return nullptr;
  }
  return *file;
}

const MappedFile *DataFiles::find(StringRef name, uint64_t offset, uint64_t length,
                                  function_ref<InFlightDiagnostic()> error) {
  auto [entry, isNew] = files.try_emplace(name);
  std::shared_ptr<MappedFile> &file = entry->second;
  if (isNew)
    file = open(name);
  size_t size = file ? file->bytes().size() : 0;
  if (file && (offset > size || length > size - offset)) {
    file = nullptr;
    error() << "needs " << length << " bytes at offset " << offset << " of the data file '" << name
            << "', which has only " << size
            << "; that file is truncated, or belongs to another model";
  }
  return file.get();
}

void DataFiles::releasePages() const {
  for (const auto &entry : files)
    if (entry.second)
      entry.second->release(entry.second->bytes());
}

} // namespace ingot::frontends
