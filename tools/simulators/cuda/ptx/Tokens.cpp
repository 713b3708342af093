// The lexer, literals and declarations.

#include "tools/simulators/cuda/ptx/Tokens.h"

namespace ingot::sim {
namespace {

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isNamePart(char c) {
  return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

/// The token at the start of `text`, which is neither space nor a comment.
Token scan(std::string_view text, uint32_t line) {
  auto at = [&](size_t i) { return i < text.size() ? text[i] : '\0'; };
  char first = text[0];
  size_t end = 1;
  Token::Kind kind = Token::Punctuation;
  if (first == '"') {
    kind = Token::String;
    end = text.find_first_of("\"\n", 1);
    if (at(end++) != '"')
      failAtLine(line, "a string does not end");
  } else if (first == '.') {
    kind = Token::Directive;
    while (isNamePart(at(end)))
      ++end;
  } else if (isDigit(first)) {
    kind = Token::Number;
    bool decimal = first != '0' || !isNamePart(at(1));
    while (isNamePart(at(end)) || at(end) == '.' ||
           (decimal && (at(end - 1) | 0x20) == 'e' && (at(end) == '-' || at(end) == '+')))
      ++end;
  } else if (isNamePart(first) || first == '%') {
    kind = Token::Word;
    while (isNamePart(at(end)) || at(end) == '.' || (at(end) == ':' && at(end + 1) == ':'))
      end += at(end) == ':' ? 2 : 1;
  } else if (first < '!' || first > '~') {
    failAtLine(line, "unexpected byte ", Hex{static_cast<uint8_t>(first)});
  }
  return {text.substr(0, end), line, kind};
}

std::optional<Literal> parseLiteral(std::string_view text) {
  auto digits = [&](Literal::Kind kind, size_t skip, int base) -> std::optional<Literal> {
    uint64_t bits = 0;
    auto [end, error] = std::from_chars(text.begin() + skip, text.end(), bits, base);
    if (error != std::errc() || end != text.end())
      return std::nullopt;
    return Literal{kind, bits};
  };
  if (text.ends_with('U'))
    text.remove_suffix(1);
  int prefix = text.size() > 2 && text[0] == '0' ? text[1] | 0x20 : 0;
  if (prefix == 'f')
    return text.size() == 10 ? digits(Literal::Single, 2, 16) : std::nullopt;
  if (prefix == 'd')
    return text.size() == 18 ? digits(Literal::Double, 2, 16) : std::nullopt;
  if (prefix == 'x' || prefix == 'b')
    return digits(Literal::Integer, 2, prefix == 'x' ? 16 : 2);
  if (text.find_first_of(".eE") == std::string_view::npos)
    return digits(Literal::Integer, 0, text[0] == '0' ? 8 : 10);
  double value = 0;
  if (std::from_chars(text.begin(), text.end(), value).ptr != text.end())
    return std::nullopt;
  return Literal{Literal::Double, std::bit_cast<uint64_t>(value)};
}

} // namespace

std::vector<Token> tokenize(std::string_view text) {
  std::vector<Token> tokens;
  tokens.reserve(text.size() / 4);
  uint32_t line = 1;
  while (!text.empty()) {
    size_t length = 1;
    if (text[0] == '\n') {
      ++line;
    } else if (text.starts_with("//")) {
      length = std::min(text.find('\n'), text.size());
    } else if (text.starts_with("/*")) {
      length = text.find("*/", 2);
      if (length == std::string_view::npos)
        failAtLine(line, "a comment does not end");
      line += std::ranges::count(text.substr(0, length += 2), '\n');
    } else if (text[0] != ' ' && text[0] != '\t' && text[0] != '\r') {
      length = tokens.emplace_back(scan(text, line)).text.size();
    }
    text.remove_prefix(length);
  }
  tokens.push_back({"the end of the text", line, Token::End});
  return tokens;
}

std::optional<uint64_t> Literal::as(Type type) const {
  if (kind == Integer)
    return isFloat(type) ? std::nullopt : std::optional(bits);
  if (kind == Double && type == Type::F32)
    return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(bits)));
  if (kind == Single && type == Type::F64)
    return std::bit_cast<uint64_t>(double{std::bit_cast<float>(static_cast<uint32_t>(bits))});
  return bitsOf(type) == (kind == Single ? 32 : 64) ? std::optional(bits) : std::nullopt;
}

