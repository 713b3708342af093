// Paddle's older checkpoint: a folder in which each variable is one record, in a file of its name.

#include "lib/frontends/Confinement.h"
#include "lib/frontends/Problem.h"
#include "lib/frontends/checkpoint/Checkpoint.h"
#include "lib/frontends/checkpoint/PaddleRecord.h"
#include "lib/support/Contents.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"

namespace ingot::frontends::checkpoint {

/// An optimizer names its state for `fc.w_0` as in `fc.w_0_moment1_0`.
static bool isTrainingState(StringRef name, const llvm::StringSet<> &names) {
  for (size_t end = 1; end + 1 < name.size(); ++end)
    if (name[end] == '_' && !llvm::isDigit(name[end + 1]) && llvm::isDigit(name.back()) &&
        names.contains(name.take_front(end)))
      return true;
  return llvm::any_of(
      ArrayRef<StringRef>{"@", "learning_rate", "loss_scaling", "num_good_steps", "num_bad_steps"},
      [&](StringRef start) { return name.starts_with(start); });
}

llvm::Expected<Entries> readPaddleVariables(MLIRContext *context, ArrayRef<std::string> paths) {
  Entries entries;
  llvm::StringSet<> names;
  for (StringRef path : paths) {
    StringRef name = llvm::sys::path::filename(path);
    if (name.starts_with("."))
      continue;
    llvm::Expected<File> file = openBeside(path.drop_back(name.size()), name);
    if (!file)
      return problem("cannot read '{0}': {1}", name, llvm::toString(file.takeError()));
    StringRef rest = (*file)->bytes();
    // It may stand for any file of the repository, so like an optimizer's state it can go unused.
    if (std::optional<std::string_view> standIn = support::describeStandIn(rest))
      entries.push_back({.name = name.str(),
                         .tensor = Tensor::unreadable("is " + std::string(*standIn)),
                         .isTrainingState = true});
    // A record starts with its version, which tells it from a program or a note beside it.
    if (!rest.starts_with(StringLiteral::withInnerNUL("\0\0\0\0")))
      continue;
    llvm::Expected<PaddleRecord> record = readPaddleRecord(context, rest);
    if (!record)
      return problem("the variable '{0}' {1}", name, llvm::toString(record.takeError()));
    if (!rest.empty())
      return problem("'{0}' holds more than one tensor, and those have no names; use a .pdparams, "
                     "or save each variable in a file of its own",
                     name);
    names.insert(name);
    entries.push_back(
        {name.str(), record->element
                         ? Tensor{&Dtype::of(record->element), llvm::to_vector<4>(record->shape),
                                  storageIn(*file, {record->bytes})}
                         : Tensor::unreadable("is complex, which is not supported")});
  }
  for (Entry &entry : entries)
    entry.isTrainingState |= isTrainingState(entry.name, names);
  return entries;
}

} // namespace ingot::frontends::checkpoint
