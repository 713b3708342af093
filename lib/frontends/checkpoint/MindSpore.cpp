// A MindSpore checkpoint is a list of named records, and perhaps a checksum of them.

#include "lib/frontends/Problem.h"
#include "lib/frontends/checkpoint/Checkpoint.h"
#include "lib/frontends/checkpoint/Messages.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Endian.h"

namespace ingot::frontends::checkpoint {

/// Followed by ten bytes, which are a big-endian CRC-32 of all that precedes it.
constexpr StringLiteral kTrailer = "crc_num";
constexpr size_t kTrailerSize = kTrailer.size() + 10;
/// An optimizer names its state for `fc.weight` as in `moment1.fc.weight`.
constexpr StringLiteral kOptimizerSlots[] = {
    "accu_grads", "accum",   "accum_update", "adam_m", "adam_v",    "ax_",         "exp_avg",
    "exp_avg_sq", "lamb_m",  "lamb_v",       "linear", "mean_grad", "mean_square", "moment",
    "moment1",    "moment2", "moments",      "prev",   "stat",      "step_size",   "vhat"};

void markMindSporeTrainingState(Entries &entries) {
  llvm::StringSet<> names;
  for (const Entry &entry : entries)
    names.insert(entry.name);
  for (Entry &entry : entries) {
    auto [first, rest] = StringRef(entry.name).split('.');
    // Steps, rates and whatever the user appended are single numbers outside any cell.
    entry.isTrainingState =
        rest.empty() ? byteSizeOf(entry.tensor.shape, 1) == 1
                     : llvm::is_contained(kOptimizerSlots, first) && names.contains(rest);
  }
}

/// A large tensor is several records, each with the whole shape and a piece of the bytes.
static llvm::Expected<Tensor> join(const File &file, ArrayRef<MindSporeRecord> records) {
  const MindSporeRecord &first = records.front();
  const Dtype *dtype = Dtype::find(&Dtype::mindspore, first.type);
  if (!dtype)
    return Tensor::unreadable("has the type '" + Twine(first.type) + "', which is not supported");
  SmallVector<StringRef, 1> pieces;
  int64_t size = 0;
  for (const MindSporeRecord &record : records) {
    if (record.dims != first.dims || record.type != first.type)
      return problem("the file is damaged: the pieces of '{0}' disagree", first.name);
    pieces.push_back(record.bytes);
    size += record.bytes.size();
  }
  auto shape = llvm::to_vector<4>(first.dims);
  if (size > 0 && first.dims == std::vector<int64_t>{0})
    shape.clear();
  if (byteSizeOf(shape, dtype->width) != size)
    return problem(
        "the file is truncated or damaged: the shape of '{0}' does not fit its {1} bytes",
        first.name, size);
  return Tensor{dtype, shape, storageIn(file, pieces)};
}

llvm::Expected<Entries> readMindSpore(const File &file) {
  StringRef bytes = file->bytes();
  if (bytes.size() > kTrailerSize && bytes.take_back(kTrailerSize).starts_with(kTrailer)) {
    uint32_t recorded = llvm::support::endian::read32be(bytes.end() - 4);
    bytes = bytes.drop_back(kTrailerSize);
    if (file->checksum(bytes) != recorded)
      return problem("the file is damaged: it does not match its checksum");
  }
  std::vector<MindSporeRecord> records;
  if (support::Failure failure = decodeMindSporeRecords(bytes, records))
    return problem("{0}", *failure);

  Entries entries;
  for (ArrayRef<MindSporeRecord> rest = records; !rest.empty();) {
    ArrayRef<MindSporeRecord> pieces = rest.take_while(
        [&](const MindSporeRecord &record) { return record.name == rest.front().name; });
    rest = rest.drop_front(pieces.size());
    llvm::Expected<Tensor> tensor = join(file, pieces);
    if (!tensor)
      return tensor.takeError();
    if (pieces.front().type != "str")
      entries.push_back({std::string(pieces.front().name), std::move(*tensor)});
  }
  markMindSporeTrainingState(entries);
  return entries;
}

} // namespace ingot::frontends::checkpoint
