// Matches modifiers and operands against what an opcode's decoder asks for.

#include "tools/simulators/cuda/ptx/Decoder.h"

#include <utility>

namespace ingot::sim {
namespace {

struct OpcodeTables {
  Opcodes general, floating;

  OpcodeTables() {
    for (auto add : {addAccessOpcodes, addBitOpcodes, addCollectiveOpcodes, addConversionOpcodes,
                     addIntegerOpcodes, addMatrixOpcodes, addSelectionOpcodes})
      add(general);
    addFloatOpcodes(floating);
  }
};

bool isTypeName(std::string_view modifier) { return findType(modifier).has_value(); }

} // namespace

uint32_t ValueTable::intern(Value::Kind kind, unsigned bits, uint64_t content) {
  auto [place, added] = known.try_emplace({kind, bits, content}, values.size());
  if (added)
    values.push_back({kind, static_cast<uint8_t>(bits), content});
  return place->second;
}

uint32_t ValueTable::addRegisters(unsigned bits, size_t count) {
  values.insert(values.end(), count, {Value::Register, static_cast<uint8_t>(bits)});
  return values.size() - count;
}

Decoder::Decoder(Instruction &inst, std::string_view text, std::span<const Operand> operands,
                 ValueTable &table, Header header, bool inDeviceFunction)
    : inst(inst), text(text), opcode(text.substr(0, text.find('.'))), operands(operands),
      table(table), header(header), inDeviceFunction(inDeviceFunction) {
  modifiers.reserve(8);
  for (std::string_view rest = text.substr(opcode.size()); !rest.empty();) {
    modifiers.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(modifiers.back().size() + 1);
  }
}

void Decoder::decode() {
  // Never destroyed, since a program may load a module while it exits.
  static const OpcodeTables &tables = *new OpcodeTables;
  bool floating = tables.floating.contains(opcode) &&
                  std::ranges::any_of(modifiers, [](std::string_view modifier) {
                    return isFloat(findType(modifier).value_or(Type::B32));
                  });
  const Opcodes &opcodes = floating ? tables.floating : tables.general;
  auto found = opcodes.find(opcode);
  if (found == opcodes.end())
    refuse("is not an instruction that the simulator knows");
  found->second(*this);
  if (!modifiers.empty())
    refuse("has the modifier .", modifiers.front(), ", which the simulator does not know here");
  if (!operands.empty())
    refuse("has more operands than the simulator knows of");
}

bool Decoder::take(std::string_view modifier) {
  auto found = std::ranges::find(modifiers, modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

void Decoder::require(std::string_view modifier) { requireOneOf({modifier}); }

std::optional<unsigned> Decoder::takeOneOf(std::initializer_list<std::string_view> choices) {
  for (auto modifier = modifiers.begin(); modifier != modifiers.end(); ++modifier) {
    if (const auto *found = std::ranges::find(choices, *modifier); found != choices.end()) {
      modifiers.erase(modifier);
      return found - choices.begin();
    }
  }
  return std::nullopt;
}

unsigned Decoder::requireOneOf(std::initializer_list<std::string_view> choices) {
  if (std::optional<unsigned> index = takeOneOf(choices))
    return *index;
  std::string list;
  for (std::string_view choice : choices)
    list += concat(list.empty() ? "." : " or .", choice);
  refuse("is known to the simulator only with ", list);
}

bool Decoder::hasType() const { return std::ranges::any_of(modifiers, isTypeName); }

Type Decoder::anyType() {
  auto found = std::ranges::find_if(modifiers, isTypeName);
  if (found == modifiers.end())
    refuse("lacks a type that the simulator knows");
  Type type = *findType(*found);
  modifiers.erase(found);
  return type;
}

Type Decoder::type(std::initializer_list<Type> allowed) {
  Type type = anyType();
  if (std::ranges::find(allowed, type) == allowed.end())
    refuse("is not known to the simulator for .", kTypeNames[static_cast<size_t>(type)]);
  return type;
}

std::optional<Space> Decoder::takeSpace() {
  if (take("shared::cta")) {
    needs(0, 78);
    return Space::Shared;
  }
  if (takeOneOf({"param::entry", "param::func"})) {
    needs(0, 83);
    return Space::Param;
  }
  if (auto index = takeOneOf({"global", "const", "shared", "local", "param"}))
    return static_cast<Space>(*index + 1);
  return std::nullopt;
}

void Decoder::needs(int sm, int version) const {
  if (header.sm < sm)
    refuse("needs .target sm_", sm, " or later");
  if (header.version < version)
    refuse("needs .version ", version / 10, ".", version % 10, " or later");
}

const Operand &Decoder::peek(size_t ahead) const {
  if (ahead >= operands.size())
    refuse("has too few operands");
  return operands[ahead];
}

bool Decoder::nextIsPredicate() const {
  return peek().kind == Operand::Register && table.values[peek().value].bits == 1;
}

Operand Decoder::next() {
  Operand operand = peek();
  operands = operands.subspan(1);
  return operand;
}

void Decoder::push(uint32_t value, bool written) {
  unsigned index = inst.operandCount++;
  inst.operands.at(index) = value;
  inst.written |= written << index;
  inst.wide |= (table.values[value].bits == 64) << index;
}

void Decoder::add(const Operand &operand, Type type, Fit fit, bool written) {
  unsigned bits = bitsOf(type), position = inst.operandCount + 1;
  if (operand.bracketed || operand.afterBar || (operand.negated && (written || bits != 1)))
    refuse("has an operand ", position, " of the wrong form");
  if (operand.kind == Operand::Sink && written)
    return push(table.addRegisters(bits, 1), true);
  if (written &&
      (operand.kind != Operand::Register || table.values[operand.value].kind != Value::Register))
    refuse("cannot write to its operand ", position);
  inst.negated |= operand.negated << inst.operandCount;

  if (operand.kind == Operand::Register) {
    unsigned has = table.values[operand.value].bits;
    if (has != bits && (fit == Exact || has < bits))
      refuse("needs ", bits, " bits in operand ", position, ", but the register has ", has);
    return push(operand.value, written);
  }
  std::optional<uint64_t> value = operand.literal.as(type);
  bool truncated = operand.kind == Operand::Symbol && bits < 64 && operand.literal.bits >> bits;
  if (!value || operand.kind == Operand::Sink || truncated)
    refuse("has an operand ", position, " that does not suit its type");
  push(table.intern(operand.dynamicShared ? Value::DynamicShared : Value::Constant, bits,
                    *value + operand.offset),
       false);
}

void Decoder::expectVector(unsigned count) const {
  unsigned length = std::max<unsigned>(peek().vectorLength, 1);
  if (length != count)
    refuse("needs ", count, " elements in an operand that has ", length);
}

void Decoder::result(Type type, Fit fit) { results(type, 1, fit); }
void Decoder::source(Type type, Fit fit) { sources(type, 1, fit); }

void Decoder::results(Type type, unsigned count, Fit fit) {
  expectVector(count);
  for (unsigned i = 0; i < count; ++i)
    add(next(), type, fit, true);
}

void Decoder::sources(Type type, unsigned count, Fit fit) {
  expectVector(count);
  for (unsigned i = 0; i < count; ++i)
    add(next(), type, fit, false);
}

void Decoder::secondResult() {
  Operand operand = peek().afterBar ? next() : Operand{Operand::Sink};
  operand.afterBar = false;
  add(operand, Type::Pred, Exact, true);
}

void Decoder::constant(Type type, uint64_t value) {
  push(table.intern(Value::Constant, bitsOf(type), value), false);
}

void Decoder::address() {
  Operand operand = next();
  if (!std::exchange(operand.bracketed, false))
    refuse("needs an address in brackets");
  inst.offset = std::exchange(operand.offset, 0);
  bool symbol = operand.kind == Operand::Symbol;
  if (inst.space == Space::Param && (symbol ? operand.space == Space::Local : inDeviceFunction))
    inst.space = Space::Local;
  if (symbol && inst.space == Space::Generic)
    inst.space = operand.space;
  if (symbol && inst.space != operand.space)
    refuse("names a variable of another state space");
  bool narrow = inst.space >= Space::Shared && operand.kind == Operand::Register;
  add(operand, narrow ? Type::U32 : Type::U64, OrWider, false);
}

uint64_t Decoder::immediate() {
  Operand operand = next();
  if (operand.kind != Operand::Immediate || operand.literal.kind != Literal::Integer ||
      operand.bracketed)
    refuse("is known to the simulator only with an integer constant there");
  return operand.literal.bits;
}

} // namespace ingot::sim
