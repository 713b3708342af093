// Checked access to a node's arguments, in both calling conventions.

#include "lib/frontends/mindspore/Node.h"
#include "dialects/graph/Promotion.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/mindspore/Operators.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"

namespace ingot::frontends::mindspore {
using namespace graph;
using Kind = Item::Kind;

/// Attributes that tell MindSpore where or how to run a primitive, but not what it computes.
static constexpr StringLiteral kHints[] = {
    "cust_aicpu",
    "in_strategy",
    "input_names",
    "out_strategy",
    "output_names",
    "op_adaptation_processed",
    "IsFeatureMapInputList",
    "IsFeatureMapOutput",
    "primitive_target",
    "recompute",
    "recompute_comm_op",
    "side_effect_hidden",
    "side_effect_io",
    "side_effect_mem",
    "side_effect_propagate",
    "slice_activation",
};

//===----------------------------------------------------------------------===//
// Importing
//===----------------------------------------------------------------------===//

void Node::bindArguments(const Operator &op, std::vector<Item> inputs) {
  if (op.arguments.ends_with("*"))
    inputs = {Item::tuple(std::move(inputs))};
  while (!inputs.empty() && inputs.back().kind == Kind::Effect)
    inputs.pop_back();
  for (StringRef names : llvm::split(op.arguments, ' ')) {
    bool isIgnored = names.consume_front("~");
    arguments.push_back({.names = names, .isRead = isIgnored});
  }
  if (inputs.size() > arguments.size())
    fail("takes at most {0} inputs, but has {1}", arguments.size(), inputs.size());
  for (auto [argument, input] : llvm::zip(arguments, inputs))
    argument.input = std::move(input);

  for (const Attribute &attribute : primitive.attributes) {
    StringRef name = attribute.name;
    auto named = llvm::find_if(arguments, [&](const Argument &argument) {
      return llvm::is_contained(llvm::split(argument.names, '|'), name);
    });
    if (named == arguments.end() && !llvm::is_contained(kHints, name))
      arguments.push_back({.names = name, .attribute = &attribute});
    else if (named != arguments.end() && (!named->attribute || &*named == find(name)))
      named->attribute = &attribute;
  }
}

void Node::checkResult(const Item &result, const Attribute &recorded) {
  if (result.isSequence() && recorded.isSequence() && !recorded.hasDynamicLength) {
    if (result.members.size() != recorded.members.size())
      fail("gives {0} results, but the file records {1}", result.members.size(),
           recorded.members.size());
    for (auto [member, type] : llvm::zip(result.members, recorded.members))
      checkResult(member, type);
  }
  // What has a cell is only passed on.
  if (result.kind != Kind::Tensor || result.cell ||
      !requireTractable(shapeOf(result.value), elementOf(result.value)) ||
      recorded.kind != Attribute::Tensors || recorded.tensors.size() != 1)
    return;
  const TensorProto &type = recorded.tensors[0];
  Type element = convertDataType(builder.getContext(), type.dataType);
  if (!element)
    fail("gives {0}, which is not supported", dataTypeName(type.dataType));
  agreesWithRecord(result.value, element,
                   type.hasRank() ? std::optional(ArrayRef(type.dims)) : std::nullopt);
}

Item Node::import(const Operator &op, std::vector<Item> inputs) {
  ScopedDiagnosticHandler watch = watchErrors(hasFailed);
  bindArguments(op, std::move(inputs));
  Item result = op.import(*this, builder);
  if (!result)
    fail("its arguments do not fit each other");
  for (const Argument &argument : arguments)
    if (!argument.isRead && (argument.input || argument.attribute))
      fail("the {0} '{1}' is not supported", argument.input ? "input" : "attribute",
           argument.names.split('|').first);
  checkResult(result, proto.value);
  return hasFailed ? Item() : result;
}

Value Node::failInTraining() {
  return fail("the model was exported in training mode; call set_train(False) before the export");
}

Type Node::resultElement(size_t member) {
  const Attribute *type = &proto.value;
  if (member < type->members.size())
    type = &type->members[member];
  if (type->tensors.size() != 1)
    fail("the file does not record the type of its result");
  else if (Type element = convertDataType(builder.getContext(), type->tensors[0].dataType))
    return element;
  else
    fail("gives {0}, which is not supported", dataTypeName(type->tensors[0].dataType));
  return Float32Type::get(builder.getContext());
}

Item Node::write(StringRef name, Value value) {
  Value old = tensor(name);
  Cell *cell = item(name).cell;
  value = builder.broadcast(
      broadcastable(builder.cast(value, elementOf(old)), shapeOf(old), "value"), shapeOf(old));
  if (!cell || !value)
    return fail("'{0}' must be a tensor, but is {1}", name, item(name).describe());
  if (StringRef owner = context.memory.write(cell, value); !owner.empty())
    return fail("writes to a tensor that may share its memory with '{0}', which is not supported; "
                "write 'x = x + y' in place of 'x += y'",
                owner);
  return item(name);
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

Node::Argument *Node::find(StringRef name) {
  auto found = llvm::find_if(
      arguments, [&](const Argument &argument) { return argument.names.split('|').first == name; });
  return found == arguments.end() ? nullptr : &*found;
}

bool Node::isGiven(StringRef name) {
  const Argument *argument = find(name);
  return argument && (argument->input || argument->attribute);
}

const Item &Node::item(StringRef name) {
  if (!isGiven(name)) {
    fail("'{0}' is neither an input nor an attribute", name);
    return absent;
  }
  Argument &argument = *find(name);
  argument.isRead = true;
  if (!argument.input)
    argument.input = context.literals.convert(builder, *argument.attribute);
  return *argument.input;
}

Value Node::tensorOf(const Item &given, StringRef name) {
  Value value = given.isLeaf() ? given.read(builder)
                               : fail("'{0}' must be a tensor, but is {1}", name, given.describe());
  return value ? value : builder.constant(0, Float32Type::get(builder.getContext()));
}

Formula Node::formula(StringRef name, Type element) {
  if (item(name).isLiteral() && isFloat(element))
    return {builder, builder.constant(item(name).real, element)};
  return formula(name).to(element);
}

SmallVector<Value> Node::tensors(StringRef name) {
  const Item &given = item(name);
  if (!given.isSequence() || given.members.empty()) {
    fail("'{0}' must be a tuple of tensors, but is {1}", name, given.describe());
    return {tensorOf(absent, name)};
  }
  return llvm::map_to_vector(given.members,
                             [&](const Item &member) { return tensorOf(member, name); });
}

/// The exporter inserts casts wherever MindSpore's rules are not PyTorch's.
Type Node::commonType(ArrayRef<StringRef> names) {
  SmallVector<Value> operands;
  for (StringRef name : names) {
    Value operand = tensor(name);
    if (item(name).kind == Kind::Number && !isBool(elementOf(operand)))
      operand = isFloat(elementOf(operand)) ? builder.weakFloat(0) : builder.weakInt(0);
    operands.push_back(operand);
  }
  Type common = promoteAsPyTorch(operands);
  if (!common)
    fail("the operands have no element type in common");
  return common ? common : elementOf(operands[0]);
}

//===----------------------------------------------------------------------===//
// Numbers and lists
//===----------------------------------------------------------------------===//

/// The numbers of a tuple, or of the tuples within it, or a lone one.
static SmallVector<const Item *> flatten(const Item &item) {
  if (!item.isSequence())
    return {&item};
  SmallVector<const Item *> all;
  for (const Item &member : item.members)
    llvm::append_range(all, flatten(member));
  return all;
}

static bool isWholeLiteral(const Item *item) {
  return item->isLiteral() && !isFloat(item->element);
}

Value Node::list(StringRef name) {
  SmallVector<const Item *> members = flatten(item(name));
  Shape literals;
  if (llvm::all_of(members, isWholeLiteral)) {
    for (const Item *member : members)
      literals.push_back(member->integer);
  } else {
    SmallVector<Value> parts;
    for (const Item *member : members) {
      Value part = member->isLeaf() ? member->read(builder) : Value();
      if (!part || isFloat(elementOf(part)))
        fail("'{0}' must be integers, but holds {1}", name,
             part ? elementName(elementOf(part)) : member->describe());
      parts.push_back(asSi64(builder, asVector(builder, part)));
    }
    if (Value all = hasFailed ? Value() : builder.concat(parts, 0))
      return all;
  }
  return builder.extents(literals, {Dim(literals.size())});
}

Shape Node::dims(StringRef name, Sign sign) {
  Shape values = symbolic(list(name), name, sign).value_or(Shape());
  for (const Dim &value : values)
    if (!fitsExtent(value) || (sign == Sign::NonNegative && isLess(value, 0) == 1)) {
      fail("'{0}' is {1}, which is out of range", name, toString(values));
      return {};
    }
  return values;
}

Dim Node::dim(StringRef name, Sign sign) {
  Shape values = dims(name, sign);
  if (values.size() != 1)
    fail("'{0}' must be one integer, but is {1}", name, toString(values));
  return values.size() == 1 ? values[0] : 0;
}

Integers Node::integers(StringRef name) {
  SmallVector<const Item *> members = flatten(item(name));
  if (llvm::all_of(members, isWholeLiteral))
    return llvm::map_to_vector(members, std::mem_fn(&Item::integer));
  return constants(list(name), name).value_or(Integers());
}

int64_t Node::integer(StringRef name) {
  Integers values = integers(name);
  if (values.size() != 1)
    fail("'{0}' must be one integer, but has {1}", name, values.size());
  return values.size() == 1 ? values[0] : 0;
}

SmallVector<double> Node::reals(StringRef name) {
  SmallVector<double> values;
  for (const Item *member : flatten(item(name))) {
    std::optional<double> value = member->real;
    if (!member->isLiteral()) {
      Value number = single(tensorOf(*member, name), name);
      value = number ? getUniformValue(number) : std::nullopt;
    }
    if (!value)
      fail("'{0}' must be known when compiling", name);
    values.push_back(value.value_or(0));
  }
  return values;
}

double Node::real(StringRef name) {
  SmallVector<double> values = reals(name);
  if (values.size() != 1)
    fail("'{0}' must be one number, but has {1}", name, values.size());
  return values.size() == 1 ? values[0] : 0;
}

void Node::expect(StringRef name, double value) {
  if (double given = real(name); given != value)
    fail("'{0}' is {1}, but only {2} is supported", name, llvm::format("%g", given),
         llvm::format("%g", value));
}

StringRef Node::text(StringRef name) {
  if (item(name).kind != Kind::Text)
    fail("'{0}' must be a string, but is {1}", name, item(name).describe());
  return item(name).text;
}

StringRef Node::choice(StringRef name, ArrayRef<StringRef> values) {
  const Item &given = item(name);
  auto supported = llvm::filter_to_vector(values, [](StringRef value) { return !value.empty(); });
  for (auto [index, value] : llvm::enumerate(values))
    if (!value.empty() && (isWholeLiteral(&given) ? given.integer == int64_t(index)
                                                  : value.equals_insensitive(given.text)))
      return value;
  fail("{0} {1} is not supported, only '{2}'", name,
       isWholeLiteral(&given) ? "number " + std::to_string(given.integer) : given.describe(),
       llvm::join(supported, "', '"));
  return supported.front();
}

Type Node::element(StringRef name) {
  if (!has(name) || item(name).kind == Kind::DataType)
    return item(name).element;
  Type element = convertTypeId(builder.getContext(), integer(name));
  if (!element)
    fail("the data type number {0} is not supported", integer(name));
  return element;
}

} // namespace ingot::frontends::mindspore
