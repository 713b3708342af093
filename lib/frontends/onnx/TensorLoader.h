// Turns ONNX tensors into the values of constants, wherever and however their elements are stored.

#ifndef INGOT_LIB_FRONTENDS_ONNX_TENSORLOADER_H
#define INGOT_LIB_FRONTENDS_ONNX_TENSORLOADER_H

#include "dialects/graph/GraphOps.h"
#include "lib/frontends/DataFiles.h"
#include "lib/frontends/Fingerprint.h"
#include "lib/frontends/onnx/Model.h"

namespace ingot::frontends::onnx {

/// The element type for a TensorProto.DataType, or null if the graph dialect has none.
Type convertDataType(MLIRContext *context, int64_t dataType);
/// ONNX's name for it, such as "float8e4m3fn".
std::string dataTypeName(int64_t dataType);

// Integers of 2 and 4 bits are packed in a file, and take a byte each once they are loaded. While
// importing, their values carry a mark, because QuantizeLinear takes its range from their type.

/// Like convertDataType, but gives si8 or ui8 for a packed type.
Type convertStoredType(MLIRContext *context, int64_t dataType);
/// The width of a packed type, and 0 for any other.
unsigned packedBitsOf(int64_t dataType);
unsigned packedBitsOf(Value value);
/// Gives `value`, which may be null, and marks it unless `bits` is 0.
Value markPacked(Value value, unsigned bits);
/// Removes the marks from the finished IR.
void forgetPacking(Operation *root);
/// "si4" for an si8 that holds 4 bits.
std::string storedName(Type element, unsigned packedBits);

class TensorLoader {
public:
  /// `model` names `file`. Each tensor that is loaded is added to `fingerprint`.
  TensorLoader(FileLineColLoc model, std::shared_ptr<MappedFile> file, Fingerprint &fingerprint)
      : modelFile(std::move(file)), fingerprint(fingerprint), dataFiles(model) {}

  /// Null after an error at `location`. Each tensor is loaded only once, however often a loop's
  /// body or a function is imported, and a fault of a data file is reported only once.
  ElementsAttr load(const TensorProto &tensor, StringRef name, Location location);
  /// Gives back every page that loading touched.
  void releasePages();

private:
  /// A tensor's row-major bytes: a part of `file`, or without one, `decoded`.
  struct Bytes {
    const MappedFile *file = nullptr;
    StringRef mapped;
    std::string decoded;

    StringRef view() const { return file ? mapped : StringRef(decoded); }
  };
  using ErrorFn = function_ref<InFlightDiagnostic()>;

  ElementsAttr loadAfresh(const TensorProto &tensor, StringRef name, Location location);
  /// `type` is that of the bytes in the file.
  FailureOr<Bytes> readEmbedded(const TensorProto &tensor, graph::TensorType type, ErrorFn error);
  FailureOr<Bytes> readExternal(const TensorProto &tensor, graph::TensorType type, ErrorFn error);

  std::shared_ptr<MappedFile> modelFile;
  Fingerprint &fingerprint;
  llvm::DenseMap<const TensorProto *, ElementsAttr> loaded;
  DataFiles dataFiles;
};

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_TENSORLOADER_H
