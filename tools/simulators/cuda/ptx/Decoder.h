// Turns one statement into an `Instruction`. An opcode's decoder takes the modifiers that it knows
// and declares its operands in order; whatever it leaves over is an error, so nothing is ignored:
//
//   void decodePopc(Decoder &d) {
//     Type type = d.type({Type::B32, Type::B64});
//     d.result(Type::U32);
//     d.source(type);
//     d.inst.run = ...;
//   }

#ifndef INGOT_TOOLS_SIMULATORS_CUDA_PTX_DECODER_H
#define INGOT_TOOLS_SIMULATORS_CUDA_PTX_DECODER_H

#include "tools/simulators/cuda/ptx/Module.h"

#include <initializer_list>
#include <map>

namespace ingot::sim {

struct Operand {
  enum Kind : uint8_t { Register, Immediate, Symbol, Sink };
  Kind kind = Immediate;
  uint32_t value = 0; ///< Of a register.
  Literal literal;    ///< An immediate, or a symbol's address.
  int64_t offset = 0;
  Space space = Space::Generic; ///< Of a symbol.
  bool dynamicShared = false;   ///< The symbol's address is not known yet.
  bool negated = false, bracketed = false, afterBar = false;
  uint8_t vectorLength = 0; ///< Set on the first element in braces.
};

/// The values of one kernel, with each constant once.
class ValueTable {
public:
  ValueTable() { intern(Value::Constant, 1, 1); }
  uint32_t intern(Value::Kind kind, unsigned bits, uint64_t content);
  /// Returns the first of them.
  uint32_t addRegisters(unsigned bits, size_t count);

  std::vector<Value> values;

private:
  std::map<std::tuple<Value::Kind, unsigned, uint64_t>, uint32_t> known;
};

class Decoder {
public:
  /// Loads, stores and conversions may use a register that is wider than their type.
  enum Fit : uint8_t { Exact, OrWider };

  Decoder(Instruction &inst, std::string_view text, std::span<const Operand> operands,
          ValueTable &table, Header header, bool inDeviceFunction);
  /// Finds the opcode's decoder, runs it, and refuses what is left over.
  void decode();

  bool take(std::string_view modifier);
  void require(std::string_view modifier);
  /// The index of the one that was there to take.
  std::optional<unsigned> takeOneOf(std::initializer_list<std::string_view> choices);
  unsigned requireOneOf(std::initializer_list<std::string_view> choices);
  /// Takes the first modifier that is a type.
  Type type(std::initializer_list<Type> allowed);
  Type anyType();
  bool hasType() const;
  std::optional<Space> takeSpace();
  void needs(int sm, int version) const;

  void result(Type type, Fit fit = Exact);
  void source(Type type, Fit fit = Exact);
  /// A vector in braces, which are optional around one element.
  void results(Type type, unsigned count, Fit fit = Exact);
  void sources(Type type, unsigned count, Fit fit = Exact);
  /// The predicate after a `|`, or a place that nothing reads.
  void secondResult();
  void constant(Type type, uint64_t value);
  /// An operand in brackets. Sets `offset`, and corrects `space` by what a symbol says.
  void address();
  /// A constant that gets no place among the instruction's operands.
  uint64_t immediate();

  size_t operandsLeft() const { return operands.size(); }
  const Operand &peek(size_t ahead = 0) const;
  bool nextIsPredicate() const;

  template <typename... Parts>
  [[noreturn]] void refuse(const Parts &...parts) const {
    failAtLine(inst.line, "'", text, "' ", parts...);
  }

  Instruction &inst;

private:
  Operand next();
  void expectVector(unsigned count) const;
  void add(const Operand &operand, Type type, Fit fit, bool written);
  void push(uint32_t value, bool written);

  std::string_view text, opcode;
  std::vector<std::string_view> modifiers;
  std::span<const Operand> operands;
  ValueTable &table;
  Header header;
  bool inDeviceFunction;
};

using Opcodes = std::unordered_map<std::string_view, void (*)(Decoder &)>;

// The files in instructions/ define these.
void addAccessOpcodes(Opcodes &opcodes);
void addBitOpcodes(Opcodes &opcodes);
void addCollectiveOpcodes(Opcodes &opcodes);
void addConversionOpcodes(Opcodes &opcodes);
void addIntegerOpcodes(Opcodes &opcodes);
void addMatrixOpcodes(Opcodes &opcodes);
void addSelectionOpcodes(Opcodes &opcodes);
/// These take precedence for a statement that has a floating-point type.
void addFloatOpcodes(Opcodes &opcodes);

} // namespace ingot::sim

#endif // INGOT_TOOLS_SIMULATORS_CUDA_PTX_DECODER_H
