// Chooses one reading of a checkpoint, loads what fits, and tells of all that does not.

#include "lib/frontends/checkpoint/Parameters.h"
#include "dialects/graph/Constants.h"
#include "lib/frontends/checkpoint/Matching.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

namespace ingot::frontends::checkpoint {

/// How many pairs of names are compared in the search for near misses.
constexpr int64_t kMaxComparisons = 300'000;

namespace {

/// One way in which the checkpoint and the model disagree.
struct Finding {
  enum Kind : uint8_t { Missing, Misshaped, Unexpected, Unusable };

  Kind kind;
  std::string text;
  /// Whether a partial load can pass over it.
  bool isTolerable = true;
};

class Loader {
public:
  Loader(Location location, const WeightsOptions &options, ArrayRef<Parameter> parameters,
         ArrayRef<Entry> entries)
      : location(location), options(options), parameters(parameters), entries(entries),
        key(options.key.empty() || options.key == "." ? "" : options.key + "."),
        values(parameters.size()) {}

  FailureOr<SmallVector<ElementsAttr>> run();

private:
  LogicalResult checkKey();
  LogicalResult choose();
  bool isRival(const Reading &other) const;
  bool agrees(const Reading &other) const;
  void sortLeftovers();
  void load(size_t position);
  std::string suggest(const Parameter &parameter);
  LogicalResult report();
  void warnOfNeighbours();

  Location location;
  const WeightsOptions &options;
  ArrayRef<Parameter> parameters;
  ArrayRef<Entry> entries;
  /// Empty, or with a dot at its end.
  std::string key;

