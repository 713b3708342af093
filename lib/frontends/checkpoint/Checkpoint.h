// A checkpoint of any format, as a flat list of named tensors.

#ifndef INGOT_LIB_FRONTENDS_CHECKPOINT_CHECKPOINT_H
#define INGOT_LIB_FRONTENDS_CHECKPOINT_CHECKPOINT_H

#include "lib/frontends/checkpoint/Tensor.h"

#include "mlir/IR/MLIRContext.h"

namespace ingot::frontends::checkpoint {

/// `{"model": {"fc.weight": t}}` has one entry, "model.fc.weight", whose scope is "model.".
struct Entry {
  std::string name;
  Tensor tensor;
  /// The path of the state dict that holds it: empty, or a start of `name` that ends in a dot.
  std::string scope;
  /// Other names that the checkpoint records for it, without the scope.
  SmallVector<std::string, 0> aliases;
  /// Whether it seems to be an optimizer's, in a format that stores those among the weights.
  bool isTrainingState = false;
};

using Entries = std::vector<Entry>;

/// Reads a file, an index of shards, or a folder. A file's format is told by its content.
llvm::Expected<Entries> readCheckpoint(MLIRContext *context, StringRef path);

// The formats.

using File = std::shared_ptr<MappedFile>;

llvm::Expected<Entries> readSafetensors(const File &file);
llvm::Expected<Entries> readTorchZip(const File &file);
/// What Paddle writes, and what torch wrote before 1.6.
llvm::Expected<Entries> readPickleFile(const File &file);
llvm::Expected<Entries> readMindSpore(const File &file);
/// MindSpore also writes safetensors.
void markMindSporeTrainingState(Entries &entries);
/// Those of the files at `paths` that are variables. There may be none.
llvm::Expected<Entries> readPaddleVariables(MLIRContext *context, ArrayRef<std::string> paths);

} // namespace ingot::frontends::checkpoint

#endif // INGOT_LIB_FRONTENDS_CHECKPOINT_CHECKPOINT_H
