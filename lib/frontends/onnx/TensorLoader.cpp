// Element types, the typed data fields, and external data.

#include "lib/frontends/onnx/TensorLoader.h"
#include "dialects/graph/Constants.h"
#include "lib/frontends/Limits.h"

namespace ingot::frontends::onnx {
using namespace graph;
using Field = TensorProto::Field;

namespace {
struct DataType {
  StringLiteral name;
  enum Kind : uint8_t { Unsupported, Bool, Signed, Unsigned, Float, BrainFloat } kind = Unsupported;
  unsigned bits = 0;
  /// Where the elements are, if not in raw_data.
  Field field = Field::None;
};
} // namespace

/// Indexed by TensorProto.DataType.
static constexpr DataType kDataTypes[] = {
    {"undefined"},
    {"float", DataType::Float, 32, Field::Floats},
    {"uint8", DataType::Unsigned, 8, Field::Int32s},
    {"int8", DataType::Signed, 8, Field::Int32s},
    {"uint16", DataType::Unsigned, 16, Field::Int32s},
    {"int16", DataType::Signed, 16, Field::Int32s},
    {"int32", DataType::Signed, 32, Field::Int32s},
    {"int64", DataType::Signed, 64, Field::Int64s},
    {"string"},
    {"bool", DataType::Bool, 1, Field::Int32s},
    {"float16", DataType::Float, 16, Field::Int32s},
    {"double", DataType::Float, 64, Field::Doubles},
    {"uint32", DataType::Unsigned, 32, Field::UInt64s},
    {"uint64", DataType::Unsigned, 64, Field::UInt64s},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DataType::BrainFloat, 16, Field::Int32s},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", DataType::Unsigned, 4, Field::Int32s},
    {"int4", DataType::Signed, 4, Field::Int32s},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2", DataType::Unsigned, 2, Field::Int32s},
    {"int2", DataType::Signed, 2, Field::Int32s},
};

static bool isKnown(int64_t dataType) { return dataType >= 0 && dataType < std::ssize(kDataTypes); }

std::string dataTypeName(int64_t dataType) {
  return isKnown(dataType) ? kDataTypes[dataType].name.str() : "number " + std::to_string(dataType);
}

Type convertStoredType(MLIRContext *context, int64_t dataType) {
  const DataType &type = kDataTypes[isKnown(dataType) ? dataType : 0];
  mlir::Builder types(context);
  switch (type.kind) {
  case DataType::Unsupported:
    return {};
  case DataType::Bool:
    return types.getI1Type();
  case DataType::Signed:
  case DataType::Unsigned:
    return types.getIntegerType(std::max(type.bits, 8U), type.kind == DataType::Signed);
  case DataType::Float:
    if (type.bits == 16)
      return types.getF16Type();
    return type.bits == 32 ? types.getF32Type() : types.getF64Type();
  case DataType::BrainFloat:
    return types.getBF16Type();
  }
  llvm_unreachable("every kind is handled");
}

Type convertDataType(MLIRContext *context, int64_t dataType) {
  return packedBitsOf(dataType) ? Type() : convertStoredType(context, dataType);
}

constexpr StringLiteral kPackedAttr = "onnx.packed_bits";

unsigned packedBitsOf(int64_t dataType) {
  unsigned bits = isKnown(dataType) ? kDataTypes[dataType].bits : 0;
  return bits == 2 || bits == 4 ? bits : 0;
}

unsigned packedBitsOf(Value value) {
  Operation *op = value.getDefiningOp();
  auto bits = op ? op->getAttrOfType<IntegerAttr>(kPackedAttr) : nullptr;
  return bits ? bits.getInt() : 0;
}

Value markPacked(Value value, unsigned bits) {
  if (value && bits)
    value.getDefiningOp()->setAttr(kPackedAttr,
                                   mlir::Builder(value.getContext()).getI64IntegerAttr(bits));
  return value;
}

void forgetPacking(Operation *root) {
  auto name = StringAttr::get(root->getContext(), kPackedAttr);
  root->walk([&](Operation *op) { op->removeDiscardableAttr(name); });
}

std::string storedName(Type element, unsigned packedBits) {
  std::string name = elementName(element);
  return packedBits ? name.substr(0, 2) + std::to_string(packedBits) : name;
}

/// The first element lies in the lowest bits.
static AsmResourceBlob unpack(StringRef packed, size_t count, unsigned bits, bool isSigned) {
  AsmResourceBlob blob = HeapAsmResourceBlob::allocate(count, 8);
  for (auto [index, byte] : llvm::enumerate(blob.getMutableData())) {
    unsigned field = uint8_t(packed[index * bits / 8]) >> (index * bits % 8) & ((1U << bits) - 1);
    byte = char(isSigned ? llvm::SignExtend32(field, bits) : int32_t(field));
  }
  return blob;
}

