// Parses what lies outside the bodies of functions.

#include "tools/simulators/cuda/ptx/Module.h"

namespace ingot::sim {
namespace {

std::string dotted(int version) { return concat(version / 10, ".", version % 10); }

class ModuleParser {
public:
  ModuleParser(const Token *tokens, const LoadTarget &target) : in(tokens), target(target) {}

  Program parse() {
    parseVersion();
    parseTarget();
    in.expect(".address_size");
    in.expect("64");
    while (in.peek().kind != Token::End)
      if (!in.skipAnnotation())
        parseDefinition();
    Program program{scope.header};
    for (const Function &entry : entries)
      program.kernels.push_back(buildKernel(scope, entry));
    return program;
  }

private:
  void parseVersion() {
    in.expect(".version");
    std::string_view text = in.peek().text;
    int major = 0;
    const char *dot = std::from_chars(text.begin(), text.end(), major).ptr;
    if (major < 1 || major > 99 || text.end() - dot != 2 || dot[0] != '.' || dot[1] < '0' ||
        dot[1] > '9')
      in.unexpected("a version such as 7.8");
    in.next();
    scope.header.version = major * 10 + (dot[1] - '0');
    if (scope.header.version > target.newestPtx)
      fail(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX has version ", text,
           ", but the driver knows only ", dotted(target.newestPtx));
  }

  void parseTarget() {
    in.expect(".target");
    const Token &token = in.peek();
    int &sm = scope.header.sm;
    std::string_view suffix;
    if (token.text.starts_with("sm_"))
      suffix = {std::from_chars(token.text.begin() + 3, token.text.end(), sm).ptr,
                token.text.end()};
    const Architecture *architecture = findArchitecture(sm);
    if (!architecture ||
        !(suffix.empty() || (suffix == "a" && sm >= 90) || (suffix == "f" && sm >= 100)))
      in.unexpected("an architecture that the simulator knows");
    in.next();
    if (in.accept(","))
      in.expect("debug");

    int first = std::max(architecture->firstPtx, suffix == "a" ? 80 : suffix == "f" ? 88 : 0);
    if (scope.header.version < first)
      failAtLine(token.line, token.text, " needs .version ", dotted(first), ", not ",
                 dotted(scope.header.version));
    if (sm > target.sm || (suffix == "a" && sm != target.sm) ||
        (suffix == "f" && sm / 10 != target.sm / 10))
      failAtLine(token.line, "code for ", token.text, " cannot run on sm_", target.sm);
  }

  void parseDefinition() {
    bool external = in.accept(".extern");
    (void)(external || in.accept(".visible") || in.accept(".weak") || in.accept(".common"));
    if (in.accept(".entry"))
      parseEntry();
    else if (in.accept(".func"))
      parseDeviceFunction();
    else if (in.accept(".shared"))
      parseVariable(Space::Shared, external);
    else if (in.accept(".global"))
      parseVariable(Space::Global, external);
    else if (in.accept(".const"))
      parseVariable(Space::Const, external);
    else
      in.unexpected("a function or a variable");
  }

  void parseEntry() {
    Function entry = parseFunction();
    if (std::ranges::count(entries, entry.name, &Function::name))
      failAtLine(entry.line, "'", entry.name, "' is defined twice");
    if (entry.body)
      entries.push_back(std::move(entry));
  }

  void parseDeviceFunction() {
    std::vector<Variable> results = parseParameters();
    Function function = parseFunction();
    function.results = std::move(results);
    Function &known = scope.functions[function.name];
    if (known.body && function.body)
      failAtLine(function.line, "'", function.name, "' is defined twice");
    if (!known.body)
      known = std::move(function);
  }

  Function parseFunction() {
    Function function;
    function.line = in.peek().line;
    function.name = in.word();
    function.parameters = parseParameters();
    bool bounded = false;
    while (in.peek().kind == Token::Directive) {
      if (in.accept(".maxntid")) {
        function.maxThreads = std::min<uint64_t>(volume(parseExtents()), kMaxThreads);
        bounded = true;
      } else if (in.accept(".reqntid")) {
        function.requiredBlock = parseExtents();
      } else if (in.accept(".minnctapersm") || in.accept(".maxnreg")) {
        in.integer();
      } else if (!in.accept(".noreturn") && !in.skipAnnotation()) {
        in.unexpected("a directive that the simulator knows");
      }
    }
    if (bounded && function.requiredBlock)
      failAtLine(function.line, "'", function.name, "' has both .maxntid and .reqntid");
    if (!in.accept(";")) {
      function.body = &in.peek();
      in.skipBraces();
    }
    return function;
  }

  std::vector<Variable> parseParameters() {
    std::vector<Variable> parameters;
    if (!in.accept("(") || in.accept(")"))
      return parameters;
    do {
      in.expect(".param");
      parameters.push_back(in.variable(in.element()));
    } while (in.accept(","));
    in.expect(")");
    return parameters;
  }

  Dim3 parseExtents() {
    Dim3 extents = {1, 1, 1};
    size_t axis = 0;
    do
      extents[axis++] = std::min<uint64_t>(in.integer(), 1 << 20);
    while (axis < extents.size() && in.accept(","));
    return extents;
  }

  void parseVariable(Space space, bool external) {
    uint32_t line = in.peek().line;
    ModuleVariable result{space, in.variable(in.element())};
    const Variable &variable = result.variable;
    if (external && (space != Space::Shared || variable.bytes))
      failAtLine(line, "'", variable.name, "' is declared .extern, and nothing defines it");
    if (space != Space::Shared) {
      std::vector<uint8_t> contents;
      if (in.accept("="))
        parseInitialiser(variable.element.type, contents);
      if (variable.bytes && contents.size() > variable.bytes)
        failAtLine(line, "'", variable.name, "' has more initialisers than elements");
      contents.resize(std::max<size_t>({contents.size(), variable.bytes, 1}));
      result.address = target.place(contents, variable.element.alignment);
    }
    in.expect(";");
    if (!scope.variables.emplace(variable.name, result).second)
      failAtLine(line, "'", variable.name, "' is defined twice");
  }

  void parseInitialiser(Type type, std::vector<uint8_t> &contents) {
    bool list = in.accept("{");
    do {
      uint64_t value = parseInitialValue(type);
      for (unsigned bit = 0; bit < bitsOf(type); bit += 8)
        contents.push_back(value >> bit);
    } while (list && in.accept(","));
    if (list)
      in.expect("}");
  }

  uint64_t parseInitialValue(Type type) {
    Cursor start = in;
    if (in.peek().kind != Token::Word) {
      std::optional<uint64_t> value = in.literal().as(type);
      if (!value)
        start.unexpected("a number of the variable's type");
      return *value;
    }
    bool generic = in.accept("generic");
    if (generic)
      in.expect("(");
    auto found = scope.variables.find(in.word());
    if (found == scope.variables.end() || found->second.space == Space::Shared)
      start.unexpected("the address of an earlier global or constant variable");
    if (generic)
      in.expect(")");
    return found->second.address + (in.accept("+") ? in.integer() : 0);
  }

  Cursor in;
  const LoadTarget &target;
  ModuleScope scope;
  std::vector<Function> entries;
};

} // namespace

Program loadProgram(std::string_view text, const LoadTarget &target) {
  std::vector<Token> tokens = tokenize(text);
  return ModuleParser(tokens.data(), target).parse();
}

} // namespace ingot::sim
