// Gives a legacy program the structure of PIR: inputs and outputs, `if` and `while`.
//
// Paddle 2 writes `z = f(x) if c else g(x)` as two blocks and a choice, which become one `if`:
//
//   conditional_block(c) { a = f(x) }
//   d = logical_not(c)
//   conditional_block(d) { b = g(x) }
//   m = cast(c)
//   z = select_input(m, [b, a])
//
// Blocks also assign to outer names. Those need no translation, as the importer carries them.

#include "dialects/graph/ModelLimits.h"
#include "lib/frontends/paddle/Program.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallBitVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace ingot::frontends::paddle {
using llvm::ArrayRef;
using llvm::MutableArrayRef;
using llvm::StringRef;

/// The bits of `op_role` for the backward pass, the optimizer and the schedule of its rate.
constexpr int64_t kTrainingRoles = 0x13;

namespace {
class Translator {
public:
  Translator(LegacyProgram &legacy, Program &program)
      : legacy(legacy), program(program), isTaken(legacy.blocks.size()) {}

  Body translateBlock(int64_t index, int depth);
  void addPorts();

  support::Failure problem;

private:
  Body takeBody(Op &op, int depth);
  size_t translateBranches(MutableArrayRef<Op> ops, Body &into, int depth);

  LegacyProgram &legacy;
  Program &program;
  llvm::SmallBitVector isTaken;
  std::multimap<int64_t, std::string> feeds, fetches;
};
} // namespace

static ArrayRef<std::string> valuesOf(ArrayRef<Slot> slots, StringRef name) {
  for (const Slot &slot : slots)
    if (slot.name == name)
      return slot.values;
  return {};
}

/// Empty unless the slot has exactly one value.
static std::string valueOf(ArrayRef<Slot> slots, StringRef name) {
  ArrayRef<std::string> values = valuesOf(slots, name);
  return values.size() == 1 ? values[0] : "";
}

static int64_t integerOf(Op &op, const std::string &name, int64_t fallback) {
  const std::vector<int64_t> &values = op.attributes[name].integers;
  return values.size() == 1 ? values[0] : fallback;
}

/// An operator is named after its first result, as in Paddle's own tools.
static void describe(Op &op) {
  op.name = op.written;
  for (const Slot &slot : llvm::reverse(op.outputs))
    if (!slot.values.empty() && (op.name == op.written || slot.name == "Y" || slot.name == "Out"))
      op.name = slot.values[0];
  op.layers = llvm::join(op.attributes["op_namescope"].texts, "");
  op.trace = llvm::join(op.attributes["op_callstack"].texts, "\n");
  op.trains = (integerOf(op, "op_role", 0) & kTrainingRoles) != 0;
}

static Op structureFor(const Op &op, const char *type, const std::string &condition) {
  return {.type = type,
          .written = op.written,
          .name = op.name,
          .layers = op.layers,
          .trace = op.trace,
          .inputs = {{.values = {condition}}},
          .trains = op.trains};
}

Body Translator::takeBody(Op &op, int depth) {
  return translateBlock(integerOf(op, "sub_block", -1), depth + 1);
}

