// Reads the JSON of torch.export's schema. Unknown keys are ignored, because each release adds
// some.

#include "lib/frontends/torch/Program.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingot::frontends::torch {
using Kind = Argument::Kind;

constexpr int64_t kSchemaMajor = 8;
constexpr int64_t kStridedLayout = 7;

namespace {

class Reader {
public:
  explicit Reader(Program &program) : program(program) {}

  Field parse(StringRef text, StringRef name);
  void readProgram(Field top);

  support::Failure problem;

private:
  Tree readTree(Field node, Field namedTuples);
  Tree readSpec(Field spec, Field namedTuples);

  Program &program;
};

} // namespace

Field Reader::parse(StringRef text, StringRef name) {
  llvm::Expected<JsonDocument> parsed = parseJson(text);
  if (parsed)
    return {program.documents.emplace_back(*parsed).get(), name, problem};
  std::string reason = llvm::toString(parsed.takeError());
  if (!problem)
    problem = llvm::formatv("{0} {1}", name, reason);
  return {nullptr, name, problem};
}

//===----------------------------------------------------------------------===//
// Graphs
//===----------------------------------------------------------------------===//

static Size readSize(Field size) {
  Field chosen = size.chosen();
  if (chosen.key() != "as_expr")
    return {"", chosen.integer()};
  Size result{chosen["expr_str"].text()};
  chosen.expect(!result.expression.empty(), "an expression");
  if (chosen["hint"] && chosen["hint"]["as_int"])
    result.example = chosen["hint"]["as_int"].integer();
  return result;
}

static TensorMeta readMeta(Field field) {
  TensorMeta meta{field["dtype"].integer(),
                  llvm::map_to_vector<0>(field["sizes"].items(), readSize),
                  llvm::map_to_vector<0>(field["strides"].items(), readSize),
                  readSize(field["storage_offset"]),
                  field["device"]["type"].text(),
                  field["device"]["index"] ? field["device"]["index"].integer() : 0,
                  field["layout"].integer() == kStridedLayout};
  field["strides"].expect(!meta.isStrided || meta.sizes.size() == meta.strides.size(),
                          "as long as 'sizes'");
  return meta;
}

static Graph readGraph(Field field);

static Argument readTagged(StringRef tag, Field value) {
  Kind kind =
      llvm::StringSwitch<Kind>(tag)
          .Case("as_none", Kind::None)
          .Case("as_bool", Kind::Bool)
          .Case("as_int", Kind::Int)
          .Case("as_float", Kind::Float)
          .Case("as_string", Kind::String)
          .Case("as_scalar_type", Kind::ScalarType)
          .Case("as_graph", Kind::Graph)
          .Cases({"as_bools", "as_ints", "as_floats", "as_strings", "as_tensors"}, Kind::List)
          .Cases({"as_sym_bools", "as_sym_ints", "as_sym_floats"}, Kind::List)
          .Case("as_optional_tensors", Kind::List)
          .Cases({"as_tensor", "as_optional_tensor"}, Kind::Tensor)
          .Case("as_sym_bool", Kind::SymBool)
          .Case("as_sym_int", Kind::SymInt)
          .Case("as_sym_float", Kind::SymFloat)
          .Default(Kind::Other);
  Argument argument{kind};
  // These are unions themselves.
  if (argument.isNamedNumber() || tag == "as_optional_tensor") {
    Field chosen = value.chosen();
    if (!chosen.exists())
      return {};
    if (chosen.key() != "as_name")
      return readTagged(chosen.key(), chosen);
    argument.text = chosen.text();
  } else if (kind == Kind::Bool) {
    argument.integer = value.flag();
  } else if (kind == Kind::Int || kind == Kind::ScalarType) {
    argument.integer = value.integer();
  } else if (kind == Kind::Float) {
    argument.real = value.real();
  } else if (kind == Kind::String) {
    argument.text = value.text();
  } else if (kind == Kind::Tensor) {
    argument.text = value["name"].text();
  } else if (kind == Kind::Graph) {
    argument.graph = std::make_shared<Graph>(readGraph(value["graph"]));
  } else if (kind == Kind::List) {
    for (Field item : value.items())
      argument.items.push_back(readTagged(tag.drop_back(), item));
  } else if (kind == Kind::Other) {
    argument.text = tag;
  }
  return argument;
}

static Argument readArgument(Field field) {
  Field chosen = field.chosen();
  return chosen.exists() ? readTagged(chosen.key(), chosen) : Argument();
}

