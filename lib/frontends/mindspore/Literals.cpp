// Element types in their two numberings, stored tensors, and attributes.

#include "lib/frontends/mindspore/Literals.h"
#include "dialects/graph/Constants.h"
#include "lib/frontends/Limits.h"

namespace ingot::frontends::mindspore {
using namespace graph;
using graph::Builder;

namespace {
struct DataType {
  StringLiteral name;
  int64_t typeId = -1;
  enum Kind : uint8_t { Unsupported, Bool, Signed, Unsigned, Float, BrainFloat } kind = Unsupported;
  unsigned bits = 0;
};
} // namespace

/// Indexed by TensorProto.DataType. From 17 on, ONNX means other types by these numbers.
static constexpr DataType kDataTypes[] = {
    {"undefined"},
    {"float32", 43, DataType::Float, 32},
    {"uint8", 37, DataType::Unsigned, 8},
    {"int8", 32, DataType::Signed, 8},
    {"uint16", 38, DataType::Unsigned, 16},
    {"int16", 33, DataType::Signed, 16},
    {"int32", 34, DataType::Signed, 32},
    {"int64", 35, DataType::Signed, 64},
    {"string"},
    {"bool", 30, DataType::Bool},
    {"float16", 42, DataType::Float, 16},
    {"float64", 44, DataType::Float, 64},
    {"uint32", 39, DataType::Unsigned, 32},
    {"uint64", 40, DataType::Unsigned, 64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", 45, DataType::BrainFloat},
    {"float64", 44, DataType::Float, 64},
    {"qint4x2"},
};

/// A data file opens with so many bytes, of which the first is 1 for little-endian numbers.
constexpr uint64_t kHeaderSize = 64;

static bool isKnown(int64_t dataType) { return dataType >= 0 && dataType < std::ssize(kDataTypes); }

std::string dataTypeName(int64_t dataType) {
  return isKnown(dataType) ? kDataTypes[dataType].name.str() : "number " + std::to_string(dataType);
}

Type convertDataType(MLIRContext *context, int64_t dataType) {
  const DataType &type = kDataTypes[isKnown(dataType) ? dataType : 0];
  mlir::Builder types(context);
  switch (type.kind) {
  case DataType::Unsupported:
    return {};
  case DataType::Bool:
    return types.getI1Type();
  case DataType::Signed:
  case DataType::Unsigned:
    return types.getIntegerType(type.bits, type.kind == DataType::Signed);
  case DataType::Float:
    if (type.bits == 16)
      return types.getF16Type();
    return type.bits == 32 ? types.getF32Type() : types.getF64Type();
  case DataType::BrainFloat:
    return types.getBF16Type();
  }
  llvm_unreachable("every kind is handled");
}

Type convertTypeId(MLIRContext *context, int64_t typeId) {
  return convertDataType(context,
                         std::ranges::find(kDataTypes, typeId, &DataType::typeId) - kDataTypes);
}

ElementsAttr Literals::load(const TensorProto &tensor, StringRef name, Location location) {
  auto [entry, isNew] = loaded.try_emplace(&tensor);
  if (isNew)
    entry->second = loadAfresh(tensor, name, location);
  return entry->second;
}

ElementsAttr Literals::loadAfresh(const TensorProto &tensor, StringRef name, Location location) {
  auto error = [&] { return emitError(location) << "tensor '" << name << "' "; };
  auto refuse = [&](const Twine &reason) {
    error() << reason;
    return nullptr;
  };
  Type element = convertDataType(location.getContext(), tensor.dataType);
  Shape shape(tensor.dims.begin(), tensor.dims.end());
  if (!element)
    return refuse("has the element type " + dataTypeName(tensor.dataType) +
                  ", which is not supported");
  if (tensor.isEncoded)
    return refuse("is compressed or quantized for MindSpore Lite; compile the exported file");
  if (std::optional<std::string> excess = findStoredExcess(tensor.dims, element))
    return refuse(*excess);

  auto type = graph::TensorType::get(shape, element);
  const MappedFile *holder = file.get();
  StringRef bytes = tensor.data.value_or("");
  if (const auto &external = tensor.external) {
    holder = dataFiles.find(external->file, external->offset, external->length, error);
    if (!holder)
      return nullptr;
    StringRef header = holder->bytes().take_front(kHeaderSize);
    if (header.size() < kHeaderSize || header[0] != 1 || header.count('\0') != kHeaderSize - 1) {
      emitError(location) << "the data file '" << StringRef(external->file)
                          << "' does not start as MindSpore's do: it is encrypted, damaged or "
                             "from a big-endian machine";
      return nullptr;
    }
    bytes = holder->bytes().substr(external->offset, external->length);
  }
  if (Dim(bytes.size()) != type.getByteSize())
    return refuse("has " + Twine(bytes.size()) + " bytes of data, but " + type.str() + " needs " +
                  type.getByteSize().str());
  if (isBool(element) && llvm::any_of(bytes, [](uint8_t byte) { return byte > 1; }))
    return refuse("holds a bool that is neither 0 nor 1");
  return bytes.empty() ? copyElements(type, {}, name)
                       : makeElements(type, holder->share(bytes), name);
}

static Item convertScalar(MLIRContext *context, const Attribute &literal) {
  if (literal.kind == Attribute::String && literal.strings.size() == 1) {
    Item text(Item::Kind::Text);
    text.text = literal.strings[0];
    return text;
  }
  Type element = convertDataType(context, literal.kind);
  if (!element || (isFloat(element) ? literal.reals.size() : literal.integers.size()) != 1)
    return {};
  if (!isFloat(element))
    return Item::literal(literal.integers[0], isBool(element) ? element : si64Type(context));
  Item number = Item::literal(0, element);
  number.real = literal.reals[0];
  return number;
}

Item Literals::convert(Builder &b, const Attribute &literal) {
  if (literal.isSequence()) {
    std::vector<Item> members;
    members.reserve(literal.members.size());
    for (const Attribute &member : literal.members)
      members.push_back(convert(b, member));
    return Item::tuple(std::move(members),
                       literal.kind == Attribute::List ? Item::Kind::List : Item::Kind::Tuple);
  }
  if (literal.kind == Attribute::None)
    return Item::Kind::None;
  if (literal.kind == Attribute::MemoryMonad || literal.kind == Attribute::OutputMonad)
    return Item::Kind::Effect;
  if (literal.kind == Attribute::Tensors && literal.tensors.size() == 1) {
    const TensorProto &tensor = literal.tensors[0];
    if (tensor.data || tensor.external) {
      ElementsAttr elements = load(tensor, "constant", b.getLocation());
      return elements ? b.constant(elements) : Value();
    }
    // A data type is a tensor without data.
    Item type(Item::Kind::DataType);
    type.element = convertDataType(b.getContext(), tensor.dataType);
    if (type.element)
      return type;
    emitError(b.getLocation()) << "the element type " << dataTypeName(tensor.dataType)
                               << " is not supported";
    return {};
  }
  Item scalar =
      literal.kind <= Attribute::LastScalar ? convertScalar(b.getContext(), literal) : Item();
  if (!scalar)
    emitError(b.getLocation()) << "a constant of MindIR's attribute type " << int(literal.kind)
                               << " is not supported, or has no value";
  return scalar;
}

void Literals::releasePages() const {
  file->release(file->bytes());
  dataFiles.releasePages();
}

} // namespace ingot::frontends::mindspore
