// The files beside a model that hold its weights. They must lie in the model's folder.

#ifndef INGOT_LIB_FRONTENDS_DATAFILES_H
#define INGOT_LIB_FRONTENDS_DATAFILES_H

#include "lib/frontends/MappedFile.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringMap.h"

namespace ingot::frontends {

class DataFiles {
public:
  explicit DataFiles(FileLineColLoc model) : model(model) {}

  /// The file `name`, if it holds `length` bytes at `offset`, and otherwise null. A file's fault is
  /// reported only once. `error` opens a message about the tensor, as in "tensor 'w' ".
  const MappedFile *find(StringRef name, uint64_t offset, uint64_t length,
                         function_ref<InFlightDiagnostic()> error);
  /// Gives back every page that reading touched.
  void releasePages() const;

private:
  std::shared_ptr<MappedFile> open(StringRef name);

  FileLineColLoc model;
  /// Null for a file whose fault has been reported.
  llvm::StringMap<std::shared_ptr<MappedFile>> files;
};

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_DATAFILES_H