static std::vector<Argument> readFlattened(Field list) {
  std::vector<Argument> arguments;
  for (Field item : list.items()) {
    Argument argument = readArgument(item);
    llvm::append_range(arguments, argument.members());
  }
  return arguments;
}

static Call readCall(Field node) {
  Call call{node["target"].text()};
  call.target.consume_front("torch.ops.");
  for (auto [position, input] : llvm::enumerate(node["inputs"].items())) {
    StringRef name = input["name"].text();
    call.arguments.emplace_back(name.empty() ? std::to_string(position) : name.str(),
                                readArgument(input["arg"]));
  }
  call.results = readFlattened(node["outputs"]);
  call.name = node["name"].textOrEmpty();
  call.stackTrace = node["metadata"]["stack_trace"].textOrEmpty();
  call.moduleStack = node["metadata"]["nn_module_stack"].textOrEmpty();
  return call;
}

static Graph readGraph(Field field) {
  Graph graph{readFlattened(field["inputs"]), readFlattened(field["outputs"])};
  for (Field node : field["nodes"].items())
    graph.calls.push_back(readCall(node));
  for (Field tensor : field["tensor_values"].members())
    graph.tensors[tensor.key()] = readMeta(tensor);
  for (StringRef table : {"sym_bool_values", "sym_int_values", "sym_float_values"})
    for (Field number : field[table].members())
      if (number["as_expr"])
        graph.numbers[number.key()] = number["as_expr"]["expr_str"].text();

  auto noteUses = [&](ArrayRef<Argument> arguments) {
    for (const Argument &argument : arguments)
      if (argument.isNamed())
        graph.used.insert(argument.text);
  };
  noteUses(graph.outputs);
  for (const Call &call : graph.calls)
    for (const auto &[name, argument] : call.arguments)
      noteUses(argument.members());
  return graph;
}

//===----------------------------------------------------------------------===//
// The signature
//===----------------------------------------------------------------------===//

static std::vector<Role> readRoles(Field specs, size_t count) {
  std::vector<Role> roles;
  for (Field spec : specs.items()) {
    Field chosen = spec.chosen();
    Role &role = roles.emplace_back(Role{chosen.key()});
    for (StringRef key :
         {"parameter_name", "buffer_name", "tensor_constant_name", "user_input_name"})
      if (chosen[key])
        role.target = chosen[key].text();
    role.isSaved =
        role.kind == "parameter" || (role.kind == "buffer" && chosen["persistent"].flag());
  }
  specs.expect(roles.size() == count, "as long as the graph's list");
  return roles;
}

Tree Reader::readTree(Field node, Field namedTuples) {
  Tree tree{node["type"].textOrEmpty()};
  if (tree.isLeaf())
    return tree;
  for (Field child : node["children_spec"].items())
    tree.children.push_back(readTree(child, namedTuples));

  // What a context holds is up to each type, so one that is not understood only has no keys.
  Field context = node["context"];
  StringRef text = context.asText().value_or("");
  if (tree.type == "collections.namedtuple") {
    tree.className = text;
    if (!namedTuples || !namedTuples[text])
      return tree;
    context = namedTuples[text]["field_names"];
  } else if (text.starts_with("[")) {
    context = parse(text, "a container's context");
  } else if (context.isObject()) {
    context = context["dict_context"];
  }
  std::vector<Field> keys = context.isList() ? context.items() : std::vector<Field>();
  // A dataclass lists its fields, and then those that were None.
  if (keys.size() == 2 && keys.front().isList() && !tree.type.ends_with("dict"))
    keys = keys.front().items();
  if (keys.size() == tree.children.size())
    llvm::append_range(tree.keys, llvm::map_range(keys, std::mem_fn(&Field::asKey)));
  return tree;
}

Tree Reader::readSpec(Field spec, Field namedTuples) {
  std::vector<Field> pair = parse(spec.text(), spec.key()).items();
  if (!spec.expect(pair.size() == 2 && pair[0].integer() == 1, "of version 1"))
    return {};
  return readTree(pair[1], namedTuples);
}

static size_t countLeaves(const Tree &tree) {
  size_t count = tree.isLeaf();
  for (const Tree &child : tree.children)
    count += countLeaves(child);
  return count;
}

static bool fits(const Tree &tree, ArrayRef<Role> roles) {
  return countLeaves(tree) == size_t(llvm::count_if(roles, std::mem_fn(&Role::isUsers)));
}

