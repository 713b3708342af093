// PTX text as tokens, and the pieces of its grammar that both modules and function bodies use.

#ifndef INGOT_TOOLS_SIMULATORS_CUDA_PTX_TOKENS_H
#define INGOT_TOOLS_SIMULATORS_CUDA_PTX_TOKENS_H

#include "tools/simulators/cuda/Failure.h"
#include "tools/simulators/cuda/ptx/Program.h"

namespace ingot::sim {

struct Token {
  /// A word keeps its dots (`ld.global.b32`, `%tid.x`); a directive starts with its only one.
  enum Kind : uint8_t { End, Word, Directive, Number, String, Punctuation };
  std::string_view text;
  uint32_t line;
  Kind kind;
};

/// The last token is `End`.
std::vector<Token> tokenize(std::string_view text);

struct Literal {
  enum Kind : uint8_t { Integer, Single, Double };
  Kind kind = Integer;
  uint64_t bits = 0;

  /// As a value of `type`; nothing if PTX does not allow that.
  std::optional<uint64_t> as(Type type) const;
};

/// What precedes a variable's name.
struct Element {
  Type type = Type::B8;
  uint64_t bytes = 1, alignment = 1;
};

struct Variable {
  std::string_view name;
  Element element;
  uint64_t bytes = 0; ///< Zero for an array of unstated size.
};

class Cursor {
public:
  explicit Cursor(const Token *position) : position(position) {}

  const Token &peek() const { return *position; }
  const Token &next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view word();
  Literal literal();
  uint64_t integer();
  Element element();
  Variable variable(Element element);
  /// Skips debugging information or a pragma, if one is next.
  bool skipAnnotation();
  void skipBraces();

  [[noreturn]] void unexpected(std::string_view wanted) const;

private:
  const Token *position;
};

inline uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

} // namespace ingot::sim

#endif // INGOT_TOOLS_SIMULATORS_CUDA_PTX_TOKENS_H
