// An exported program as its JSON describes it: graphs of calls, and the roles of their ends.

#ifndef INGOT_LIB_FRONTENDS_TORCH_PROGRAM_H
#define INGOT_LIB_FRONTENDS_TORCH_PROGRAM_H

#include "lib/frontends/Json.h"
#include "lib/frontends/torch/Number.h"
#include "lib/support/Failure.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/JSON.h"

#include <map>

namespace ingot::frontends::torch {

struct Graph;

/// A number, or an expression in SymPy's notation.
struct Size {
  StringRef expression;
  /// The number, or the expression's value in the example that was traced, if that is known.
  std::optional<int64_t> example;

  bool operator==(const Size &) const = default;
};

/// What torch recorded of a tensor. Strides and the offset count elements of its storage.
struct TensorMeta {
  int64_t dtype = 0;
  SmallVector<Size, 0> sizes, strides;
  Size offset;
  /// These tell only what has values and what aliases, and never where anything runs.
  StringRef device;
  int64_t deviceIndex = 0;
  bool isStrided = true;

  bool operator==(const TensorMeta &) const = default;
};

struct Argument {
  enum class Kind : uint8_t {
    None,
    Bool,
    Int,
    Float,
    String,
    ScalarType,
    Graph,
    List,
    /// These four are named by `text`.
    Tensor,
    SymBool,
    SymInt,
    SymFloat,
    /// `text` is the schema's tag.
    Other,
  };

  bool isLiteralNumber() const { return kind >= Kind::Bool && kind <= Kind::Float; }
  bool isNamedNumber() const { return kind >= Kind::SymBool && kind <= Kind::SymFloat; }
  bool isNamed() const { return kind == Kind::Tensor || isNamedNumber(); }
  /// Of a literal or a named number.
  Number::Kind numberKind() const {
    return Number::Kind(int(kind) - int(isNamedNumber() ? Kind::SymBool : Kind::Bool));
  }
  /// The members of a list, and otherwise the argument itself.
  ArrayRef<Argument> members() const { return kind == Kind::List ? ArrayRef(items) : *this; }

  Kind kind = Kind::None;
  StringRef text;
  int64_t integer = 0;
  double real = 0;
  std::vector<Argument> items;
  std::shared_ptr<const Graph> graph;
};

struct Call {
  /// Of the innermost module. The stack is KEY,PATH,CLASS for each, joined by semicolons.
  StringRef modulePath() const {
    return moduleStack.substr(moduleStack.rfind(';') + 1).split(',').second.split(',').first;
  }

  /// Without "torch.ops.": "aten.add.Tensor".
  StringRef target;
  /// One that has no name is named by its position.
  std::vector<std::pair<std::string, Argument>> arguments;
  /// With the members of a list in place of the list.
  std::vector<Argument> results;
  /// Each may be empty.
  StringRef name, stackTrace, moduleStack;
};

struct Graph {
  std::vector<Argument> inputs, outputs;
  std::vector<Call> calls;
  llvm::StringMap<TensorMeta> tensors;
  /// For each named number, the expression that torch knows it by, if there is one.
  llvm::StringMap<StringRef> numbers;
  /// The names that a call or an output refers to.
  llvm::StringSet<> used;
};

/// The role of an input or an output of the outermost graph.
struct Role {
  /// Whether it is a leaf of the arguments or of the result.
  bool isUsers() const {
    return kind == "user_input" || kind == "constant_input" || kind == "user_output";
  }

  /// The schema's tag, such as "buffer" or "user_input_mutation".
  StringRef kind;
  /// The dotted name of a weight, or the graph's name for a mutated input.
  StringRef target;
  /// Whether a state dict holds it.
  bool isSaved = false;
};

/// How Python containers nest around the graph's inputs or outputs, which are its leaves in order.
struct Tree {
  bool isLeaf() const { return type.empty(); }

  /// "builtins.tuple"
  StringRef type;
  /// The class of a namedtuple.
  StringRef className;
  /// One for each child of a dict, a namedtuple or a dataclass.
  std::vector<llvm::json::Value> keys;
  std::vector<Tree> children;
};

struct Range {
  std::optional<int64_t> min, max;
};

/// A weight's place in the archive.
struct StoredTensor {
  std::string entry;
  bool isPickled = false;
  /// Whether it lacks its values, as on the meta device.
  bool isEmpty = false;
  TensorMeta meta;
};

struct Program {
  Graph graph;
  /// One for each input and each output of the graph.
  std::vector<Role> inputs, outputs;
  /// `arguments` is the pair of args and kwargs.
  Tree arguments, result;
  /// The names of args and then of kwargs. May be empty.
  std::vector<StringRef> parameters;
  /// By a symbol, or by an expression in Python's notation.
  std::map<StringRef, Range> ranges;
  /// Python expressions over the arguments, which held when the model was traced.
  std::vector<StringRef> guards;
  /// By dotted name.
  llvm::StringMap<StoredTensor> weights;

  /// Owns all the text above.
  std::vector<JsonDocument> documents;
};

support::Failure readProgram(StringRef json, Program &program);
/// Adds the weights that a config lists. Their entries lie in `folder`.
support::Failure readWeights(StringRef json, StringRef folder, Program &program);

/// The element type for one of the schema's dtype numbers, or null if it has none.
Type convertDtype(MLIRContext *context, int64_t dtype);
/// "complex64"
std::string dtypeName(int64_t dtype);

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_PROGRAM_H