  Reading chosen;
  /// The entries of the chosen reading, and of those that were passed over for it.
  DenseSet<const Entry *> taken, passedOver;
  /// What is left: in the state dicts that were read, and in others.
  SmallVector<const Entry *> unexpected, neighbours;
  SmallVector<ElementsAttr> values;
  SmallVector<Finding, 0> findings;
  int64_t comparisons = 0;
};

} // namespace

static std::string toString(ArrayRef<int64_t> shape) {
  return llvm::formatv("[{0}]", llvm::make_range(shape.begin(), shape.end()));
}

/// A prefix as --weights-key takes it.
static std::string asKey(StringRef prefix) {
  return prefix.empty() ? "." : prefix.drop_back().str();
}

template <typename Range>
static std::string listQuoted(const Range &names) {
  constexpr size_t kMaxListed = 12;
  std::string text;
  for (auto [index, name] : llvm::enumerate(names))
    if (index < kMaxListed)
      text += (index ? ", '" : "'") + std::string(name) + "'";
  return names.size() > kMaxListed ? text + ", ..." : text;
}

/// Whether two entries would give a parameter the same value.
static bool haveSameValue(const Entry &a, const Entry &b, const Parameter &parameter) {
  if (!fits(a, parameter) || !fits(b, parameter))
    return false;
  auto first = llvm::expectedToOptional(a.tensor.read(parameter.element));
  auto second = llvm::expectedToOptional(b.tensor.read(parameter.element));
  if (!first || !second)
    return false;
  ArrayRef<char> bytes = first->getData(), others = second->getData();
  return bytes.data() == others.data() || bytes == others;
}

//===----------------------------------------------------------------------===//
// Which weights
//===----------------------------------------------------------------------===//

LogicalResult Loader::checkKey() {
  if (entries.empty())
    return emitError(location) << "the checkpoint holds no tensor";
  llvm::SetVector<StringRef> known;
  for (const Entry &entry : entries) {
    StringRef name = entry.name;
    if (name.starts_with(key))
      return success();
    known.insert(name.take_front(name.find('.', entry.scope.empty() ? 0 : entry.scope.size() - 1)));
  }
  return emitError(location) << "--weights-key " << options.key
                             << " names no group of tensors; the checkpoint has "
                             << listQuoted(known);
}

/// Whether it is another set of weights for the model: much of the model from other entries, or
/// else most of what lies under its prefix, as in an average of the layers that were trained.
bool Loader::isRival(const Reading &other) const {
  size_t count = llvm::count_if(other.matches, [&](const auto &match) {
    const Parameter &parameter = parameters[match.first];
    const Entry *entry = match.second.front();
    return isWanted(parameter) && fits(*entry, parameter) && !taken.contains(entry);
  });
  return count > 0 && (2 * count >= chosen.fitting || 2 * count >= other.available);
}

bool Loader::agrees(const Reading &other) const {
  return llvm::all_of(other.matches, [&](const auto &match) {
    const Parameter &parameter = parameters[match.first];
    auto ours = chosen.matches.find(match.first);
    return !isWanted(parameter) ||
           (ours != chosen.matches.end() &&
            haveSameValue(*ours->second.front(), *match.second.front(), parameter));
  });
}

LogicalResult Loader::choose() {
  std::vector<Reading> readings = findReadings(entries, parameters, key);
  if (readings.empty())
    return success();
  auto named = llvm::find_if(readings, [&](const Reading &reading) {
    return !options.key.empty() && reading.prefix == key && reading.fitting > 0;
  });
  bool isNamed = named != readings.end();
  chosen = isNamed ? *named : readings.front();
  for (const auto &[position, found] : chosen.matches)
    taken.insert_range(found);

  std::set<std::string> keys{asKey(chosen.prefix)};
  for (const Reading &other : readings) {
    // No key tells apart two readings with one prefix, so the other's entries stay unexpected.
    if (!isRival(other) || (other.prefix == chosen.prefix && !agrees(other)))
      continue;
    if (!isNamed && !agrees(other))
      keys.insert(asKey(other.prefix));
    for (const auto &[position, found] : other.matches)
      passedOver.insert_range(found);
  }
  if (keys.size() == 1)
    return success();
  return emitError(location) << "the checkpoint holds " << keys.size()
                             << " sets of weights that fit the model, under " << listQuoted(keys)
                             << "; choose one, as in --weights-key " << *keys.rbegin();
}

/// Buffers that hold nothing learned, and that some releases of a layer save and others lack:
/// counters, tables of positions, and the causal mask that attention layers called their bias.
static bool isBookkeeping(const Entry &entry) {
  StringRef last = StringRef(entry.name).substr(entry.name.rfind('.') + 1);
  ArrayRef<int64_t> shape = entry.tensor.shape;
  bool isMask = shape.size() == 4 && shape.equals({1, 1, shape[3], shape[3]});
  return (last == "bias" && isMask) ||
         llvm::is_contained(
             {"num_batches_tracked", "n_averaged", "position_ids", "inv_freq", "masked_bias"},
             last);
}

void Loader::sortLeftovers() {
  DenseSet<StringRef> scopes;
  for (const Entry *entry : taken)
    scopes.insert(entry->scope);
  for (const Entry &entry : entries) {
    if (!StringRef(entry.name).starts_with(key) || taken.contains(&entry) ||
        passedOver.contains(&entry) || isBookkeeping(entry))
      continue;
    bool isAmongWeights = scopes.empty() || scopes.contains(entry.scope);
    (isAmongWeights && !entry.isTrainingState ? unexpected : neighbours).push_back(&entry);
  }
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

/// The unexpected entry whose name is nearest, and rather one of the right shape.
std::string Loader::suggest(const Parameter &parameter) {
  StringRef own = parameter.names.front();
  own.consume_front(chosen.modelPrefix);
  std::string wanted = withoutWrappers(own);
  unsigned limit = std::max<size_t>(2, wanted.size() / 3);
  const Entry *best = nullptr;
  std::pair<bool, unsigned> least;
  for (const Entry *entry : unexpected) {
    if (++comparisons > kMaxComparisons)
      break;
    StringRef name = entry->name;
    if (chosen.prefix.size() < entry->scope.size() || !name.consume_front(chosen.prefix))
      name.consume_front(entry->scope);
    unsigned distance = StringRef(wanted).edit_distance(withoutWrappers(name), true, limit);
    std::pair cost(!fits(*entry, parameter), distance);
    if (distance <= limit && (!best || cost < least))
      std::tie(best, least) = std::tuple(entry, cost);
  }
  return best ? "; is it '" + best->name + "'?" : "";
}

void Loader::load(size_t position) {
  const Parameter &parameter = parameters[position];
  const std::string &name = parameter.names.front();
  auto found = chosen.matches.find(position);
  if (found == chosen.matches.end()) {
    StringRef remark = !parameter.isSaved      ? ", which no state dict holds and the model has no "
                                                 "value for; give it one before the export"
                       : parameter.hasOwnValue ? ""
                                               : ", for which the model has no value either";
    findings.push_back({Finding::Missing,
                        llvm::formatv("'{0}' {1}{2}{3}", name, toString(parameter.shape), remark,
                                      suggest(parameter)),
                        parameter.hasOwnValue});
    return;
  }

  const Entry &entry = *found->second.front();
  ArrayRef<int64_t> shape = entry.tensor.shape;
  if (entry.tensor.dtype && !fits(entry, parameter)) {
    bool isTransposed = llvm::equal(llvm::reverse(shape), parameter.shape);
    findings.push_back({Finding::Misshaped,
                        llvm::formatv("'{0}' is {1}, but the model has {2}{3}", entry.name,
                                      toString(shape), toString(parameter.shape),
                                      isTransposed ? "; it seems transposed, as Paddle and PyTorch "
                                                     "store a linear layer's weight"
                                                   : ""),
                        parameter.hasOwnValue});
    return;
  }
  auto refuse = [&](const Twine &reason) {
    findings.push_back({Finding::Unusable, ("'" + entry.name + "' " + reason).str(), false});
  };
  llvm::Expected<AsmResourceBlob> bytes = entry.tensor.read(parameter.element);
  if (!bytes)
    return refuse(llvm::toString(bytes.takeError()));
  for (const Entry *tied : llvm::drop_begin(found->second))
    if (!haveSameValue(entry, *tied, parameter))
      return refuse("differs from '" + tied->name +
                    "', but the model has one tied weight for both");
  Shape dims(parameter.shape.begin(), parameter.shape.end());
  values[position] =
      graph::makeElements(graph::TensorType::get(dims, parameter.element), std::move(*bytes), name);
}

//===----------------------------------------------------------------------===//
// Messages
//===----------------------------------------------------------------------===//

LogicalResult Loader::report() {
  if (findings.empty())
    return success();
  static constexpr std::array<StringLiteral, 4> kKinds = {"missing", "mis-shaped", "unexpected",
                                                          "unusable"};
  SmallVector<std::string> counts;
  for (auto [kind, word] : llvm::enumerate(kKinds))
    if (size_t count = std::ranges::count(findings, Finding::Kind(kind), &Finding::kind))
      counts.push_back(llvm::formatv("{0} {1}", count, word));

  size_t loaded = values.size() - llvm::count(values, nullptr);
  size_t wanted = llvm::count_if(parameters, isWanted);
  bool isTolerable = loaded > 0 && llvm::all_of(findings, std::mem_fn(&Finding::isTolerable));
  bool isAccepted = isTolerable && options.isPartial;
  InFlightDiagnostic message = isAccepted ? emitWarning(location) : emitError(location);
  if (isAccepted)
    message << "the partial load took " << loaded << " of the model's " << wanted
            << " parameters, and left: ";
  else
    message << "the checkpoint does not fit the model: ";
  message << llvm::join(counts, ", ");
  for (auto [kind, word] : llvm::enumerate(kKinds))
    for (const Finding &finding : findings)
      if (finding.kind == kind)
        message.attachNote() << word << ": " << finding.text;

  if (!chosen.modelPrefix.empty())
    message.attachNote() << "the checkpoint was read as the weights of '"
                         << asKey(chosen.modelPrefix) << "'";
  if (isAccepted)
    return success();
  auto isInside = [&](const Entry *entry) { return entry->name.starts_with(chosen.prefix); };
  if (!llvm::all_of(unexpected, isInside))
    message.attachNote() << "--weights-key " << asKey(chosen.prefix)
                         << " reads only the entries under that name";
  if (isTolerable)
    message.attachNote() << "--partial-weights loads the " << loaded << " of " << wanted
                         << " parameters that fit, and keeps the model's own values for any others";
  return failure();
}

static bool namesAnAverage(StringRef name) {
  SmallVector<StringRef> words;
  llvm::SplitString(name, words, "._");
  return llvm::any_of(words, [](StringRef word) {
    return llvm::is_contained({"ema", "swa", "shadow", "averaged"}, word.lower());
  });
}

/// What lies beside the weights is mostly of no interest, but may be the weights that were meant.
void Loader::warnOfNeighbours() {
  llvm::SetVector<StringRef> groups;
  for (const Entry *entry : neighbours) {
    StringRef name = entry->name;
    size_t rank = entry->tensor.shape.size();
    // Beside an average, it is the plain weights that may have been meant.
    bool isRelated =
        name.starts_with(chosen.prefix) || (options.key.empty() && namesAnAverage(chosen.prefix));
    bool isSibling = isRelated && !entry->isTrainingState && rank > 1;
    bool isAverage = options.key.empty() && rank > 0 && namesAnAverage(name);
    if (isSibling || isAverage)
      groups.insert(
          StringRef(entry->scope).rtrim('.').empty() ? name : StringRef(entry->scope).drop_back());
  }
  if (!groups.empty())
    emitWarning(location) << "the weights under '" << asKey(chosen.prefix) << "' were loaded; "
                          << listQuoted(groups)
                          << " may hold weights too, but not by the model's names";
}

FailureOr<SmallVector<ElementsAttr>> Loader::run() {
  if (failed(checkKey()) || failed(choose()))
    return failure();
  sortLeftovers();
  for (auto [position, parameter] : llvm::enumerate(parameters))
    if (isWanted(parameter))
      load(position);
  for (const Entry *entry : unexpected)
    findings.push_back({Finding::Unexpected,
                        "'" + entry->name + "'" +
                            (entry->tensor.dtype ? " " + toString(entry->tensor.shape) : "")});
  if (failed(report()))
    return failure();
  warnOfNeighbours();
  return std::move(values);
}

FailureOr<SmallVector<ElementsAttr>> loadParameters(Location model, const WeightsOptions &options,
                                                    ArrayRef<Parameter> parameters) {
  if (options.path.empty())
    return SmallVector<ElementsAttr>(parameters.size());
  Location location = FileLineColLoc::get(model.getContext(), options.path, 0, 0);
  llvm::Expected<Entries> entries = readCheckpoint(model.getContext(), options.path);
  if (!entries)
    return emitError(location) << llvm::toString(entries.takeError());
  return Loader(location, options, parameters, *entries).run();
}

} // namespace ingot::frontends::checkpoint
