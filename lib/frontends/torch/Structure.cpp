// Walks the trees of a program's arguments and of its result.

#include "lib/frontends/torch/Structure.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingot::frontends::torch {
namespace json = llvm::json;
using Kind = Argument::Kind;

static std::string keyOf(const Tree &tree, size_t index) {
  if (tree.keys.empty())
    return std::to_string(index);
  std::optional<StringRef> text = tree.keys[index].getAsString();
  return text ? text->str() : llvm::formatv("{0}", tree.keys[index]).str();
}

static void forEachLeaf(const Tree &tree, const std::string &path,
                        function_ref<void(const Tree &, const std::string &)> visit) {
  if (tree.isLeaf())
    visit(tree, path);
  for (auto [index, child] : llvm::enumerate(tree.children))
    forEachLeaf(child, (path.empty() ? "" : path + ".") + keyOf(tree, index), visit);
}

/// Keys such as 1 and "1" give the same path.
static std::string claim(llvm::StringSet<> &taken, std::string name) {
  std::ranges::replace(name, '\0', '_');
  if (taken.contains(name))
    name += "_" + std::to_string(taken.size());
  while (!taken.insert(name).second)
    name += '_';
  return name;
}

Structure::Structure(const Program &program) : program(program) {
  for (auto [role, argument] : llvm::zip_equal(program.inputs, program.graph.inputs))
    if (role.isUsers())
      inputs.push_back({"", &argument});
  for (auto [role, argument] : llvm::zip_equal(program.outputs, program.graph.outputs))
    if (role.isUsers())
      outputs.push_back({"", &argument});

  const Tree &args = program.arguments.children[0], &kwargs = program.arguments.children[1];
  for (auto [index, tree] : llvm::enumerate(args.children))
    parameters.emplace_back(index < program.parameters.size() ? program.parameters[index].str()
                                                              : "input_" + std::to_string(index),
                            &tree);
  for (auto [index, tree] : llvm::enumerate(kwargs.children))
    parameters.emplace_back(keyOf(kwargs, index), &tree);

  llvm::StringSet<> inputNames;
  size_t next = 0;
  for (const auto &[name, tree] : parameters)
    forEachLeaf(*tree, name, [&](const Tree &leaf, const std::string &path) {
      positions[&leaf] = next;
      inputs[next++].name = claim(inputNames, path.empty() ? "input" : path);
    });
  next = 0;
  forEachLeaf(program.result, "", [&](const Tree &leaf, const std::string &path) {
    positions[&leaf] = next;
    outputs[next++].name = claim(outputNames, path.empty() ? "output" : path);
  });
}

std::string Structure::addMutation(const Leaf &input) {
  std::string name = claim(outputNames, input.name + ".updated");
  mutations.push_back(json::Array{input.name, name});
  return name;
}

//===----------------------------------------------------------------------===//
// Guards
//===----------------------------------------------------------------------===//

const Tree *Structure::findParameter(ArrayRef<StringRef> &path) const {
  auto take = [&](const Twine &name, size_t length) -> const Tree * {
    auto found = std::ranges::find(parameters, name.str(), [](auto &entry) { return entry.first; });
    if (found == parameters.end())
      return nullptr;
    path = path.drop_front(length);
    return found->second;
  };
  // A member of *rest is the parameter rest_0, and one of **options goes by its key.
  const Tree *tree = take(path[0], 1);
  if (!tree && path.size() > 1)
    tree = take(path[0] + "_" + path[1], 2);
  return tree || path.size() < 2 ? tree : take(path[1], 2);
}

