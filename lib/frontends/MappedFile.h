// A file mapped for reading, whose pages count towards the compiler's memory only while in use.

#ifndef INGOT_LIB_FRONTENDS_MAPPEDFILE_H
#define INGOT_LIB_FRONTENDS_MAPPEDFILE_H

#include "dialects/graph/Dim.h"

#include "mlir/IR/AsmState.h"
#include "llvm/Support/Error.h"

#include <memory>

namespace ingot::frontends {

class MappedFile : public std::enable_shared_from_this<MappedFile> {
public:
  /// The error is a reason without the path, such as "it is a directory".
  static llvm::Expected<std::shared_ptr<MappedFile>> open(StringRef path);

  MappedFile(const MappedFile &) = delete;
  MappedFile &operator=(const MappedFile &) = delete;
  ~MappedFile();

  StringRef bytes() const { return contents; }
  /// Gives back the pages under `part` of the bytes. They stay readable, from the file.
  void release(StringRef part) const;
  /// The same for whichever file holds `bytes`, if any does.
  static void releaseIfMapped(StringRef bytes);
  /// The CRC-32 of `part` of the bytes, which are given back as they are read.
  uint32_t checksum(StringRef part) const;
  /// `part` of the bytes as a blob, which keeps the file mapped and releases them when it dies.
  AsmResourceBlob share(StringRef part) const;

private:
  explicit MappedFile(StringRef contents);

  StringRef contents;
};

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_MAPPEDFILE_H
