// Reads the JSON in which Paddle 3 saves a program.

#include "lib/frontends/Json.h"
#include "lib/frontends/paddle/Program.h"

#include "llvm/ADT/StringMap.h"

namespace ingot::frontends::paddle {

/// The newest version whose changes to operators are known here.
constexpr int64_t kNewestVersion = 4;

namespace {
class PirReader {
public:
  explicit PirReader(Program &program) : program(program) {}

  Body readRegion(Field region, bool isMain = false);

private:
  std::string define(Field id, Field type);
  Op readOp(Field field);
  bool takePort(Field field, const Op &op);

  Program &program;
  llvm::StringMap<int64_t> uses;
  /// The result of an in-place operator is the tensor that it changed, and is read by that name.
  llvm::StringMap<std::string> aliases;
};
} // namespace

static std::string valueName(int64_t id) { return "%" + std::to_string(id); }

static Recorded readTensorType(Field type) {
  std::vector<Field> parts;
  if (type["#"].text() == "0.t_dtensor")
    parts = type["D"].items();
  if (parts.size() < 2)
    return {};
  Recorded recorded;
  for (const DataType &known : kDataTypes)
    if (parts[0]["#"].text() == "0.t_" + std::string(known.inTypes))
      recorded.dtype = known.number;
  recorded.dims.emplace();
  for (Field extent : parts[1].items())
    recorded.dims->push_back(extent.integer());
  return recorded;
}

std::string PirReader::define(Field id, Field type) {
  std::string name = valueName(id.integer());
  std::vector<Recorded> &recorded = program.types[name];
  recorded.clear();
  for (Field tensor : type["#"].text() == "0.t_vec" ? type["D"].items() : std::vector{type})
    recorded.push_back(readTensorType(tensor));
  return name;
}

static void appendValue(Field tagged, Attribute &attribute) {
  StringRef kind = tagged["#"].text();
  Field data = tagged["D"];
  if (kind == "0.a_array") {
    for (Field item : data.items())
      appendValue(item, attribute);
  } else if (kind == "1.a_intarray") {
    for (Field item : data.items())
      attribute.integers.push_back(item.integer());
  } else if (kind == "0.a_bool") {
    attribute.integers.push_back(data.flag());
  } else if (kind == "0.a_i32" || kind == "0.a_i64" || kind == "0.a_index") {
    attribute.integers.push_back(data.integer());
  } else if ((kind == "0.a_f32" || kind == "0.a_f64") && tagged["VD"]) {
    StringRef word = tagged["VD"].text();
    tagged["VD"].expect(word == "NAN" || word == "INF" || word == "-INF", "NAN, INF or -INF");
    attribute.reals.push_back(word == "NAN" ? NAN : word == "INF" ? HUGE_VAL : -HUGE_VAL);
  } else if (kind == "0.a_f32" || kind == "0.a_f64") {
    attribute.reals.push_back(data.real());
  } else if (kind == "0.a_str" || kind == "1.a_dtype") {
    attribute.texts.push_back(data.text().str());
  } else if (std::vector<Field> pair = kind == "1.a_scalar" ? data.items() : std::vector<Field>();
             pair.size() == 2 && !pair[0].text().starts_with("complex")) {
    if (pair[0].text().contains("float"))
      attribute.reals.push_back(pair[1].real());
    else
      attribute.integers.push_back(pair[0].text() == "bool" ? pair[1].flag() : pair[1].integer());
  } else {
    attribute.isOpaque = true;
  }
}

static std::map<std::string, Attribute, std::less<>> readAttributes(Field list) {
  std::map<std::string, Attribute, std::less<>> attributes;
  for (Field entry : list ? list.items() : std::vector<Field>())
    appendValue(entry["AT"], attributes[entry["N"].text().str()] = {});
  return attributes;
}

static std::string textOf(const Op &op, StringRef name) {
  auto found = op.attributes.find(name);
  return found == op.attributes.end() || found->second.texts.empty() ? "" : found->second.texts[0];
}

Op PirReader::readOp(Field field) {
  // Dialects are numbered: builtin, pd_op, control flow, and then those of extensions.
  StringRef tag = field["#"].text(), type = tag;
  Op op;
  if (!type.consume_front("1.") && !type.consume_front("2."))
    op.written = type.consume_front("0.")   ? "builtin."
                 : type.consume_front("3.") ? "custom_op."
                                            : "";
  op.written += type;
  op.type = op.written;
  op.name = op.written + "_" + std::to_string(uses[op.written]++);
  bool isInPlace = op.type.ends_with("_");
  if (isInPlace)
    op.type.pop_back();
  op.attributes = readAttributes(field["A"]);
  op.layers = textOf(op, "struct_name");
  for (Field operand : field["I"].items()) {
    Slot &slot = op.inputs.emplace_back();
    if (int64_t id = operand["%"].integer())
      slot.values.push_back(aliases.try_emplace(valueName(id), valueName(id)).first->second);
  }
  for (Field result : field["O"].items())
    op.outputs.push_back({.values = {define(result["%"], result["TT"])}});
  // Batch norm changes only its statistics, and only in training.
  size_t target = op.type == "assign_out" ? 1 : 0;
  if (isInPlace && !op.type.ends_with("batch_norm") && op.type != "rnn" &&
      target < op.inputs.size() && !op.inputs[target].values.empty() && !op.outputs.empty())
    aliases[op.outputs[0].values[0]] = op.overwritten = op.inputs[target].values[0];
  for (Field region : field["regions"] ? field["regions"].items() : std::vector<Field>())
    op.bodies.push_back(readRegion(region));
  return op;
}

/// Whether `op` only declares an input or an output.
bool PirReader::takePort(Field field, const Op &op) {
  if ((op.type == "data" || op.type == "feed") && op.outputs.size() == 1) {
    bool isStored = op.type == "data" &&
                    llvm::is_contained(readAttributes(field["OA"])["persistable"].integers, 1);
    (isStored ? program.parameters : program.inputs)
        .push_back({textOf(op, "name"), op.outputs[0].values[0]});
    return true;
  }
  if (op.type == "fetch" && op.inputs.size() == 1 && !op.inputs[0].values.empty()) {
    program.outputs.push_back({textOf(op, "name"), op.inputs[0].values[0]});
    return true;
  }
  // This keeps a value alive under a name, for Paddle's own executor.
  return op.type == "builtin.shadow_output";
}

Body PirReader::readRegion(Field region, bool isMain) {
  Body body;
  std::vector<Field> blocks = region["blocks"].items();
  if (!region["blocks"].expect(blocks.size() <= 1, "one block") || blocks.empty())
    return body;
  for (Field argument : blocks[0]["args"].items())
    body.arguments.push_back(define(argument["#"], argument["TT"]));
  for (Field field : blocks[0]["ops"].items()) {
    if (field["#"].text() == "p") {
      // Three flags come before the name, and the first of the result's flags is "persistable".
      std::vector<Field> parts = field["A"].items();
      std::vector<Field> flags = field["OA"] ? field["OA"].items() : std::vector<Field>();
      if (field["A"].expect(parts.size() > 3, "that of a parameter"))
        program.parameters.push_back({parts[3].text().str(),
                                      define(field["O"]["%"], field["O"]["TT"]),
                                      flags.empty() || flags[0].integer() != 0});
      continue;
    }
    Op op = readOp(field);
    if (op.type == "yield")
      for (const Slot &slot : op.inputs)
        body.yielded.push_back(slot.values.empty() ? valueName(0) : slot.values[0]);
    else if (!isMain || !takePort(field, op))
      body.ops.push_back(std::move(op));
  }
  return body;
}

support::Failure readPir(std::string_view text, Program &program) {
  llvm::Expected<JsonDocument> document = parseJson(text);
  if (!document)
    return "the Paddle program cannot be read, as it " + llvm::toString(document.takeError());
  support::Failure problem;
  Field top(document->get(), "the file", problem);
  top["base_code"]["magic"].expect(top["base_code"]["magic"].text() == "pir", "\"pir\"");
  if (int64_t version = top["base_code"]["version"].integer(); version > kNewestVersion)
    return llvm::formatv("the program has PIR version {0}, but only those up to {1} are supported; "
                         "export it with Paddle 3.3 or older",
                         version, kNewestVersion);
  std::vector<Field> regions = top["program"]["regions"].items();
  if (top["program"]["regions"].expect(regions.size() == 1, "one region"))
    program.main = PirReader(program).readRegion(regions[0], /*isMain=*/true);
  if (problem)
    return "the Paddle program is damaged: " + *problem;
  return std::nullopt;
}

} // namespace ingot::frontends::paddle
