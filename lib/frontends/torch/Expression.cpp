// A precedence parser that computes as it reads.

#include "lib/frontends/torch/Expression.h"
#include "dialects/graph/ModelLimits.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace ingot::frontends::torch {
using Result = std::optional<Number>;

constexpr StringLiteral kSymbolCall = "Symbol('";

namespace {

enum Precedence : uint8_t {
  Conditional,
  Or,
  And,
  Not,
  Comparison,
  BitOr,
  BitXor,
  BitAnd,
  Shift,
  Sum,
  Product,
  Sign,
  Power
};

struct Infix {
  StringLiteral token;
  Precedence precedence;
  StringLiteral function;
};

class Parser {
public:
  Parser(Site &site, graph::Builder &b, StringRef text, Resolver resolve)
      : site(site), b(b), rest(text), resolve(resolve) {}

  Result parseAll() {
    Result result = parse(Conditional);
    return rest.trim().empty() ? result : std::nullopt;
  }

private:
  Result parse(int least);
  Result parsePrefix();
  Result parseLiteral();
  Result parsePath(StringRef root);
  Result parseCall(StringRef name);
  bool accept(StringRef token);
  StringRef takeWord();
  std::optional<StringRef> takeString();
  Result call(StringRef function, ArrayRef<Result> operands);

  Site &site;
  graph::Builder &b;
  StringRef rest;
  Resolver resolve;
  int depth = 0;
};

} // namespace

/// A token comes before those that it starts with.
static constexpr Infix kInfixes[] = {
    {"or", Or, "or"},          {"and", And, "and"},      {"**", Power, "pow"},
    {"<<", Shift, "lshift"},   {">>", Shift, "rshift"},  {"//", Product, "floordiv"},
    {"==", Comparison, "eq"},  {"!=", Comparison, "ne"}, {"<=", Comparison, "le"},
    {">=", Comparison, "ge"},  {"<", Comparison, "lt"},  {">", Comparison, "gt"},
    {"|", BitOr, "or"},        {"^", BitXor, "xor"},     {"&", BitAnd, "and"},
    {"+", Sum, "add"},         {"-", Sum, "sub"},        {"*", Product, "mul"},
    {"/", Product, "truediv"}, {"%", Product, "mod"},
};

/// The name that `apply` has for a function of SymPy, of torch or of Python.
static StringRef translate(StringRef name) {
  static const llvm::StringMap<StringRef> names = {{"Add", "add"},
                                                   {"Mul", "mul"},
                                                   {"Pow", "pow"},
                                                   {"PowByNatural", "pow"},
                                                   {"FloatPow", "pow"},
                                                   {"FloorDiv", "floordiv"},
                                                   {"CleanDiv", "floordiv"},
                                                   {"Mod", "mod"},
                                                   {"PythonMod", "mod"},
                                                   {"Rational", "truediv"},
                                                   {"IntTrueDiv", "truediv"},
                                                   {"FloatTrueDiv", "truediv"},
                                                   {"Max", "max"},
                                                   {"Min", "min"},
                                                   {"Abs", "abs"},
                                                   {"LShift", "lshift"},
                                                   {"RShift", "rshift"},
                                                   {"Integer", "pos"},
                                                   {"Identity", "pos"},
                                                   {"ToFloat", "float"},
                                                   {"Float", "float"},
                                                   {"int", "trunc"},
                                                   {"TruncToInt", "trunc"},
                                                   {"FloorToInt", "floor"},
                                                   {"CeilToInt", "ceil"},
                                                   {"ceiling", "ceil"},
                                                   {"RoundToInt", "round"},
                                                   {"Where", "ite"},
                                                   {"Equality", "eq"},
                                                   {"Eq", "eq"},
                                                   {"Unequality", "ne"},
                                                   {"Ne", "ne"},
                                                   {"StrictLessThan", "lt"},
                                                   {"LessThan", "le"},
                                                   {"StrictGreaterThan", "gt"},
                                                   {"GreaterThan", "ge"},
                                                   {"And", "and"},
                                                   {"Or", "or"},
                                                   {"Not", "not"}};
  for (StringRef prefix :
       {"math.", "torch.sym_", "torch._sym_", "OpaqueUnaryFn_", "BitwiseFn_bitwise_"})
    name.consume_front(prefix);
  return names.contains(name) ? names.lookup(name) : name;
}

static bool isWordCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

bool Parser::accept(StringRef token) {
  rest = rest.ltrim();
  if (isWordCharacter(token.front()) && rest.take_while(isWordCharacter) != token)
    return false;
  return rest.consume_front(token);
}

StringRef Parser::takeWord() {
  StringRef word = rest.take_while(isWordCharacter);
  rest = rest.drop_front(word.size());
  return word;
}

std::optional<StringRef> Parser::takeString() {
  for (StringRef quote : {"'", "\""})
    if (accept(quote)) {
      auto [text, after] = rest.split(quote);
      rest = after;
      return text;
    }
  return std::nullopt;
}

Result Parser::call(StringRef function, ArrayRef<Result> operands) {
  if (!llvm::all_of(operands, std::mem_fn(&Result::has_value)))
    return std::nullopt;
  return apply(site, b, function, llvm::to_vector_of<Number>(llvm::make_pointee_range(operands)));
}

