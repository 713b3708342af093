// A tensor in a checkpoint. Nothing of it is read until a model asks for its value.

#ifndef INGOT_LIB_FRONTENDS_CHECKPOINT_TENSOR_H
#define INGOT_LIB_FRONTENDS_CHECKPOINT_TENSOR_H

#include "lib/frontends/MappedFile.h"

#include "mlir/IR/Types.h"
#include "llvm/ADT/APFloat.h"

#include <functional>

namespace ingot::frontends::checkpoint {

/// An element type, with each format's name for it.
struct Dtype {
  enum Kind : uint8_t { Bool, Signed, Unsigned, Float };

  /// Null if no type has that name in `column`.
  static const Dtype *find(StringRef Dtype::*column, StringRef name);
  static const Dtype &of(Type element);

  /// As the graph dialect spells it.
  StringRef name;
  Kind kind;
  int64_t width;
  StringRef safetensors, torch, torchStorage, numpy, mindspore;
  llvm::APFloat::Semantics semantics = llvm::APFloat::S_IEEEdouble;
};

/// Gives the bytes that a tensor's elements lie in.
using Storage = std::function<llvm::Expected<AsmResourceBlob>()>;

/// The `pieces` of a file, one after the other. A single one stays mapped.
Storage storageIn(std::shared_ptr<MappedFile> file, SmallVector<StringRef, 1> pieces);

/// The bytes of a dense tensor. Nothing for a shape that no tensor can have.
std::optional<int64_t> byteSizeOf(ArrayRef<int64_t> shape, int64_t width);

struct Tensor {
  /// `reason` is worded to follow the tensor's name.
  static Tensor unreadable(const Twine &reason) { return {.reason = reason.str()}; }

  /// The elements in row-major order, converted to `element`. They stay in the file if they are
  /// there in that form. The error is worded to follow the tensor's name.
  llvm::Expected<AsmResourceBlob> read(Type element) const;

  /// Null if it is unreadable.
  const Dtype *dtype = nullptr;
  SmallVector<int64_t, 4> shape;
  Storage storage;
  /// These count elements. Without strides it is row-major.
  SmallVector<int64_t, 4> strides;
  int64_t offset = 0;
  std::string reason;
};

} // namespace ingot::frontends::checkpoint

#endif // INGOT_LIB_FRONTENDS_CHECKPOINT_TENSOR_H
