// A safetensors file is the length of a header, the header in JSON, and the tensors' bytes.

#include "lib/frontends/Json.h"
#include "lib/frontends/Problem.h"
#include "lib/frontends/checkpoint/Checkpoint.h"

#include "llvm/Support/Endian.h"

namespace ingot::frontends::checkpoint {
namespace json = llvm::json;

/// The format's own limit.
constexpr uint64_t kMaxHeaderSize = 100'000'000;
constexpr const char *kTruncated = "the file is truncated: {0} goes on past its end; copy or "
                                   "download it again";

static llvm::Expected<Tensor> readTensor(const File &file, StringRef data, StringRef name,
                                         const json::Value &description) {
  std::string type;
  std::vector<int64_t> shape, range;
  json::Path::Root root;
  json::ObjectMapper fields(description, root);
  if (!fields || !fields.map("dtype", type) || !fields.map("shape", shape) ||
      !fields.map("data_offsets", range) || range.size() != 2 || range[0] < 0 ||
      range[0] > range[1])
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
  return Tensor{dtype, llvm::to_vector<4>(shape), storageIn(file, {bytes})};
}

llvm::Expected<Entries> readSafetensors(const File &file) {
  StringRef rest = file->bytes().drop_front(8);
  uint64_t size = llvm::support::endian::read64le(file->bytes().data());
  if (size > kMaxHeaderSize)
    return problem("the header is damaged: it claims {0} bytes", size);
  if (size > rest.size())
    return problem(kTruncated, "its header");
  llvm::Expected<json::Value> document = parseJson(rest.take_front(size));
  if (!document)
    return problem("the header is not valid JSON: {0}", llvm::toString(document.takeError()));
  // The format is known by the brace that opens the header.
  const json::Object &header = *document->getAsObject();

  Entries entries;
  llvm::StringMap<size_t> positions;
  for (const auto *member : json::sortedElements(header)) {
    StringRef name = member->first;
    if (name == "__metadata__")
      continue;
    llvm::Expected<Tensor> tensor = readTensor(file, rest.drop_front(size), name, member->second);
    if (!tensor)
      return tensor.takeError();
    positions[name] = entries.size();
    entries.push_back({name.str(), std::move(*tensor)});
  }

  if (const json::Object *metadata = header.getObject("__metadata__")) {
    // For each tied name that it drops, safetensors' save_model notes the one that it kept.
    for (const auto *member : json::sortedElements(*metadata))
      if (auto kept = positions.find(member->second.getAsString().value_or(""));
          kept != positions.end() && !positions.contains(member->first))
        entries[kept->second].aliases.push_back(member->first.str());
    if (metadata->getString("format") == "ms")
      markMindSporeTrainingState(entries);
  }
  return entries;
}

} // namespace ingot::frontends::checkpoint