const Structure::Leaf *Structure::findInput(ArrayRef<StringRef> &path) const {
  if (path.size() < 2 || path.consume_front() != "L")
    return nullptr;
  if (size_t index = 0;
      path.size() > 1 && path[0] == "flat_args" && !path[1].getAsInteger(10, index)) {
    path = path.drop_front(2);
    return index < inputs.size() ? &inputs[index] : nullptr;
  }
  const Tree *tree = findParameter(path);
  while (tree && !tree->isLeaf() && !path.empty()) {
    const Tree &parent = *std::exchange(tree, nullptr);
    StringRef key = path.consume_front();
    for (auto [index, child] : llvm::enumerate(parent.children))
      if (key == keyOf(parent, index) ||
          (!parent.className.empty() && key == std::to_string(index)))
        tree = &child;
  }
  return tree && tree->isLeaf() ? &inputs[positions.lookup(tree)] : nullptr;
}

//===----------------------------------------------------------------------===//
// JSON
//===----------------------------------------------------------------------===//

static json::Object describeLeaf(const Structure::Leaf &leaf, bool isResult) {
  const Argument &argument = *leaf.argument;
  if (argument.kind == Kind::Tensor)
    return json::Object{{"tensor", leaf.name}};
  if (argument.isNamedNumber() || (isResult && argument.isLiteralNumber()))
    return json::Object{{"number", leaf.name}};
  json::Object node{{"value", nullptr}};
  if (argument.kind == Kind::Bool) {
    node["value"] = argument.integer != 0;
  } else if (argument.kind == Kind::Int) {
    node["value"] = argument.integer;
  } else if (argument.kind == Kind::String) {
    node["value"] = argument.text;
  } else if (argument.kind == Kind::Float) {
    // JSON has no infinity and no NaN, and does not tell 2.0 from 2.
    node["value"] = llvm::formatv("{0}", llvm::format("%.17g", argument.real)).str();
    node["class"] = "builtins.float";
  }
  return node;
}

static json::Value describe(const Tree &tree, function_ref<json::Object(const Tree &)> leaf) {
  if (tree.isLeaf())
    return leaf(tree);
  bool isNamedTuple = !tree.className.empty();
  bool isDict =
      !isNamedTuple &&
      (!tree.keys.empty() || (tree.children.empty() && tree.type.ends_with_insensitive("dict")));
  bool isList = tree.type.ends_with("list") || tree.type == "collections.deque";
  json::Array members;
  for (auto [index, child] : llvm::enumerate(tree.children))
    members.push_back(isDict ? json::Array{tree.keys[index], describe(child, leaf)}
                             : describe(child, leaf));
  json::Object node;
  node[isDict ? "dict" : (isList ? "list" : "tuple")] = std::move(members);
  if (!isList && !tree.type.starts_with("builtins.") && !tree.type.starts_with("torch.fx."))
    node["class"] = isNamedTuple ? tree.className : tree.type;
  if (isNamedTuple && !tree.keys.empty())
    node["fields"] = json::Array(tree.keys);
  return node;
}

std::string Structure::toJson(const llvm::StringSet<> &frozen) const {
  auto input = [&](const Tree &tree) {
    const Leaf &leaf = inputs[positions.lookup(&tree)];
    return frozen.contains(leaf.name) ? json::Object{{"value", nullptr}}
                                      : describeLeaf(leaf, false);
  };
  auto output = [&](const Tree &tree) {
    return describeLeaf(outputs[positions.lookup(&tree)], true);
  };
  json::Array names, args, kwargs;
  for (const auto &[name, tree] : parameters) {
    if (args.size() == program.arguments.children[0].children.size()) {
      kwargs.push_back(json::Array{name, describe(*tree, input)});
      continue;
    }
    args.push_back(describe(*tree, input));
    if (args.size() <= program.parameters.size())
      names.push_back(name);
  }
  json::Object top{{"parameters", std::move(names)},
                   {"args", std::move(args)},
                   {"kwargs", std::move(kwargs)},
                   {"result", describe(program.result, output)}};
  if (!mutations.empty())
    top["mutates"] = json::Array(mutations);
  return llvm::formatv("{0}", json::Value(std::move(top)));
}

} // namespace ingot::frontends::torch