/// Translates the conditional block that `ops` begin with, and all that belongs to it. Gives how
/// many operators that was.
size_t Translator::translateBranches(MutableArrayRef<Op> ops, Body &into, int depth) {
  std::string condition = valueOf(ops[0].inputs, "Cond");
  Op branch = structureFor(ops[0], "if", condition);
  branch.bodies.resize(2);
  branch.bodies[0] = takeBody(ops[0], depth);
  if (integerOf(ops[0], "is_scalar_condition", 0) == 0)
    problem = "the conditional block '" + ops[0].name +
              "' tests whether its inputs are empty, which is not supported";

  // What stands between the parts goes before the `if`, so it must not depend on the blocks.
  llvm::StringSet<> written, read;
  // Whether a name is true when the condition is. A lone second block follows its negation.
  llvm::StringMap<bool> agrees{{condition, true}};
  if (const Op *last = into.ops.empty() ? nullptr : &into.ops.back();
      last && last->type == "logical_not" && valueOf(last->outputs, "Out") == condition)
    agrees.try_emplace(valueOf(last->inputs, "x"), false);
  auto agreementOf = [&](const Op &op, StringRef slot) {
    auto found = agrees.find(valueOf(op.inputs, slot));
    bool holds = found != agrees.end() && !written.contains(found->first());
    return holds ? std::optional(found->second) : std::nullopt;
  };
  auto addBlock = [&](const Op &block) {
    written.insert_range(valuesOf(block.outputs, "Out"));
    read.insert_range(valuesOf(block.inputs, "Input"));
  };
  addBlock(ops[0]);
  bool hasElse = false;
  size_t count = 1;
  for (; count < ops.size() && !written.contains(condition); ++count) {
    Op &op = ops[count];
    std::string result = valueOf(op.outputs, "Out");
    ArrayRef<std::string> operands = valuesOf(op.inputs, "X");
    if (op.written == "conditional_block" && !hasElse && branch.outputs.empty() &&
        agreementOf(op, "Cond") == false) {
      hasElse = true;
      addBlock(op);
      branch.bodies[1] = takeBody(op, depth);
      continue;
    }
    if (std::optional<bool> mask = agreementOf(op, "Mask");
        mask && op.written == "select_input" && operands.size() == 2) {
      branch.bodies[0].yielded.push_back(operands[*mask]);
      branch.bodies[1].yielded.push_back(operands[!*mask]);
      branch.outputs.push_back({.values = {result}});
      written.insert(result);
      continue;
    }
    std::optional<bool> operand = agreementOf(op, "X");
    bool isConstant = (op.written == "fill_constant" || op.written == "assign_value") &&
                      llvm::all_of(op.inputs, [](const Slot &slot) { return slot.values.empty(); });
    if (written.contains(result) || read.contains(result) || agrees.contains(result))
      break;
    if (operand && (op.written == "logical_not" || op.written == "cast"))
      agrees[result] = *operand == (op.written == "cast");
    else if (!isConstant)
      break;
    translate(op);
    into.ops.push_back(std::move(op));
  }
  into.ops.push_back(std::move(branch));
  return count;
}

Body Translator::translateBlock(int64_t index, int depth) {
  Body body;
  if (index < 0 || index >= std::ssize(legacy.blocks) || isTaken[index]) {
    problem = "the Paddle program is damaged: block " + std::to_string(index) +
              " is missing or used twice";
    return body;
  }
  if (depth > kMaxNesting) {
    problem = "the blocks are nested more than " + std::to_string(kMaxNesting) +
              " deep, which is the limit";
    return body;
  }
  isTaken.set(index);
  MutableArrayRef<Op> ops = legacy.blocks[index];
  llvm::for_each(ops, describe);
  for (size_t count = 1; !ops.empty(); ops = ops.drop_front(std::exchange(count, 1))) {
    Op &op = ops.front();
    if (op.written == "feed" && depth == 0) {
      feeds.emplace(integerOf(op, "col", 0), valueOf(op.outputs, "Out"));
    } else if (op.written == "fetch" && depth == 0) {
      fetches.emplace(integerOf(op, "col", 0), valueOf(op.inputs, "X"));
    } else if (op.written == "conditional_block") {
      count = translateBranches(ops, body, depth);
    } else if (op.written == "while") {
      std::string condition = valueOf(op.inputs, "Condition");
      Body inner = takeBody(op, depth);
      inner.yielded = {condition};
      body.ops.emplace_back(structureFor(op, "while", condition))
          .bodies.push_back(std::move(inner));
    } else {
      translate(op);
      body.ops.push_back(std::move(op));
    }
  }
  return body;
}

void Translator::addPorts() {
  for (const std::string &name : llvm::make_second_range(feeds))
    program.inputs.push_back({name, name});
  for (const std::string &name : llvm::make_second_range(fetches))
    program.outputs.push_back({name, name});
  for (const std::string &name : legacy.persistable)
    program.parameters.push_back({name, name});
}

support::Failure translate(LegacyProgram legacy, Program &program) {
  Translator translator(legacy, program);
  program.isLegacy = true;
  program.main = translator.translateBlock(0, 0);
  translator.addPorts();
  program.types = std::move(legacy.types);
  return translator.problem;
}

} // namespace ingot::frontends::paddle
