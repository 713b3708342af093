// A Paddle program, as both of its file formats are read into.
//
// Values have names. A legacy program may give a name a new value, and so may an in-place operator.

#ifndef INGOT_LIB_FRONTENDS_PADDLE_PROGRAM_H
#define INGOT_LIB_FRONTENDS_PADDLE_PROGRAM_H

#include "lib/support/Failure.h"

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

namespace ingot::frontends::paddle {

/// An element type. Legacy files number them, and PIR has one name for types and one for
/// attributes.
struct DataType {
  int64_t number;
  std::string_view inTypes, inAttributes;
};

inline constexpr DataType kDataTypes[] = {
    {0, "bool", "bool"},      {1, "i16", "int16"},      {2, "i32", "int32"},
    {3, "i64", "int64"},      {4, "f16", "float16"},    {5, "f32", "float32"},
    {6, "f64", "float64"},    {20, "ui8", "uint8"},     {21, "i8", "int8"},
    {22, "bf16", "bfloat16"}, {23, "c64", "complex64"}, {24, "c128", "complex128"},
};

/// A single value is a list of one, and a bool is an integer. At most one of the lists is filled.
struct Attribute {
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::vector<std::string> texts;
  /// Of a kind that no importer reads, such as a complex number.
  bool isOpaque = false;

  bool empty() const { return integers.empty() && reals.empty() && texts.empty() && !isOpaque; }
};

/// The type that the file gives a tensor.
struct Recorded {
  /// Negative if it is unknown.
  int64_t dtype = -1;
  /// A negative extent is dynamic. Nothing if the value is no dense tensor.
  std::optional<std::vector<int64_t>> dims;
};

/// An operand or a result, which may be several values, or none. PIR gives it no name.
struct Slot {
  std::string name;
  std::vector<std::string> values;
};

struct Op;

struct Body {
  std::vector<std::string> arguments;
  std::vector<Op> ops;
  std::vector<std::string> yielded;
};

struct Op {
  /// As PIR calls it, once a legacy program is translated.
  std::string type;
  /// For messages: the type as the file has it, a name for this use of it, the layers around it,
  /// and the Python stack that made it.
  std::string written, name, layers, trace;
  std::vector<Slot> inputs, outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
  std::vector<Body> bodies;
  /// Of an in-place operator: the name that also gets its first result.
  std::string overwritten;
  /// Whether it belongs to a backward pass or an optimizer.
  bool trains = false;
};

/// An input, an output or a parameter.
struct Port {
  std::string name, value;
  /// Of a parameter: whether it has a record. The state of a recurrent layer's dropout has none.
  bool isStored = true;
};

struct Program {
  bool isLegacy = false;
  Body main;
  std::vector<Port> inputs, outputs, parameters;
  /// By the name of a value. A list of tensors has one for each.
  std::map<std::string, std::vector<Recorded>, std::less<>> types;
};

/// The type of the tensor `value`, as far as it is known.
inline Recorded recordedType(const Program &program, std::string_view value) {
  auto found = program.types.find(value);
  return found != program.types.end() && found->second.size() == 1 ? found->second[0] : Recorded();
}

/// A legacy ProgramDesc as it is written, where an attribute `sub_block` names one of `blocks`.
struct LegacyProgram {
  std::vector<std::vector<Op>> blocks;
  decltype(Program::types) types;
  std::vector<std::string> persistable;
};

support::Failure readPir(std::string_view text, Program &program);
support::Failure readLegacy(std::string_view bytes, LegacyProgram &program);
/// Gives the operators their PIR names, and turns conditional blocks into `if`.
support::Failure translate(LegacyProgram legacy, Program &program);
/// Translates one operator that holds no block. One that the table lacks gets an empty `type`.
void translate(Op &op);
/// Removes the operators, and the results of branches and loops, that no output depends on.
void prune(Program &program);

} // namespace ingot::frontends::paddle

#endif // INGOT_LIB_FRONTENDS_PADDLE_PROGRAM_H
