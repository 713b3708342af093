// Indexes the model's names without their wrappers, and looks up each suffix of each entry's name.

#include "lib/frontends/checkpoint/Matching.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

#include <deque>
#include <set>

namespace ingot::frontends::checkpoint {

/// A prefix that is not given has at most this many parts.
constexpr size_t kMaxPrefixParts = 16;

/// The attribute in which DataParallel, torch.compile, FSDP or activation checkpointing keeps the
/// module that it wraps.
static bool isWrapper(StringRef part) {
  return llvm::is_contained(
      {"module", "_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}, part);
}

/// What follows `start` in `name`, without the wrappers for which `drops` holds. That is given the
/// name up to the wrapper, and up to what follows it.
static std::string dropWrappers(StringRef name, size_t start,
                                function_ref<bool(StringRef before, StringRef through)> drops) {
  std::string kept;
  for (size_t dot; (dot = name.find('.', start)) != StringRef::npos; start = dot + 1)
    if (!isWrapper(name.slice(start, dot)) ||
        !drops(name.take_front(start), name.take_front(dot + 1)))
      kept += name.slice(start, dot + 1);
  return kept += name.substr(start);
}

std::string withoutWrappers(StringRef name) {
  return dropWrappers(name, 0, [](StringRef, StringRef) { return true; });
}

bool fits(const Entry &entry, const Parameter &parameter) {
  auto isScalar = [](ArrayRef<int64_t> shape) { return shape.empty() || shape.equals(1); };
  ArrayRef<int64_t> shape = entry.tensor.shape;
  return entry.tensor.dtype &&
         (shape.equals(parameter.shape) || (isScalar(shape) && isScalar(parameter.shape)));
}

/// The places from `start` on at which a prefix of `name` may end. One that ends in a wrapper says
/// no more than the one before it.
static SmallVector<size_t> findPrefixEnds(StringRef name, size_t start) {
  SmallVector<size_t> ends{start};
  for (size_t dot; (dot = name.find('.', start)) != StringRef::npos; start = dot + 1)
    if (!isWrapper(name.slice(start, dot)) && ends.size() <= kMaxPrefixParts)
      ends.push_back(dot + 1);
  return ends;
}

namespace {

/// All the names of one side, as the tree that their parts form.
class NameTree {
public:
  explicit NameTree(std::vector<StringRef> all) : names(std::move(all)) { llvm::sort(names); }

  size_t count(StringRef prefix) const {
    auto starts = [&](StringRef name) { return name.starts_with(prefix); };
    auto first = llvm::lower_bound(names, prefix);
    return std::partition_point(first, names.end(), starts) - first;
  }
  /// A wrapper has no other child than the one it wraps, so a `module` with siblings is kept.
  std::string withoutTrueWrappers(StringRef name, size_t start) const {
    return dropWrappers(name, start, [&](StringRef before, StringRef through) {
      return !through.ends_with("module.") || count(before) == count(through);
    });
  }

private:
  std::vector<StringRef> names;
};

struct ModelName {
  StringRef name;
  size_t parameter;
};
struct EntryName {
  StringRef name;
  const Entry *entry;
  bool isAlias;
};

/// The names of a model that are alike without a prefix and the wrappers. Mostly there is one.
using Namesakes = SmallVector<ModelName, 1>;
using Meetings = llvm::MapVector<const Namesakes *, SmallVector<EntryName, 1>>;

class Matcher {
public:
  Matcher(ArrayRef<Entry> entries, ArrayRef<Parameter> parameters);

  std::vector<Reading> run(StringRef prefix);

private:
  void indexModel();
  void meet(const EntryName &name, size_t start);
  Reading resolve(StringRef prefix, StringRef modelPrefix, const Meetings &met) const;

  ArrayRef<Entry> entries;
  ArrayRef<Parameter> parameters;
  NameTree entryTree, modelTree;
  /// By the model's prefix, and then by the rest of the name.
  std::map<StringRef, llvm::StringMap<Namesakes>> index;
  /// By both prefixes.
  std::map<std::pair<StringRef, StringRef>, Meetings> meetings;
};

} // namespace

static std::vector<StringRef> namesOf(ArrayRef<Entry> entries) {
  std::vector<StringRef> names;
  for (const Entry &entry : entries)
    names.emplace_back(entry.name);
  return names;
}

static std::vector<StringRef> namesOf(ArrayRef<Parameter> parameters) {
  std::vector<StringRef> names;
  for (const Parameter &parameter : parameters)
    if (parameter.isSaved)
      llvm::append_range(names, parameter.names);
  return names;
}

Matcher::Matcher(ArrayRef<Entry> entries, ArrayRef<Parameter> parameters)
    : entries(entries), parameters(parameters), entryTree(namesOf(entries)),
      modelTree(namesOf(parameters)) {}

/// The model may be a wrapper around what was saved, or add a head to it. So a prefix of the model
/// counts if most of the parameters have it.
void Matcher::indexModel() {
  std::map<StringRef, size_t> counts;
  for (const Parameter &parameter : llvm::make_filter_range(parameters, isWanted)) {
    std::set<StringRef> own;
    for (StringRef name : parameter.names)
      for (size_t end : findPrefixEnds(name, 0))
        own.insert(name.take_front(end));
    for (StringRef prefix : own)
      ++counts[prefix];
  }
  size_t wanted = counts[""];
  for (auto [prefix, count] : counts)
    if (prefix.empty() || 2 * count > wanted)
      for (auto [position, parameter] : llvm::enumerate(parameters))
        for (StringRef name : parameter.names)
          if (name.starts_with(prefix))
            index[prefix][withoutWrappers(name.drop_front(prefix.size()))].push_back(
                {name, position});
}

void Matcher::meet(const EntryName &name, size_t start) {
  size_t scope = std::max(name.entry->scope.size(), start);
  SmallVector<size_t> ends = findPrefixEnds(name.name, start);
  if (!llvm::is_contained(ends, scope))
    ends.push_back(scope);
  for (size_t end : ends) {
    if (end > scope && name.entry->isTrainingState)
      continue;
    std::string rest = withoutWrappers(name.name.drop_front(end));
    for (const auto &[modelPrefix, names] : index) {
      // To drop a part of the names on both sides would be to rename a layer.
      auto found = modelPrefix.empty() || end == scope ? names.find(rest) : names.end();
      if (found != names.end())
        meetings[{name.name.take_front(end), modelPrefix}][&found->second].push_back(name);
    }
  }
}

Reading Matcher::resolve(StringRef prefix, StringRef modelPrefix, const Meetings &met) const {
  Reading reading{prefix.str(), modelPrefix.str(), {}, 0, entryTree.count(prefix)};
  decltype(reading.matches) byAlias;
  for (const auto &[namesakes, names] : met) {
    bool isPlain = namesakes->size() == 1 && llvm::all_of(names, [&](const EntryName &name) {
                     return name.isAlias || name.name == names.front().name;
                   });
    for (const ModelName &ours : *namesakes)
      for (const EntryName &theirs : names)
        if (isPlain || modelTree.withoutTrueWrappers(ours.name, modelPrefix.size()) ==
                           entryTree.withoutTrueWrappers(theirs.name, prefix.size()))
          (theirs.isAlias ? byAlias : reading.matches)[ours.parameter].push_back(theirs.entry);
  }
  // An alias counts only for a parameter that no entry names.
  reading.matches.merge(byAlias);
  for (const auto &[position, found] : reading.matches)
    reading.fitting += isWanted(parameters[position]) && fits(*found.front(), parameters[position]);
  return reading;
}

std::vector<Reading> Matcher::run(StringRef prefix) {
  indexModel();
  std::deque<std::string> aliases;
  for (const Entry &entry : entries) {
    if (!StringRef(entry.name).starts_with(prefix))
      continue;
    meet({entry.name, &entry, false}, prefix.size());
    // An alias replaces all that follows the scope or the given prefix.
    StringRef start = StringRef(entry.name).take_front(std::max(entry.scope.size(), prefix.size()));
    for (StringRef alias : entry.aliases) {
      alias.consume_front(start.drop_front(entry.scope.size()));
      meet({aliases.emplace_back((start + alias).str()), &entry, true}, prefix.size());
    }
  }

  std::vector<Reading> readings;
  for (const auto &[prefixes, met] : meetings)
    if (Reading reading = resolve(prefixes.first, prefixes.second, met); !reading.matches.empty())
      readings.push_back(std::move(reading));
  // Of two that are otherwise equal, the one that has more of the model's own names is better.
  auto merit = [](const Reading &reading) {
    return std::tuple(reading.fitting, reading.matches.size(), reading.prefix.size(),
                      StringRef(reading.prefix), -std::ssize(reading.modelPrefix),
                      StringRef(reading.modelPrefix));
  };
  llvm::sort(readings, [&](auto &a, auto &b) { return merit(a) > merit(b); });
  return readings;
}

std::vector<Reading> findReadings(ArrayRef<Entry> entries, ArrayRef<Parameter> parameters,
                                  StringRef prefix) {
  return Matcher(entries, parameters).run(prefix);
}

} // namespace ingot::frontends::checkpoint
