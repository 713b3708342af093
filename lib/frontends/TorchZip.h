// A zip archive as torch writes them: one top folder, and no compression.

#ifndef INGOT_LIB_FRONTENDS_TORCHZIP_H
#define INGOT_LIB_FRONTENDS_TORCHZIP_H

#include "lib/frontends/MappedFile.h"
#include "lib/support/Failure.h"
#include "lib/support/Zip.h"

#include "llvm/ADT/StringMap.h"

namespace ingot::frontends {

class TorchZip {
public:
  explicit TorchZip(std::shared_ptr<MappedFile> file) : file(std::move(file)) {}

  support::Failure readDirectory();
  /// Names leave out the top folder.
  bool contains(StringRef name) const { return entries.contains(name); }
  bool isEmpty(StringRef name) const { return contains(name) && entries.at(name).size == 0; }
  /// The sorted names in `folder` that end in `suffix`, without either.
  SmallVector<StringRef> entriesIn(StringRef folder, StringRef suffix = "") const;
  /// Where the entry lies in the file, once it has matched its checksum.
  llvm::Expected<StringRef> contents(StringRef name);

private:
  std::shared_ptr<MappedFile> file;
  llvm::StringMap<support::ZipEntry> entries;
};

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_TORCHZIP_H