const Token &Cursor::next() {
  if (position->kind == Token::End)
    unexpected("more");
  return *position++;
}

bool Cursor::accept(std::string_view text) {
  if (position->text != text)
    return false;
  ++position;
  return true;
}

void Cursor::expect(std::string_view text) {
  if (!accept(text))
    unexpected(concat("'", text, "'"));
}

std::string_view Cursor::word() {
  if (position->kind != Token::Word)
    unexpected("a name");
  return next().text;
}

Literal Cursor::literal() {
  bool negative = accept("-");
  auto value = position->kind == Token::Number ? parseLiteral(position->text) : std::nullopt;
  if (!value)
    unexpected("a number");
  next();
  if (negative && value->kind == Literal::Integer)
    value->bits = -value->bits;
  else if (negative)
    value->bits ^= uint64_t{1} << (value->kind == Literal::Single ? 31 : 63);
  return *value;
}

uint64_t Cursor::integer() {
  Cursor start = *this;
  Literal value = literal();
  if (value.kind != Literal::Integer)
    start.unexpected("an integer");
  return value.bits;
}

Element Cursor::element() {
  std::optional<Type> type;
  uint64_t alignment = 0, count = 1;
  bool pointer = false; // What follows .ptr describes the memory that is pointed to.
  while (position->kind == Token::Directive) {
    if (accept(".align")) {
      uint64_t value = integer();
      if (!std::has_single_bit(value) || value > 1 << 20)
        failAtLine(position->line, "the alignment ", value, " is not a small power of two");
      alignment = pointer ? alignment : value;
    } else if (accept(".v2")) {
      count = 2;
    } else if (accept(".v4")) {
      count = 4;
    } else if (accept(".ptr")) {
      pointer = true;
      (void)(accept(".global") || accept(".const") || accept(".shared") || accept(".local"));
    } else if (!type && findType(position->text.substr(1))) {
      type = findType(next().text.substr(1));
    } else {
      unexpected("a type that the simulator knows");
    }
  }
  if (!type)
    unexpected("a type");
  uint64_t bytes = count * std::max(bitsOf(*type) / 8, 1U);
  return {*type, bytes, alignment ? alignment : bytes};
}

Variable Cursor::variable(Element element) {
  Variable result{word(), element, element.bytes};
  while (accept("[")) {
    uint64_t extent = position->text == "]" ? 0 : integer();
    if (__builtin_mul_overflow(result.bytes, extent, &result.bytes) || result.bytes >> 31)
      failAtLine(position->line, "'", result.name, "' is too large");
    expect("]");
  }
  return result;
}

bool Cursor::skipAnnotation() {
  uint32_t line = position->line;
  if (accept(".loc") || accept(".file")) {
    while (position->line == line && position->kind != Token::End)
      next();
  } else if (accept(".pragma")) {
    while (!accept(";"))
      next();
  } else if (accept(".section")) {
    next();
    skipBraces();
  } else {
    return false;
  }
  return true;
}

void Cursor::skipBraces() {
  expect("{");
  for (int depth = 1; depth > 0;) {
    if (position->kind == Token::End)
      unexpected("'}'");
    std::string_view text = next().text;
    depth += (text == "{") - (text == "}");
  }
}

void Cursor::unexpected(std::string_view wanted) const {
  failAtLine(position->line, "expected ", wanted, ", but found '", position->text, "'");
}

} // namespace ingot::sim