void Reader::readProgram(Field top) {
  Field module = top["graph_module"];
  program.graph = readGraph(module["graph"]);
  program.inputs = readRoles(module["signature"]["input_specs"], program.graph.inputs.size());
  program.outputs = readRoles(module["signature"]["output_specs"], program.graph.outputs.size());

  std::vector<Field> modules = module["module_call_graph"].items();
  if (!module["module_call_graph"].expect(!modules.empty(), "filled in"))
    return;
  Field signature = modules.front()["signature"];
  program.arguments = readSpec(signature["in_spec"], module["treespec_namedtuple_fields"]);
  program.result = readSpec(signature["out_spec"], module["treespec_namedtuple_fields"]);
  ArrayRef<Tree> pair = program.arguments.children;
  signature["in_spec"].expect(pair.size() == 2 && !pair[0].isLeaf() && !pair[1].isLeaf() &&
                                  pair[1].keys.size() == pair[1].children.size() &&
                                  fits(program.arguments, program.inputs),
                              "a description of the inputs");
  signature["out_spec"].expect(fits(program.result, program.outputs),
                               "a description of the outputs");
  if (signature["forward_arg_names"])
    for (Field name : signature["forward_arg_names"].items())
      program.parameters.push_back(name.text());

  for (Field range : top["range_constraints"].members()) {
    auto bound = [](Field field) {
      // A symbol that is a float may have bounds that are no integers, which the graph asserts.
      bool isNumber = field && field.expect(field.isNumber(), "a number");
      return isNumber ? field.asInteger() : std::nullopt;
    };
    program.ranges[range.key()] = {bound(range["min_val"]), bound(range["max_val"])};
  }
  for (Field guard : top["guards_code"].items())
    program.guards.push_back(guard.text());
}

support::Failure readProgram(StringRef json, Program &program) {
  Reader reader(program);
  Field top = reader.parse(json, "its text");
  int64_t major = top["schema_version"]["major"].integer();
  if (!reader.problem && major != kSchemaMajor)
    return llvm::formatv("the program has schema version {0}, but only version {1} is supported; "
                         "save it with torch 2.9 or a later release of torch 2",
                         major, kSchemaMajor);
  reader.readProgram(top);
  return reader.problem ? "the program is damaged: " + *reader.problem : reader.problem;
}

support::Failure readWeights(StringRef json, StringRef folder, Program &program) {
  Reader reader(program);
  for (Field field : reader.parse(json, "its text")["config"].members()) {
    StoredTensor &weight = program.weights[field.key()];
    weight.entry = (folder + field["path_name"].text()).str();
    weight.isPickled = field["use_pickle"].flag();
    if (!weight.isPickled)
      weight.meta = readMeta(field["tensor_meta"]);
  }
  return reader.problem ? "the list of weights is damaged: " + *reader.problem : reader.problem;
}

//===----------------------------------------------------------------------===//
// Element types
//===----------------------------------------------------------------------===//

/// The schema's numbers, which are not c10's.
static const std::map<int64_t, StringRef> kDtypeNames = {{1, "uint8"},
                                                         {2, "int8"},
                                                         {3, "int16"},
                                                         {4, "int32"},
                                                         {5, "int64"},
                                                         {6, "float16"},
                                                         {7, "float32"},
                                                         {8, "float64"},
                                                         {9, "complex32"},
                                                         {10, "complex64"},
                                                         {11, "complex128"},
                                                         {12, "bool"},
                                                         {13, "bfloat16"},
                                                         {28, "uint16"},
                                                         {29, "float8_e4m3fn"},
                                                         {30, "float8_e5m2"},
                                                         {31, "float8_e4m3fnuz"},
                                                         {32, "float8_e5m2fnuz"},
                                                         {33, "float8_e8m0fnu"},
                                                         {34, "uint32"},
                                                         {35, "uint64"}};

std::string dtypeName(int64_t dtype) {
  auto found = kDtypeNames.find(dtype);
  return found != kDtypeNames.end() ? found->second.str() : "number " + std::to_string(dtype);
}

Type convertDtype(MLIRContext *context, int64_t dtype) {
  std::string text = dtypeName(dtype);
  StringRef name = text;
  mlir::Builder types(context);
  bool isSigned = !name.consume_front("u");
  if (unsigned width = 0; name.consume_front("int") && !name.getAsInteger(10, width))
    return types.getIntegerType(width, isSigned);
  return llvm::StringSwitch<Type>(name)
      .Case("bool", types.getI1Type())
      .Case("bfloat16", types.getBF16Type())
      .Case("float16", types.getF16Type())
      .Case("float32", types.getF32Type())
      .Case("float64", types.getF64Type())
      .Default({});
}

} // namespace ingot::frontends::torch