Result Parser::parse(int least) {
  llvm::scope_exit leave([&] { --depth; });
  if (++depth > kMaxTextDepth)
    return std::nullopt;
  Result left = parsePrefix();
  bool hasCompared = false;
  while (left) {
    StringRef before = rest;
    const Infix *infix = llvm::find_if(kInfixes, [&](const Infix &x) { return accept(x.token); });
    if (infix == std::end(kInfixes) || infix->precedence < least) {
      rest = before;
      break;
    }
    // Python reads a < b < c as two comparisons, which torch never writes.
    if (infix->precedence == Comparison && std::exchange(hasCompared, true))
      return std::nullopt;
    Result right = parse(infix->precedence == Power ? Sign : infix->precedence + 1);
    // On anything but bools, these two pick an operand.
    if (infix->precedence <= And && right &&
        std::max(left->kind(), right->kind()) != Number::Kind::Bool)
      return std::nullopt;
    left = call(infix->function, {left, right});
  }
  if (!left || least != Conditional || !accept("if"))
    return left;
  Result condition = parse(Or);
  return accept("else") ? call("ite", {condition, left, parse(Conditional)}) : std::nullopt;
}

Result Parser::parsePrefix() {
  if (accept("not"))
    return call("not", {parse(Not)});
  if (accept("-"))
    return call("neg", {parse(Sign)});
  if (accept("(")) {
    Result inner = parse(Conditional);
    return accept(")") ? inner : std::nullopt;
  }
  if (!rest.empty() && llvm::isDigit(rest.front()))
    return parseLiteral();

  StringRef start = rest, name = takeWord();
  if ((name == "math" || name == "torch") && accept("."))
    name = start.take_front(name.size() + 1 + takeWord().size());
  if (name.equals_insensitive("true") || name.equals_insensitive("false"))
    return Number(name.equals_insensitive("true"), Number::Kind::Bool);
  if (name == "oo" || name == "inf" || name == "math.inf")
    return Number::ofDouble(INFINITY);
  if (name.empty())
    return std::nullopt;
  return accept("(") ? parseCall(name) : parsePath(name);
}

Result Parser::parseLiteral() {
  size_t length = 0;
  while (length < rest.size() &&
         (llvm::isDigit(rest[length]) || StringRef(".e").contains(rest[length]) ||
          (StringRef("+-").contains(rest[length]) && rest[length - 1] == 'e')))
    ++length;
  StringRef text = rest.take_front(length);
  rest = rest.drop_front(length);
  if (int64_t whole = 0; !text.getAsInteger(10, whole))
    return Number(whole);
  double real = 0;
  return text.getAsDouble(real) ? Result() : Number::ofDouble(real);
}

Result Parser::parsePath(StringRef root) {
  SmallVector<StringRef> path{root};
  while (true) {
    if (accept("[")) {
      std::optional<StringRef> key = takeString();
      path.push_back(key ? *key : takeWord());
      if (!accept("]"))
        return std::nullopt;
    } else if (accept(".")) {
      StringRef start = rest, attribute = takeWord();
      path.push_back(rest.consume_front("()") ? start.take_front(attribute.size() + 2) : attribute);
    } else {
      return resolve(path);
    }
  }
}

Result Parser::parseCall(StringRef name) {
  // The keywords that follow these strings say what SymPy may assume, or how many digits it keeps.
  if (std::optional<StringRef> text = takeString()) {
    if (!rest.contains(')'))
      return std::nullopt;
    rest = rest.split(')').second;
    if (double real = 0; name.equals_insensitive("float") && !text->getAsDouble(real))
      return Number::ofDouble(real);
    return name == "Symbol" ? resolve(*text) : std::nullopt;
  }

  SmallVector<Result> operands;
  do
    operands.push_back(parse(Conditional));
  while (operands.back() && accept(","));
  if (!accept(")"))
    return std::nullopt;
  if (name == "CeilDiv" && operands.size() == 2)
    return call("neg", {call("floordiv", {call("neg", {operands[0]}), operands[1]})});
  if (name == "ModularIndexing" && operands.size() == 3)
    return call("mod", {call("floordiv", {operands[0], operands[1]}), operands[2]});
  if (name == "TruncToFloat")
    return call("float", {call("trunc", operands)});

  StringRef function = translate(name);
  if (!llvm::is_contained({"add", "mul", "max", "min", "and", "or"}, function))
    return call(function, operands);
  Result result = operands.front();
  for (const Result &operand : llvm::drop_begin(operands))
    result = call(function, {result, operand});
  return result;
}

Result evaluate(Site &site, graph::Builder &b, StringRef text, Resolver resolve) {
  return Parser(site, b, text, resolve).parseAll();
}

SmallVector<StringRef> findSymbols(StringRef size) {
  SmallVector<StringRef> names;
  for (StringRef part : llvm::drop_begin(llvm::split(size, kSymbolCall)))
    if (StringRef name = part.split('\'').first; !llvm::is_contained(names, name))
      names.push_back(name);
  return names;
}

std::optional<StringRef> asSymbol(StringRef size) {
  if (!size.consume_front(kSymbolCall) || size.find(')') + 1 != size.size())
    return std::nullopt;
  return size.split('\'').first;
}

} // namespace ingot::frontends::torch
