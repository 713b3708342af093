// Decompresses weights.
//
// A stream is a series of slices. Each codes indices into a palette, and may code the run of zeros
// after each of them apart. Both kinds of number are Golomb-Rice codes, whose unary quotients and
// binary remainders are interleaved in chunks: a chunk has a fixed field of quotients for each
// kind, and then the remainders that belong to the chunk before.

#include "tools/simulators/npu/Weights.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ingot::sim::npu {
namespace {

/// Reads from the lowest bit of each byte.
class Bits {
public:
  explicit Bits(std::span<const std::byte> bytes) : bytes(bytes) {}

  uint32_t take(int count) {
    if (position + count > bytes.size() * 8)
      throw Finding("the weight stream ends within a slice");
    uint32_t word = 0;
    if (size_t first = position / 8; first + sizeof word <= bytes.size())
      std::memcpy(&word, &bytes[first], sizeof word);
    else
      std::copy(bytes.begin() + first, bytes.end(), reinterpret_cast<std::byte *>(&word));
    word = bitsOf(word, position % 8, count);
    position += count;
    return word;
  }
  void skipToByte() { position = (position + 7) / 8 * 8; }
  bool isAtEnd() const { return position == bytes.size() * 8; }

private:
  std::span<const std::byte> bytes;
  size_t position = 0;
};

/// The numbers of one kind in a slice.
struct Numbers {
  Numbers(size_t count, int remainderBits) : count(count), remainderBits(remainderBits) {
    values.reserve(count + 12);
  }

  bool lacksQuotients() const { return values.size() < count; }
  /// A quotient may go on into the next chunk.
  void extendQuotient(uint32_t more, bool isLast) {
    quotient += more;
    if (isLast)
      values.push_back(std::exchange(quotient, 0));
  }
  /// Completes the first `end` numbers. Quotients past the slice's count only fill their chunk.
  void takeRemainders(Bits &bits, size_t end) {
    for (; whole < std::min(end, count); ++whole)
      values[whole] = values[whole] << remainderBits | bits.take(remainderBits);
  }

  size_t count;
  int remainderBits;
  std::vector<uint64_t> values;
  size_t whole = 0;
  uint64_t quotient = 0;
};

class Decoder {
public:
  Decoder(std::span<const std::byte> stream, size_t limit) : bits(stream), limit(limit) {}

  std::vector<int16_t> run();

private:
  /// In the fields that otherwise give the bits of a remainder.
  static constexpr uint32_t kNoZeroRuns = 6, kEndOfStream = 7, kNoQuotients = 7;

  void readPalette();
  void readSlice(uint32_t runCode);
  void readChunks(Numbers &indices, Numbers &runs, bool hasQuotients, bool isTruncated);
  void append(int16_t weight, uint64_t count);
  int16_t weightAt(uint64_t index) const;

  Bits bits;
  size_t limit;
  std::vector<int16_t> weights;

  bool hasPalette = false, hasZeroRuns = false;
  std::vector<uint32_t> palette;
  int entryBits = 0;
  /// An index past the palette stands for itself, counted from this.
  uint32_t directOffset = 0;
};

std::vector<int16_t> Decoder::run() {
  while (!bits.isAtEnd()) {
    if (uint32_t runCode = bits.take(3); runCode != kEndOfStream) {
      readSlice(runCode);
    } else {
      bits.skipToByte();
      hasPalette = false;
    }
  }
  return std::move(weights);
}

void Decoder::readPalette() {
  directOffset = bits.take(5);
  uint32_t size = bits.take(5);
  palette.resize(size == 0 ? 0 : size + 1);
  entryBits = int(bits.take(3)) + 2;
  for (uint32_t &entry : palette)
    entry = bits.take(entryBits);
  hasPalette = true;
}

void Decoder::readSlice(uint32_t runCode) {
  size_t count = bits.take(15) + 1;
  uint32_t indexCode = bits.take(3);
  bool isTruncated = bits.take(1), isPaletteNew = bits.take(1);
  bool hadZeroRuns = std::exchange(hasZeroRuns, runCode != kNoZeroRuns);
  if ((hasZeroRuns && runCode > 3) || indexCode == 6 ||
      (!isPaletteNew && (!hasPalette || hasZeroRuns != hadZeroRuns)))
    throw Finding("the weight stream has a slice of an unknown kind");
  if (isPaletteNew)
    readPalette();

  bool hasQuotients = indexCode != kNoQuotients;
  int plainBits = palette.empty() ? entryBits : std::bit_width(palette.size() - 1);
  Numbers indices(count, hasQuotients ? int(indexCode) : plainBits);
  // A slice with a new palette starts with a run.
  Numbers runs(hasZeroRuns ? count + isPaletteNew : 0, int(runCode));
  readChunks(indices, runs, hasQuotients, isTruncated);

  const uint64_t *run = runs.values.data();
  if (hasZeroRuns && isPaletteNew)
    append(0, *run++);
  for (size_t index = 0; index < count; ++index) {
    append(weightAt(indices.values[index]), 1);
    if (hasZeroRuns)
      append(0, *run++);
  }
}

void Decoder::readChunks(Numbers &indices, Numbers &runs, bool hasQuotients, bool isTruncated) {
  int indexField = !hasQuotients && indices.remainderBits > 5 ? 8 : 12;
  int runField = runs.remainderBits < 3 ? 12 : 8;
  while (indices.whole < indices.count || runs.whole < runs.count) {
    // Neither kind may get far ahead of the other.
    size_t indicesBefore = indices.values.size(), runsBefore = runs.values.size();
    bool hasIndices = indices.lacksQuotients() && (!hasZeroRuns || indicesBefore < runsBefore + 8);
    bool hasRuns = runs.lacksQuotients() && runsBefore <= indicesBefore;
    if (!hasIndices && !hasRuns && (indices.lacksQuotients() || runs.lacksQuotients()))
      throw Finding("the weight stream's indices and runs are out of step");

    // An index's quotient comes in steps of 0, 1 or 2, as one bit and, if that is set, another.
    uint32_t firstBits = hasIndices && hasQuotients ? bits.take(indexField) : 0;
    if (hasRuns)
      for (uint32_t field = bits.take(runField), bit = 0; int(bit) < runField; ++bit, field >>= 1)
        runs.extendQuotient(field & 1, !(field & 1));
    uint32_t secondBits = bits.take(std::popcount(firstBits));
    for (int bit = 0; hasIndices && bit < indexField; ++bit, firstBits >>= 1) {
      uint32_t first = firstBits & 1, step = first + (secondBits & first);
      secondBits >>= first;
      indices.extendQuotient(step, step < 2 || isTruncated);
    }
    indices.takeRemainders(bits, indicesBefore);
    runs.takeRemainders(bits, runsBefore);
  }
}

void Decoder::append(int16_t weight, uint64_t count) {
  if (count > limit - weights.size())
    throw Finding("the weight stream holds more than the ", limit,
                  " weights that the operation takes");
  for (; count > 0; --count)
    weights.push_back(weight);
}

/// The sign is in the lowest bit.
int16_t Decoder::weightAt(uint64_t index) const {
  uint64_t code = index < palette.size() ? palette[index] : index - palette.size() + directOffset;
  if (code >= 512)
    throw Finding("the weight stream has a weight of more than 9 bits");
  return int16_t(code & 1 ? -int(code >> 1) : int(code >> 1));
}

} // namespace

std::vector<int16_t> decompress(std::span<const std::byte> stream, size_t limit) {
  return Decoder(stream, limit).run();
}

} // namespace ingot::sim::npu
