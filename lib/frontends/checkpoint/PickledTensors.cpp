// The arguments are those of torch._utils' _rebuild functions, and of ndarray.__setstate__.

#include "lib/frontends/checkpoint/PickledTensors.h"
#include "lib/frontends/Problem.h"

#include "llvm/ADT/StringSwitch.h"

namespace ingot::frontends::checkpoint {

constexpr size_t kMaxAxes = 64;
/// A parameter wraps a tensor of a device, which wraps a plain one.
constexpr int kMaxWrappers = 4;
constexpr StringLiteral kDamaged = "is damaged: it is not described as a tensor is";

static bool readIntegers(const Object &tuple, SmallVectorImpl<int64_t> &values) {
  if (tuple.kind != Object::Sequence || tuple.items.size() > kMaxAxes)
    return false;
  for (const Object *item : tuple.items)
    values.push_back(item->integer);
  return llvm::all_of(tuple.items, [](auto *item) { return item->kind == Object::Integer; });
}

//===----------------------------------------------------------------------===//
// NumPy
//===----------------------------------------------------------------------===//

namespace {
/// Protocol 2 has no bytes, so it writes each as the character of that number, in UTF-8.
struct Piece {
  StringRef text;
  bool isEncoded = false;
};

struct Array {
  Tensor tensor;
  Piece piece;
};
} // namespace

static Storage storageOf(const File &file, const SmallVector<Piece, 1> &pieces) {
  if (llvm::none_of(pieces, std::mem_fn(&Piece::isEncoded)))
    return storageIn(file, llvm::map_to_vector<1>(pieces, std::mem_fn(&Piece::text)));
  return [file, pieces]() -> llvm::Expected<AsmResourceBlob> {
    auto bytes = std::make_unique<std::string>();
    for (auto [text, isEncoded] : pieces) {
      for (size_t i = 0; i < text.size(); ++i) {
        char byte = text[i];
        if (isEncoded && (byte & 0x80)) {
          ++i;
          if ((byte & 0xfe) != 0xc2 || i == text.size() || (text[i] & 0xc0) != 0x80)
            return problem("its bytes are damaged");
          byte = char((byte & 3) << 6 | (text[i] & 0x3f));
        }
        bytes->push_back(byte);
      }
      file->release(text);
    }
    ArrayRef<char> data(bytes->data(), bytes->size());
    return AsmResourceBlob(
        data, /*dataAlignment=*/1, [owner = std::move(bytes)](void *, size_t, size_t) {},
        /*dataIsMutable=*/false);
  };
}

static Array readArray(const Object &shape, const Object &type, bool isFortran, const Object &data,
                       const PickleSource &source) {
  StringRef name = type.argument(0).text.take_front(16);
  // NumPy has no bf16, and Paddle has no uint16.
  const Dtype *dtype = name == "u2" && !source.findStorage ? Dtype::find(&Dtype::name, "bf16")
                                                           : Dtype::find(&Dtype::numpy, name);
  if (!dtype)
    return {Tensor::unreadable("has NumPy's dtype '" + name + "', which is not supported")};
  if (type.state && (*type.state)[1].text == ">")
    return {Tensor::unreadable("is big-endian, which is not supported")};

  bool isEncoded = data.calleeIn("_codecs") == "encode";
  Piece piece{isEncoded ? data.argument(0).text : data.text, isEncoded};
  Tensor tensor{dtype, {}, storageOf(source.file, {piece})};
  std::optional<int64_t> size =
      readIntegers(shape, tensor.shape) ? byteSizeOf(tensor.shape, dtype->width) : std::nullopt;
  auto stored = int64_t(piece.text.size());
  if (!size || stored < *size || stored > *size * (isEncoded ? 2 : 1))
    return {Tensor::unreadable(kDamaged)};
  if (int64_t stride = 1; isFortran)
    for (int64_t extent : tensor.shape)
      tensor.strides.push_back(std::exchange(stride, stride * extent));
  return {tensor, piece};
}

static std::optional<Array> findArray(const Object &object, const PickleSource &source) {
  StringRef callee = object.calleeIn("numpy");
  if (callee == "_frombuffer")
    return readArray(object.argument(2), object.argument(1), object.argument(3).text == "F",
                     object.argument(0), source);
  if (callee != "_reconstruct" || !object.state)
    return std::nullopt;
  const Object &state = *object.state;
  return readArray(state[1], state[2], state[3].integer != 0, state[4], source);
}

Tensor joinSlices(const Object &shape, ArrayRef<const Object *> slices,
                  const PickleSource &source) {
  Tensor whole;
  SmallVector<Piece, 1> pieces;
  DenseSet<const char *> seen;
  int64_t count = 0;
  for (const Object *slice : slices) {
    std::optional<Array> array = findArray(*slice, source);
    if (!array || array->tensor.shape.size() != 1 ||
        (whole.dtype && whole.dtype != array->tensor.dtype) ||
        !seen.insert(array->piece.text.data()).second)
      return Tensor::unreadable("is damaged: one of its slices is missing or does not fit");
    whole.dtype = array->tensor.dtype;
    count += array->tensor.shape[0];
    pieces.push_back(array->piece);
  }
  if (!whole.dtype || !readIntegers(shape, whole.shape) || byteSizeOf(whole.shape, 1) != count)
    return Tensor::unreadable("is damaged: its slices do not fill its shape");
  whole.storage = storageOf(source.file, pieces);
  return whole;
}

//===----------------------------------------------------------------------===//
// PyTorch
//===----------------------------------------------------------------------===//

// A persistent id is ("storage", class, key, device, count), and before 1.6 also a view of it,
// (key, offset, count) or None. The device says nothing about the bytes.

int64_t storageWidth(const Object &persistent) {
  StringRef name = persistent.argument(1).text;
  if (const Dtype *dtype = Dtype::find(&Dtype::torchStorage, name))
    return dtype->width;
  return llvm::StringSwitch<int64_t>(name)
      .Cases({"UntypedStorage", "QInt8Storage", "QUInt8Storage", "QUInt4x2Storage"}, 1)
      .Case("QInt32Storage", 4)
      .Case("ComplexFloatStorage", 8)
      .Case("ComplexDoubleStorage", 16)
      .Default(0);
}

static Tensor readStrided(const Object &arguments, bool hasDtype, const PickleSource &source) {
  const Object &id = arguments[0];
  if (id.kind != Object::Persistent || !source.findStorage)
    return Tensor::unreadable("was saved with pickle itself; save it with torch.save");
  StringRef name = (hasDtype ? arguments[6] : id.argument(1)).text.take_front(64);
  Tensor tensor{Dtype::find(hasDtype ? &Dtype::torch : &Dtype::torchStorage, name)};
  if (!tensor.dtype)
    return Tensor::unreadable("has the type " + name + ", which is not supported");
  if (!arguments[hasDtype ? 7 : 6].entries.empty())
    return Tensor::unreadable("is a negated view; call resolve_neg() before it is saved");
  if (arguments[1].kind != Object::Integer || !readIntegers(arguments[2], tensor.shape) ||
      !readIntegers(arguments[3], tensor.strides) || tensor.shape.size() != tensor.strides.size() ||
      llvm::AddOverflow(arguments[1].integer, id.argument(5)[1].integer, tensor.offset))
    return Tensor::unreadable(kDamaged);
  tensor.storage = source.findStorage(id.argument(2).text);
  return tensor;
}

static std::optional<Tensor> findTensor(const Object &object, const PickleSource &source,
                                        int depth) {
  if (std::optional<Array> array = findArray(object, source))
    return array->tensor;
  StringRef form = object.calleeIn("torch");
  if (!form.consume_front("_rebuild_") || depth > kMaxWrappers)
    return std::nullopt;
  if (llvm::is_contained({"tensor", "tensor_v2", "tensor_v3"}, form))
    return readStrided(*object.arguments, form == "tensor_v3", source);
  if (form.starts_with("parameter") || form.starts_with("device_tensor_from_"))
    return findTensor(object.argument(0), source, depth + 1);
  // A tensor with attributes, or of a subclass that stores its elements as any other does.
  if (form.starts_with("from_type"))
    return findTensor(
        {.kind = Object::Call, .callee = &object.argument(0), .arguments = &object.argument(2)},
        source, depth + 1);
  if (form.starts_with("meta_tensor"))
    return Tensor::unreadable("has no values: it was saved from the meta device");
  if (form.starts_with("sparse"))
    return Tensor::unreadable("is sparse; call to_dense() before it is saved");
  if (form == "qtensor")
    return Tensor::unreadable("is quantized; call dequantize() before it is saved");
  return Tensor::unreadable("is of a tensor subclass, such as DTensor; save a plain tensor");
}

std::optional<Tensor> findTensor(const Object &object, const PickleSource &source) {
  return findTensor(object, source, 0);
}

} // namespace ingot::frontends::checkpoint
