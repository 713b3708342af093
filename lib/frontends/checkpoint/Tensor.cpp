// Gathers a tensor's elements from its storage, and converts them without losing any in silence.

#include "lib/frontends/checkpoint/Tensor.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/Problem.h"

#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/Endian.h"

#include <bit>
#include <cmath>

namespace ingot::frontends::checkpoint {
using llvm::APFloat;

static constexpr Dtype kDtypes[] = {
    {"i1", Dtype::Bool, 1, "BOOL", "bool", "BoolStorage", "b1", "Bool"},
    {"si8", Dtype::Signed, 1, "I8", "int8", "CharStorage", "i1", "Int8"},
    {"si16", Dtype::Signed, 2, "I16", "int16", "ShortStorage", "i2", "Int16"},
    {"si32", Dtype::Signed, 4, "I32", "int32", "IntStorage", "i4", "Int32"},
    {"si64", Dtype::Signed, 8, "I64", "int64", "LongStorage", "i8", "Int64"},
    {"ui8", Dtype::Unsigned, 1, "U8", "uint8", "ByteStorage", "u1", "UInt8"},
    {"ui16", Dtype::Unsigned, 2, "U16", "uint16", "", "u2", "UInt16"},
    {"ui32", Dtype::Unsigned, 4, "U32", "uint32", "", "u4", "UInt32"},
    {"ui64", Dtype::Unsigned, 8, "U64", "uint64", "", "u8", "UInt64"},
    {"f8e4m3", Dtype::Float, 1, "F8_E4M3", "float8_e4m3fn", "", "", "", APFloat::S_Float8E4M3FN},
    {"f8e5m2", Dtype::Float, 1, "F8_E5M2", "float8_e5m2", "", "", "", APFloat::S_Float8E5M2},
    {"f16", Dtype::Float, 2, "F16", "float16", "HalfStorage", "f2", "Float16", APFloat::S_IEEEhalf},
    {"bf16", Dtype::Float, 2, "BF16", "bfloat16", "BFloat16Storage", "", "BFloat16",
     APFloat::S_BFloat},
    {"f32", Dtype::Float, 4, "F32", "float32", "FloatStorage", "f4", "Float32"},
    {"f64", Dtype::Float, 8, "F64", "float64", "DoubleStorage", "f8", "Float64"},
};

const Dtype *Dtype::find(StringRef Dtype::*column, StringRef name) {
  const Dtype *found = llvm::find_if(kDtypes, [&](const Dtype &d) { return d.*column == name; });
  return name.empty() || found == std::end(kDtypes) ? nullptr : found;
}

const Dtype &Dtype::of(Type element) {
  std::string name;
  llvm::raw_string_ostream(name) << element;
  return *find(&Dtype::name, name);
}

Storage storageIn(std::shared_ptr<MappedFile> file, SmallVector<StringRef, 1> pieces) {
  return [file = std::move(file), pieces = std::move(pieces)]() -> llvm::Expected<AsmResourceBlob> {
    if (pieces.size() == 1)
      return file->share(pieces.front());
    size_t size = 0;
    for (StringRef piece : pieces)
      size += piece.size();
    AsmResourceBlob joined = HeapAsmResourceBlob::allocate(size, 8);
    char *next = joined.getMutableData().data();
    for (StringRef piece : pieces) {
      next = llvm::copy(piece, next);
      file->release(piece);
    }
    return joined;
  };
}

std::optional<int64_t> byteSizeOf(ArrayRef<int64_t> shape, int64_t width) {
  for (int64_t extent : shape) {
    if (extent < 0 || extent > kMaxExtent / std::max<int64_t>(width, 1))
      return std::nullopt;
    width *= extent;
  }
  return width;
}

//===----------------------------------------------------------------------===//
// Layout
//===----------------------------------------------------------------------===//

static bool isRowMajor(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides) {
  int64_t count = 1;
  for (size_t axis = strides.size(); axis-- > 0;)
    if (shape[axis] != 1 && strides[axis] != std::exchange(count, count * shape[axis]))
      return false;
  return true;
}

static char *gather(const char *from, char *to, ArrayRef<int64_t> shape, ArrayRef<int64_t> strides,
                    int64_t width) {
  if (shape.empty())
    return std::copy_n(from, width, to);
  for (int64_t i = 0; i < shape.front(); ++i)
    to = gather(from + i * strides.front() * width, to, shape.drop_front(), strides.drop_front(),
                width);
  return to;
}

static llvm::Expected<AsmResourceBlob> readRowMajor(const Tensor &tensor) {
  int64_t width = tensor.dtype->width;
  std::optional<int64_t> size = byteSizeOf(tensor.shape, width);
  if (size == 0)
    return HeapAsmResourceBlob::allocate(0, 8);
  std::optional<int64_t> span = size && tensor.strides.empty() ? *size / width : 1;
  for (auto [extent, stride] : llvm::zip(tensor.shape, tensor.strides))
    span =
        size && span && stride >= 0 ? llvm::checkedMulAdd(extent - 1, stride, *span) : std::nullopt;
  if (!size || !span || *span > kMaxExtent || tensor.offset < 0 || tensor.offset > kMaxExtent)
    return problem("has sizes or strides that no tensor can have");
  if (*size > std::max(*span * width, kMaxFoldedBytes))
    return problem(
        "repeats its elements, past the limit of {0} MiB; make it contiguous before it is saved",
        kMaxFoldedBytes >> 20);

  llvm::Expected<AsmResourceBlob> storage = tensor.storage();
  if (!storage)
    return problem("cannot be read: {0}", llvm::toString(storage.takeError()));
  ArrayRef<char> bytes = storage->getData();
  if (size_t needed = (tensor.offset + *span) * width; needed > bytes.size())
    return problem("is damaged: it needs {0} bytes, and its storage has {1}", needed, bytes.size());
  bytes = bytes.slice(tensor.offset * width, *span * width);
  if (isRowMajor(tensor.shape, tensor.strides))
    return AsmResourceBlob(
        bytes, /*dataAlignment=*/1, [whole = std::move(*storage)](void *, size_t, size_t) {},
        /*dataIsMutable=*/false);
  AsmResourceBlob copy = HeapAsmResourceBlob::allocate(*size, 8);
  gather(bytes.data(), copy.getMutableData().data(), tensor.shape, tensor.strides, width);
  return copy;
}

//===----------------------------------------------------------------------===//
// Conversion
//===----------------------------------------------------------------------===//

static uint64_t loadBits(const char *from, int64_t width) {
  switch (width) {
  case 1:
    return uint8_t(*from);
  case 2:
    return llvm::support::endian::read16le(from);
  case 4:
    return llvm::support::endian::read32le(from);
  default:
    return llvm::support::endian::read64le(from);
  }
}

static void storeBits(char *to, uint64_t bits, int64_t width) {
  switch (width) {
  case 1:
    *to = char(bits);
    return;
  case 2:
    return llvm::support::endian::write16le(to, bits);
  case 4:
    return llvm::support::endian::write32le(to, bits);
  default:
    return llvm::support::endian::write64le(to, bits);
  }
}

/// The value of each bit pattern of a float of at most 16 bits. APFloat is too slow to ask for
/// each element of a model.
static ArrayRef<float> valuesOf(const Dtype &dtype) {
  static thread_local std::array<std::vector<float>, std::size(kDtypes)> tables;
  std::vector<float> &table = tables[&dtype - kDtypes];
  const llvm::fltSemantics &semantics = APFloat::EnumToSemantics(dtype.semantics);
  for (unsigned bits = 8 * dtype.width; table.size() < size_t(1) << bits;)
    table.push_back(APFloat(semantics, APInt(bits, table.size())).convertToFloat());
  return table;
}

/// Ties go to even.
static uint32_t dropBits(uint32_t bits, int count) {
  return (bits + (1 << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

/// The bits of the nearest f16 or bf16.
static uint32_t narrow(float value, bool isBfloat) {
  uint32_t sign = std::signbit(value) << 15;
  float magnitude = std::abs(value);
  if (std::isnan(value))
    return sign | (isBfloat ? 0x7fc0 : 0x7e00);
  if (isBfloat)
    return sign | dropBits(std::bit_cast<uint32_t>(magnitude), 16);
  if (magnitude < 0x1p-14f)
    return sign | uint32_t(std::nearbyint(magnitude * 0x1p24f));
  uint32_t rebiased = std::bit_cast<uint32_t>(magnitude) - ((127 - 15) << 23);
  return sign | std::min<uint32_t>(dropBits(rebiased, 13), 0x7c00);
}

/// As in PyTorch, an f64 reaches 16 bits by way of f32.
static llvm::Error convertFloats(ArrayRef<char> bytes, const Dtype &from, char *out,
                                 const Dtype &to) {
  ArrayRef<float> decoded = from.width <= 2 ? valuesOf(from) : ArrayRef<float>();
  ArrayRef<float> encoded = to.width <= 2 ? valuesOf(to) : ArrayRef<float>();
  for (const char *in = bytes.begin(); in != bytes.end(); in += from.width, out += to.width) {
    uint64_t bits = loadBits(in, from.width);
    double value = from.width == 8   ? std::bit_cast<double>(bits)
                   : from.width == 4 ? std::bit_cast<float>(uint32_t(bits))
                                     : decoded[bits];
    auto single = float(value);
    bits = to.width == 8   ? std::bit_cast<uint64_t>(value)
           : to.width == 4 ? std::bit_cast<uint32_t>(single)
                           : narrow(single, to.semantics == APFloat::S_BFloat);
    if (to.width < 8 && std::isinf(to.width == 4 ? single : encoded[bits]) && !std::isinf(value))
      return problem("holds {0:e3}, which overflows the model's {1}; export the model in {2}",
                     value, to.name, from.name);
    storeBits(out, bits, to.width);
  }
  return llvm::Error::success();
}

static llvm::Error convertIntegers(ArrayRef<char> bytes, const Dtype &from, char *out,
                                   const Dtype &to) {
  bool isSigned = to.kind == Dtype::Signed;
  unsigned magnitudeBits = to.kind == Dtype::Bool ? 1 : 8 * to.width - isSigned;
  for (const char *in = bytes.begin(); in != bytes.end(); in += from.width, out += to.width) {
    uint64_t bits = loadBits(in, from.width);
    if (from.kind == Dtype::Signed)
      bits = llvm::SignExtend64(bits, 8 * from.width);
    bool isNegative = from.kind == Dtype::Signed && int64_t(bits) < 0;
    if ((isNegative && !isSigned) || !llvm::isUIntN(magnitudeBits, isNegative ? ~bits : bits))
      return problem("holds {0}{1}, which does not fit the model's {2}", isNegative ? "-" : "",
                     isNegative ? -bits : bits, to.name);
    storeBits(out, bits, to.width);
  }
  return llvm::Error::success();
}

llvm::Expected<AsmResourceBlob> Tensor::read(Type element) const {
  if (!dtype)
    return problem("{0}", reason);
  const Dtype &wanted = Dtype::of(element);
  bool isFloat = wanted.kind == Dtype::Float;
  if (isFloat != (dtype->kind == Dtype::Float))
    return problem("is {0}, but the model has {1}; only one of them seems to be quantized",
                   dtype->name, wanted.name);
  llvm::Expected<AsmResourceBlob> stored = readRowMajor(*this);
  if (!stored || dtype == &wanted)
    return stored;
  ArrayRef<char> bytes = stored->getData();
  AsmResourceBlob converted =
      HeapAsmResourceBlob::allocate(bytes.size() / dtype->width * wanted.width, 8);
  if (llvm::Error error = (isFloat ? convertFloats : convertIntegers)(
          bytes, *dtype, converted.getMutableData().data(), wanted))
    return error;
  return converted;
}

} // namespace ingot::frontends::checkpoint
