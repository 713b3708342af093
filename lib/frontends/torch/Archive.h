// The zip archive that torch.export.save writes: one program, and the storages of its weights.

#ifndef INGOT_LIB_FRONTENDS_TORCH_ARCHIVE_H
#define INGOT_LIB_FRONTENDS_TORCH_ARCHIVE_H

#include "dialects/graph/Builder.h"
#include "lib/frontends/TorchZip.h"
#include "lib/frontends/torch/Program.h"

namespace ingot::frontends::torch {

class Archive {
public:
  explicit Archive(const std::shared_ptr<MappedFile> &file) : file(file), zip(file) {}

  /// Reads the program, or says what else the file is and how to get one that serves.
  support::Failure read(Program &program);
  /// A weight as a constant, which points into the file unless its elements lie apart there.
  /// The error is worded to follow the weight's name.
  llvm::Expected<Value> load(graph::Builder &b, const StoredTensor &weight, StringRef name);
  /// All of the memory that a weight is a view of. Empty if that cannot be read.
  StringRef storageOf(const StoredTensor &weight) {
    return llvm::expectedToOptional(zip.contents(weight.entry)).value_or("");
  }

private:
  support::Failure describeOtherKind() const;

  std::shared_ptr<MappedFile> file;
  TorchZip zip;
  /// The weights whose elements overlap, which are copied out.
  llvm::DenseSet<const StoredTensor *> expanded;
  int64_t expandedBytes = 0;
};

/// The first and the past-the-last element of its storage that a weight touches. Nothing unless its
/// layout consists of sound numbers.
std::optional<std::pair<int64_t, int64_t>> findSpan(const TensorMeta &meta);

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_ARCHIVE_H
