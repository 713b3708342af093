// Finds the entries of an archive, and checks each when it is first read.

#include "lib/frontends/TorchZip.h"
#include "lib/frontends/Problem.h"

namespace ingot::frontends {

constexpr StringLiteral kDamaged = "the archive is truncated or damaged";

static std::span<const std::byte> asBytes(StringRef text) {
  return std::as_bytes(std::span(text.data(), text.size()));
}

support::Failure TorchZip::readDirectory() {
  auto listed = support::listZipEntries(asBytes(file->bytes()));
  if (!listed)
    return kDamaged.str();
  for (const support::ZipEntry &entry : *listed) {
    auto [top, name] = StringRef(entry.name).split('/');
    if (!entries.try_emplace(name.empty() ? top : name, entry).second && !name.ends_with("/"))
      return llvm::formatv("the archive has more than one entry '{0}'", name.empty() ? top : name);
  }
  return std::nullopt;
}

SmallVector<StringRef> TorchZip::entriesIn(StringRef folder, StringRef suffix) const {
  SmallVector<StringRef> names;
  for (StringRef name : entries.keys())
    if (name.consume_front(folder) && name.consume_back(suffix))
      names.push_back(name);
  llvm::sort(names);
  return names;
}

llvm::Expected<StringRef> TorchZip::contents(StringRef name) {
  auto found = entries.find(name);
  if (found == entries.end())
    return problem("the archive has no entry '{0}'", name);
  support::ZipEntry &entry = found->second;
  if (entry.isCompressed() || entry.isEncrypted())
    return problem("the entry '{0}' is {1}; use the file as torch wrote it, or pack it with zip -0",
                   name, entry.isEncrypted() ? "encrypted" : "compressed");
  std::optional<std::span<const std::byte>> data = findZipData(asBytes(file->bytes()), entry);
  if (!data)
    return problem("{0}, at the entry '{1}'", kDamaged, name);
  StringRef bytes(reinterpret_cast<const char *>(data->data()), data->size());

  // Torch writes 0 when it is told not to compute checksums. It also marks what has been checked.
  if (entry.checksum != 0 && file->checksum(bytes) != entry.checksum)
    return problem("the entry '{0}' is damaged: it does not match its checksum", name);
  entry.checksum = 0;
  return bytes;
}

} // namespace ingot::frontends
