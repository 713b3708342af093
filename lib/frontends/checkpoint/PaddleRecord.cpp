// A record is a version, the offsets of ragged sequences, a second version, a description of the
// tensor, and its elements.

#include "lib/frontends/checkpoint/PaddleRecord.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/checkpoint/Messages.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/DataExtractor.h"

namespace ingot::frontends::checkpoint {

/// The element type, if there is one, and its width. That is 0 for an unknown number.
static std::pair<Type, int64_t> elementFor(MLIRContext *context, int64_t dtype) {
  mlir::Builder b(context);
  switch (dtype) {
  case 0:
    return {b.getI1Type(), 1};
  case 1:
  case 2:
  case 3:
    return {graph::signedType(context, 8 << dtype), 1 << dtype};
  case 4:
    return {b.getF16Type(), 2};
  case 5:
    return {b.getF32Type(), 4};
  case 6:
    return {b.getF64Type(), 8};
  case 20:
    return {graph::unsignedType(context, 8), 1};
  case 21:
    return {graph::signedType(context, 8), 1};
  case 22:
    return {b.getBF16Type(), 2};
  case 23:
    return {nullptr, 8};
  case 24:
    return {nullptr, 16};
  default:
    return {nullptr, 0};
  }
}

Type paddleElement(MLIRContext *context, int64_t dtype) { return elementFor(context, dtype).first; }

llvm::Expected<PaddleRecord> readPaddleRecord(MLIRContext *context, StringRef &rest) {
  llvm::DataExtractor in(rest, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  llvm::DataExtractor::Cursor cursor(0);
  uint32_t version = in.getU32(cursor);
  for (uint64_t levels = in.getU64(cursor); levels > 0 && version == 0 && cursor; --levels)
    in.skip(cursor, in.getU64(cursor));
  version |= in.getU32(cursor);
  StringRef encoded = in.getBytes(cursor, in.getU32(cursor));
  bool isTruncated = llvm::errorToBool(cursor.takeError());
  if (version != 0)
    return llvm::createStringError("does not start as a tensor of Paddle does");
  if (isTruncated)
    return llvm::createStringError("is truncated");
  std::optional<PaddleDescription> description = decodePaddleDescription(encoded);
  if (!description)
    return llvm::createStringError("has a damaged description");

  auto [element, size] = elementFor(context, description->dtype);
  if (size == 0)
    return llvm::createStringError("has the unknown dtype " + Twine(description->dtype));
  for (int64_t extent : description->dims) {
    if (extent < 0 || extent > kMaxExtent / std::max<int64_t>(size, 1))
      return llvm::createStringError("has a shape that no tensor can have");
    size *= extent;
  }
  StringRef bytes = rest.substr(cursor.tell(), size);
  if (int64_t(bytes.size()) < size)
    return llvm::createStringError("is truncated");
  rest = rest.drop_front(cursor.tell() + size);
  return PaddleRecord{element, llvm::to_vector(description->dims), bytes};
}

} // namespace ingot::frontends::checkpoint
