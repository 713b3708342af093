// Walks the containers, modules and other objects of a pickle, and names the tensors in them.

#include "lib/frontends/Problem.h"
#include "lib/frontends/checkpoint/PickledTensors.h"

namespace ingot::frontends::checkpoint {

// Shared objects can make a small pickle describe an immense tree, and these keep the walk in
// proportion to the file. Whatever lies beyond them is no state dict, and is passed over.
constexpr int kMaxVisits = 8;
constexpr size_t kMaxPathLength = 512;
constexpr size_t kMaxEntries = 1 << 19;
constexpr int64_t kMaxSteps = 1 << 26;

namespace {

class Collector {
public:
  explicit Collector(const PickleSource &source) : source(source) {}

  /// `name` is the path to `object`, and `scope` that of the state dict or module around it.
  void visit(const Object &object, const std::string &name, const std::string &scope,
             bool isSubmodule = false);
  bool isExhausted() const { return entries.size() > kMaxEntries || steps > kMaxSteps; }

  Entries entries;

private:
  using Members = SmallVector<std::pair<const Object *, const Object *>, 0>;

  bool addTensor(const Object &object, const std::string &name, const std::string &scope);
  void visitModule(const Object &attributes, const std::string &prefix, const std::string &scope);
  void visitDict(const Object &dict, const std::string &prefix);
  Members membersOf(const Object &dict);
  llvm::StringMap<const Object *> tableOf(const Object &dict);

  const PickleSource &source;
  DenseMap<const Object *, int> visits;
  DenseSet<const Object *> ancestors;
  int64_t steps = 0;
};

} // namespace

static std::string join(const std::string &prefix, const Object &key) {
  return prefix + (key.kind == Object::Integer ? std::to_string(key.integer)
                                               : key.text.take_front(kMaxPathLength + 1).str());
}

static StringRef builtinCalled(const Object &call) {
  StringRef name = call.calleeIn("builtins");
  return name.empty() ? call.calleeIn("__builtin__") : name;
}

Collector::Members Collector::membersOf(const Object &dict) {
  Members members = dict.entries;
  // Python 2 gives an OrderedDict its contents as an argument.
  if (dict.calleeIn("collections") == "OrderedDict")
    for (const Object *pair : dict.argument(0).items)
      members.emplace_back(&(*pair)[0], &(*pair)[1]);
  steps += members.size();
  return members;
}

llvm::StringMap<const Object *> Collector::tableOf(const Object &dict) {
  llvm::StringMap<const Object *> table;
  for (auto [key, value] : membersOf(dict))
    table[join("", *key)] = value;
  return table;
}

bool Collector::addTensor(const Object &object, const std::string &name, const std::string &scope) {
  // Outside a plain state dict, Paddle writes tuple((name, array)), or eval("data", {"data":
  // array}) for a tensor without a name.
  const Object *inner = &object;
  StringRef alias;
  if (builtinCalled(object) == "tuple" && object.argument(0).items.size() == 2) {
    alias = object.argument(0)[0].text;
    inner = &object.argument(0)[1];
  } else if (builtinCalled(object) == "eval" && object.argument(1).entries.size() == 1) {
    inner = &object.argument(1).lookup("data");
  }
  std::optional<Tensor> tensor = findTensor(*inner, source);
  if (!tensor)
    return false;
  Entry &entry = entries.emplace_back(name, std::move(*tensor), scope);
  if (!alias.empty())
    entry.aliases.push_back(alias.take_front(kMaxPathLength).str());
  return true;
}

/// Gives the names that the module's state_dict() would.
void Collector::visitModule(const Object &attributes, const std::string &prefix,
                            const std::string &scope) {
  for (StringRef table : {"_parameters", "_buffers", "_modules"})
    for (auto [key, value] : membersOf(attributes.lookup(table)))
      visit(*value, join(prefix, *key), scope, table == "_modules");
}

void Collector::visitDict(const Object &dict, const std::string &prefix) {
  // An optimizer holds the parameters too, or copies of them, but is never what is wanted.
  if (dict.lookup("param_groups").kind == Object::Sequence)
    return;
  size_t first = entries.size();
  Members large = membersOf(dict.lookup("UnpackBigParamInfor@@"));
  llvm::StringMap<const Object *> table = tableOf(large.empty() ? Object::nothing() : dict);
  for (auto [key, info] : large) {
    steps += info->entries.size();
    if (isExhausted())
      return;
    SmallVector<const Object *> slices;
    for (const Object *slice : info->lookup("slices").items) {
      const Object *array = table.lookup(join("", *slice));
      slices.push_back(array ? array : &Object::nothing());
    }
    steps += 16 * slices.size();
    entries.push_back(
        {join(prefix, *key), joinSlices(info->lookup("OriginShape"), slices, source), prefix});
  }
  for (auto [key, value] : membersOf(dict))
    if (!key->text.take_front(kMaxPathLength).contains("@@") && key->text != "master_weights")
      visit(*value, join(prefix, *key), prefix);

  // Paddle's layers know a parameter by its path, and its programs by a name of its own.
  llvm::StringMap<const Object *> names = tableOf(dict.lookup("StructuredToParameterName@@"));
  if (!names.empty())
    for (Entry &entry : llvm::drop_begin(entries, first))
      if (const Object *alias = names.lookup(StringRef(entry.name).drop_front(prefix.size())))
        entry.aliases.push_back(join("", *alias));
}

void Collector::visit(const Object &object, const std::string &name, const std::string &scope,
                      bool isSubmodule) {
  ++steps;
  if (!llvm::is_contained({Object::Sequence, Object::Dict, Object::Call}, object.kind) ||
      name.size() > kMaxPathLength || ancestors.size() > kMaxPathLength || isExhausted() ||
      addTensor(object, name, scope) || ancestors.contains(&object) ||
      ++visits[&object] > kMaxVisits)
    return;
  ancestors.insert(&object);
  std::string prefix = name.empty() ? "" : name + ".";
  steps += object.state ? object.state->entries.size() : 0;
  if (object.state && object.state->lookup("_modules").kind != Object::Other)
    visitModule(*object.state, prefix, isSubmodule ? scope : prefix);
  else if (object.state)
    visit(*object.state, name, scope);
  visitDict(object, prefix);
  for (auto [index, item] : llvm::enumerate(object.items))
    visit(*item, prefix + std::to_string(index), prefix);
  ancestors.erase(&object);
}

llvm::Expected<Entries> collectEntries(const Object &root, const PickleSource &source) {
  Collector collector(source);
  collector.visit(root, "", "");
  if (collector.isExhausted())
    return problem("the pickle holds too many objects; save the weights without the rest");
  return std::move(collector.entries);
}

} // namespace ingot::frontends::checkpoint