FailureOr<TensorLoader::Bytes> TensorLoader::readEmbedded(const TensorProto &tensor,
                                                          graph::TensorType type, ErrorFn error) {
  if (!llvm::is_contained({Field::None, Field::Raw, kDataTypes[tensor.dataType].field},
                          tensor.field))
    return error() << "keeps its elements in a field that is not for "
                   << dataTypeName(tensor.dataType) << ", or in several";

  Bytes bytes;
  if (tensor.pieces.size() == 1)
    bytes = {modelFile.get(), tensor.pieces.front()};
  else
    for (std::string_view piece : tensor.pieces)
      bytes.decoded += piece;

  // Half-precision floats are stored as their bits, so every type takes the low bytes.
  Type element = type.getElementType();
  unsigned bits = element.getIntOrFloatBitWidth();
  for (int64_t value : tensor.integers) {
    // Some writers extend the sign bit of an unsigned value, and some do not of a signed one.
    if (!isBool(element) && !llvm::isIntN(bits, value) && !llvm::isUIntN(bits, value))
      return error() << "holds " << value << ", which does not fit " << elementName(element);
    int64_t stored = isBool(element) ? value != 0 : value;
    bytes.decoded.append(reinterpret_cast<const char *>(&stored), byteWidth(element));
  }

  if (Dim(bytes.view().size()) != type.getByteSize())
    return error() << "has " << bytes.view().size() << " bytes of data, but " << type.str()
                   << " needs " << type.getByteSize().str();
  return bytes;
}

FailureOr<TensorLoader::Bytes> TensorLoader::readExternal(const TensorProto &tensor,
                                                          graph::TensorType type, ErrorFn error) {
  uint64_t needed = type.getByteSize().constant(), offset = 0, length = needed;
  StringRef location;
  for (auto [key, value] : tensor.externalData) {
    if (key == "location")
      location = value;
    else if ((key == "offset" || key == "length") &&
             StringRef(value).getAsInteger(10, key == "offset" ? offset : length))
      return error() << "has '" << StringRef(value) << "' as the " << StringRef(key)
                     << " of its external data, which is not a size";
  }
  if (location.empty())
    return error() << "has external data, but names no file";
  if (length != needed)
    return error() << "has " << length << " bytes of data, but " << type.str() << " needs "
                   << needed;

  const MappedFile *file = dataFiles.find(location, offset, length, error);
  if (!file)
    return failure();
  return Bytes{file, file->bytes().substr(offset, length)};
}

ElementsAttr TensorLoader::load(const TensorProto &tensor, StringRef name, Location location) {
  auto [entry, isNew] = loaded.try_emplace(&tensor);
  if (isNew)
    entry->second = loadAfresh(tensor, name, location);
  return entry->second;
}

ElementsAttr TensorLoader::loadAfresh(const TensorProto &tensor, StringRef name,
                                      Location location) {
  auto error = [&] { return emitError(location) << "tensor '" << name << "' "; };
  auto refuse = [&](const Twine &reason) {
    error() << reason;
    return nullptr;
  };
  Type element = convertStoredType(location.getContext(), tensor.dataType);
  Shape shape(tensor.dims.begin(), tensor.dims.end());
  if (!element)
    return refuse("has the element type " + dataTypeName(tensor.dataType) +
                  ", which is not supported");
  if (tensor.isSegment)
    return refuse("is split into segments, which is not supported");
  if (std::optional<std::string> excess = findStoredExcess(tensor.dims, element))
    return refuse(*excess);

  auto type = graph::TensorType::get(shape, element);
  unsigned bits = packedBitsOf(tensor.dataType);
  auto inFile =
      bits ? graph::TensorType::get({ceilDiv(type.getNumElements(), 8 / bits)}, element) : type;
  FailureOr<Bytes> bytes =
      tensor.isExternal ? readExternal(tensor, inFile, error) : readEmbedded(tensor, inFile, error);
  if (failed(bytes))
    return nullptr;
  if (isBool(element) && llvm::any_of(bytes->view(), [](uint8_t byte) { return byte > 1; })) {
    bytes = Bytes{.decoded = bytes->view().str()};
    for (char &byte : bytes->decoded)
      byte = char(byte != 0);
  }

  fingerprint.add(tensor.dataType);
  fingerprint.addAll(tensor.dims);
  fingerprint.addBulk(bytes->view());
  if (bits)
    return makeElements(
        type,
        unpack(bytes->view(), type.getNumElements().constant(), bits, element.isSignedInteger()),
        name);
  if (bytes->file)
    return makeElements(type, bytes->file->share(bytes->mapped), name);
  return copyElements(type, {bytes->decoded.data(), bytes->decoded.size()}, name);
}

void TensorLoader::releasePages() {
  modelFile->release(modelFile->bytes());
  dataFiles.releasePages();
}

} // namespace ingot::frontends::onnx
