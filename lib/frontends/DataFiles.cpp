// Finds and maps a model's data files.

#include "lib/frontends/DataFiles.h"
#include "lib/frontends/Confinement.h"
#include "lib/support/Contents.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Path.h"

namespace ingot::frontends {
namespace path = llvm::sys::path;

std::shared_ptr<MappedFile> DataFiles::open(StringRef name) {
  SmallString<128> shown(path::is_absolute(name) ? "" : path::parent_path(model.getFilename()));
  path::append(shown, name);
  auto refuse = [&](const Twine &reason) {
    emitError(model) << "cannot read the data file '" << shown << "': " << reason;
    return nullptr;
  };
  llvm::Expected<std::shared_ptr<MappedFile>> file = openBeside(model.getFilename(), name);
  if (!file)
    return refuse(llvm::toString(file.takeError()) +
                  "; it holds the model's weights, and must be kept beside it");
  // These files have no header, so any bytes would do as weights. Empty tensors need none.
  StringRef bytes = (*file)->bytes();
  if (auto standIn = support::describeStandIn(bytes); standIn && !bytes.empty())
    return refuse("it is " + Twine(*standIn));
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
            << "', which " << (size ? "has only " + std::to_string(size) : "is empty")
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
