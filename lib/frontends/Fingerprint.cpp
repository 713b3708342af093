// Hashes a record of small values, in which each piece of a large one stands as its own hash.

#include "lib/frontends/Fingerprint.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace ingot::frontends {

/// The most that hashing keeps resident. Changing it changes every fingerprint.
constexpr size_t kPieceBytes = 4 << 20;

static llvm::XXH128_hash_t hashOf(StringRef bytes) {
  return llvm::xxh3_128bits(llvm::arrayRefFromStringRef(bytes));
}

void Fingerprint::add(int64_t number) {
  for (int shift = 0; shift < 64; shift += 8)
    record.push_back(char(number >> shift));
}

void Fingerprint::add(StringRef text) {
  add(text.size());
  record += text;
}

void Fingerprint::addBulk(StringRef bytes) {
  add(bytes.size());
  for (size_t offset = 0; offset < bytes.size(); offset += kPieceBytes) {
    StringRef piece = bytes.substr(offset, kPieceBytes);
    llvm::XXH128_hash_t hash = hashOf(piece);
    add(hash.high64);
    add(hash.low64);
    MappedFile::releaseIfMapped(piece);
  }
}

std::string Fingerprint::str() const {
  llvm::XXH128_hash_t hash = hashOf(record);
  return llvm::utohexstr(hash.high64, /*LowerCase=*/true, /*Width=*/16) +
         llvm::utohexstr(hash.low64, /*LowerCase=*/true, /*Width=*/16);
}

} // namespace ingot::frontends
