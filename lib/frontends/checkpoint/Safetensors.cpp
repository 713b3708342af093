// A safetensors file is the length of a header, the header in JSON, and the tensors' bytes.

#include "lib/frontends/Json.h"
#include "lib/frontends/Problem.h"
#include "lib/frontends/checkpoint/Checkpoint.h"

#include "llvm/Support/Endian.h"

namespace ingot::frontends::checkpoint {

/// The format's own limit.
constexpr uint64_t kMaxHeaderSize = 100'000'000;
constexpr const char *kTruncated = "the file is truncated: {0} goes on past its end; copy or "
                                   "download it again";

/// `fault` is where the fields of `description` note theirs.
static llvm::Expected<Tensor> readTensor(const File &file, StringRef data, Field description,
                                         const support::Failure &fault) {
  auto integers = [&](StringRef key) {
    return llvm::map_to_vector<4>(description[key].items(), std::mem_fn(&Field::integer));
  };
  StringRef name = description.key(), type = description["dtype"].text();
  SmallVector<int64_t, 4> shape = integers("shape"), range = integers("data_offsets");
  if (fault || range.size() != 2 || range[0] < 0 || range[0] > range[1])
    return problem("the header is damaged, where it describes '{0}'", name);
  if (size_t(range[1]) > data.size())
    return problem(kTruncated, "'" + name + "'");
  const Dtype *dtype = Dtype::find(&Dtype::safetensors, type);
  if (!dtype)
    return Tensor::unreadable("has the dtype " + type + ", which is not supported");
  StringRef bytes = data.slice(range[0], range[1]);
  if (byteSizeOf(shape, dtype->width) != int64_t(bytes.size()))
    return problem("the header is damaged: the shape of '{0}' does not fill its {1} bytes", name,
                   bytes.size());
  return Tensor{dtype, shape, storageIn(file, {bytes})};
}

llvm::Expected<Entries> readSafetensors(const File &file) {
  StringRef rest = file->bytes().drop_front(8);
  uint64_t size = llvm::support::endian::read64le(file->bytes().data());
  if (size > kMaxHeaderSize)
    return problem("the header is damaged: it claims {0} bytes", size);
  if (size > rest.size())
    return problem(kTruncated, "its header");
  llvm::Expected<JsonDocument> document = parseJson(rest.take_front(size));
  if (!document)
    return problem("the header {0}", llvm::toString(document.takeError()));
  support::Failure fault;
  Field header(document->get(), "the header", fault);

  Entries entries;
  llvm::StringMap<size_t> positions;
  for (Field member : header.members()) {
    if (member.key() == "__metadata__")
      continue;
    llvm::Expected<Tensor> tensor = readTensor(file, rest.drop_front(size), member, fault);
    if (!tensor)
      return tensor.takeError();
    positions[member.key()] = entries.size();
    entries.push_back({member.key().str(), std::move(*tensor)});
  }

  if (Field metadata = header["__metadata__"]; metadata.isObject()) {
    // For each tied name that it drops, safetensors' save_model notes the one that it kept.
    for (Field member : metadata.members())
      if (auto kept = positions.find(member.asText().value_or(""));
          kept != positions.end() && !positions.contains(member.key()))
        entries[kept->second].aliases.push_back(member.key().str());
    if (metadata["format"].asText() == "ms")
      markMindSporeTrainingState(entries);
  }
  return entries;
}

} // namespace ingot::frontends::checkpoint
