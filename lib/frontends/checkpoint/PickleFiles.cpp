// The files that hold a pickle: torch's archive, torch's sequence from before 1.6, and a bare one.

#include "lib/frontends/Problem.h"
#include "lib/frontends/TorchZip.h"
#include "lib/frontends/checkpoint/PickledTensors.h"

#include "llvm/Support/Endian.h"

namespace ingot::frontends::checkpoint {

/// The bytes of the number that is the first pickle in torch's older files.
constexpr StringLiteral kLegacyMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
constexpr const char *kBigEndian = "the checkpoint was saved on a big-endian machine, which is "
                                   "not supported";

llvm::Expected<Entries> readTorchZip(const File &file) {
  auto zip = std::make_shared<TorchZip>(file);
  if (support::Failure failure = zip->readDirectory())
    return problem("{0}", *failure);
  if (zip->contains("archive_format") || zip->contains("constants.pkl"))
    return problem("the file is {0}, not a checkpoint; save its state_dict() with torch.save",
                   zip->contains("archive_format") ? "an exported program"
                                                   : "a TorchScript module");
  if (!zip->contains("data.pkl"))
    return problem("the file is a zip archive, but not one that torch.save wrote");
  llvm::Expected<StringRef> order =
      zip->contains("byteorder") ? zip->contents("byteorder") : StringRef("little");
  if (!order)
    return order.takeError();
  if (*order != "little")
    return problem(kBigEndian);

  Pickle pickle;
  llvm::Expected<StringRef> bytes = zip->contents("data.pkl");
  llvm::Expected<const Object &> root = bytes ? pickle.read(*bytes) : bytes.takeError();
  if (!root)
    return root.takeError();
  auto findStorage = [&](StringRef key) -> Storage {
    return [file, zip, key]() -> llvm::Expected<AsmResourceBlob> {
      llvm::Expected<StringRef> contents = zip->contents(("data/" + key).str());
      if (!contents)
        return contents.takeError();
      return file->share(*contents);
    };
  };
  return collectEntries(*root, {file, findStorage});
}

/// Five pickles: the magic number, a version, facts of the machine, the object, and the keys of its
/// storages. Those follow in that order, each after the count of its elements.
static llvm::Expected<Entries> readLegacyTorch(const File &file) {
  Pickle pickle;
  StringRef rest = file->bytes();
  std::array<const Object *, 5> parts;
  for (const Object *&part : parts) {
    llvm::Expected<const Object &> object = pickle.read(rest);
    if (!object)
      return object.takeError();
    part = &*object;
  }
  auto [magic, version, machine, root, keys] = parts;
  if (!machine->lookup("little_endian").integer)
    return problem(kBigEndian);

  // A key is an address in decimal.
  auto shortened = [](StringRef key) { return key.take_front(64); };
  llvm::StringMap<int64_t> widths;
  for (const Object &object : pickle.objects())
    if (object.kind == Object::Persistent && object.argument(0).text == "storage")
      widths[shortened(object.argument(2).text)] = storageWidth(object);
  llvm::StringMap<StringRef> storages;
  for (const Object *key : keys->items) {
    int64_t width = widths.lookup(shortened(key->text));
    if (width == 0)
      return problem("the file is damaged: it has a storage of no known type");
    if (rest.size() < 8 || llvm::support::endian::read64le(rest.data()) > (rest.size() - 8) / width)
      return problem("the file is truncated: a tensor goes on past its end; copy or download it "
                     "again");
    StringRef bytes = rest.substr(8, llvm::support::endian::read64le(rest.data()) * width);
    storages[shortened(key->text)] = bytes;
    rest = rest.drop_front(8 + bytes.size());
  }
  auto findStorage = [&](StringRef key) {
    return storageIn(file, {storages.lookup(shortened(key))});
  };
  return collectEntries(*root, {file, findStorage});
}

llvm::Expected<Entries> readPickleFile(const File &file) {
  // The protocol comes first, and from 4 on a frame.
  StringRef rest = file->bytes();
  if (rest.substr(2).starts_with(kLegacyMagic) || rest.substr(11).starts_with(kLegacyMagic))
    return readLegacyTorch(file);
  Pickle pickle;
  llvm::Expected<const Object &> root = pickle.read(rest);
  if (!root)
    return root.takeError();
  return collectEntries(*root, {file});
}

} // namespace ingot::frontends::checkpoint
