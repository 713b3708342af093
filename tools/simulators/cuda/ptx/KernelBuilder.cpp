// Parses the body of an entry into a `Kernel`. A call is inlined by parsing the callee's body in
// its place, so the interpreter needs no call stack and flow analysis sees whole kernels.

#include "tools/simulators/cuda/ptx/Decoder.h"

#include <deque>

namespace ingot::sim {
namespace {

constexpr size_t kMaxValues = 1 << 24, kMaxInstructions = 1 << 22, kMaxDepth = 256;

struct Symbol {
  Space space;
  uint64_t address, bytes;
  bool dynamicShared = false;
};

struct RegisterRange {
  uint32_t first, count;
};

struct Jump {
  size_t instruction;
  std::string_view label;
};

/// The names of one pair of braces.
struct Scope {
  bool opensFunction = false; ///< Hides the caller's names.
  std::unordered_map<std::string_view, uint32_t> registers, labels;
  std::unordered_map<std::string_view, RegisterRange> ranges;
  std::unordered_map<std::string_view, Symbol> symbols;
  std::unordered_map<std::string_view, std::vector<std::string_view>> jumpTables;
  std::vector<Jump> unresolved;
};

/// What `ret` in a device function jumps to. No label of the text can be spelled so.
constexpr std::string_view kReturnLabel = "(return)";

class KernelBuilder {
public:
  explicit KernelBuilder(const ModuleScope &module) : module(module) {}

  Kernel build(const Function &entry) {
    kernel.name = entry.name;
    kernel.maxThreads = entry.maxThreads;
    kernel.requiredBlock = entry.requiredBlock;
    declareParameters(entry);
    Cursor in(entry.body);
    parseBlock(in);
    emit(kernel.code.empty() ? entry.line : kernel.code.back().line).flow = Flow::Exit;
    closeScope();
    placeDynamicShared(entry);
    analyseFlow(kernel.code);
    assignRegisters(kernel, table.values);
    return std::move(kernel);
  }

private:
  void declareParameters(const Function &entry) {
    Scope &scope = scopes.emplace_back(Scope{true});
    uint64_t end = 0;
    for (const Variable &parameter : entry.parameters) {
      uint64_t offset = alignUp(end, parameter.element.alignment);
      end = offset + parameter.bytes;
      scope.symbols[parameter.name] = {Space::Param, offset, parameter.bytes};
      kernel.parameters.push_back(
          {static_cast<uint32_t>(offset), static_cast<uint32_t>(parameter.bytes)});
    }
    uint64_t limit = module.header.version >= 81 ? 32764 : 4096;
    if (end > limit)
      failAtLine(entry.line, "the parameters of '", entry.name, "' take ", end,
                 " bytes, but the limit is ", limit);
    kernel.parameterBytes = end;
  }

  void placeDynamicShared(const Function &entry) {
    if (sharedBytes > kDefaultSharedBytes)
      failAtLine(entry.line, "'", entry.name, "' declares ", sharedBytes,
                 " bytes of shared memory, but the limit is ", kDefaultSharedBytes);
    uint64_t start = alignUp(kSharedBase + sharedBytes, dynamicAlignment);
    kernel.staticSharedBytes = start - kSharedBase;
    for (Value &value : table.values)
      if (value.kind == Value::DynamicShared)
        value = {Value::Constant, value.bits, value.content + start};
  }

  // Statements

  void parseBlock(Cursor &in) {
    if (scopes.size() > kMaxDepth)
      failAtLine(in.peek().line, "braces and calls nest too deeply");
    in.expect("{");
    scopes.emplace_back();
    uint64_t outerLocalBytes = localBytes;
    while (!in.accept("}")) {
      if (in.peek().text == "{")
        parseBlock(in);
      else if (in.peek().kind != Token::Directive)
        parseStatement(in);
      else if (!in.skipAnnotation())
        parseDeclaration(in);
    }
    localBytes = outerLocalBytes;
    closeScope();
  }

  void closeScope() {
    Scope &scope = scopes.back();
    for (Jump jump : scope.unresolved) {
      Instruction &branch = kernel.code[jump.instruction];
      if (auto label = scope.labels.find(jump.label); label != scope.labels.end())
        branch.target = label->second;
      else if (scope.opensFunction)
        failAtLine(branch.line, "the label '", jump.label, "' is not defined");
      else
        scopes[scopes.size() - 2].unresolved.push_back(jump);
    }
    scopes.pop_back();
  }

  void parseDeclaration(Cursor &in) {
    bool registers = in.accept(".reg"), shared = !registers && in.accept(".shared");
    if (!registers && !shared && !in.accept(".local") && !in.accept(".param"))
      in.unexpected("a directive that the simulator knows");
    Element element = in.element();
    do {
      uint32_t line = in.peek().line;
      if (registers) {
        declareRegisters(in, element);
        continue;
      }
      Variable variable = in.variable(element);
      scopes.back().symbols[variable.name] =
          shared ? placeShared(variable) : placeLocal(variable, line);
    } while (in.accept(","));
    in.expect(";");
  }

  void declareRegisters(Cursor &in, Element element) {
    uint32_t line = in.peek().line;
    std::string_view name = in.word();
    unsigned bits = bitsOf(element.type);
    if (element.bytes * 8 > std::max(bits, 8U))
      failAtLine(line, "the simulator does not know vector registers");
    if (!in.accept("<")) {
      scopes.back().registers[name] = table.addRegisters(bits, 1);
      return;
    }
    uint64_t count = in.integer();
    in.expect(">");
    if (count > kMaxValues || table.values.size() > kMaxValues)
      failAtLine(line, "there are too many registers");
    scopes.back().ranges[name] = {table.addRegisters(bits, count), static_cast<uint32_t>(count)};
  }

  Symbol placeLocal(const Variable &variable, uint32_t line) {
    uint64_t address = alignUp(localBytes, variable.element.alignment);
    localBytes = address + variable.bytes;
    if (localBytes > kMaxLocalBytes)
      failAtLine(line, "a thread needs ", localBytes, " bytes of local memory, but the limit is ",
                 kMaxLocalBytes);
    kernel.localBytes = std::max<uint64_t>(kernel.localBytes, localBytes);
    return {Space::Local, address, variable.bytes};
  }

  Symbol placeShared(const Variable &variable) {
    if (!variable.bytes) {
      dynamicAlignment = std::max(dynamicAlignment, variable.element.alignment);
      return {Space::Shared, 0, 0, true};
    }
    // A declaration has one place however often its function is inlined.
    auto [place, added] = sharedAddresses.try_emplace(
        &variable.name.front(), alignUp(kSharedBase + sharedBytes, variable.element.alignment));
    if (added)
      sharedBytes = place->second - kSharedBase + variable.bytes;
    return {Space::Shared, place->second, variable.bytes};
  }

  void parseStatement(Cursor &in) {
    Instruction inst;
    inst.line = in.peek().line;
    if (in.accept("@")) {
      inst.guardFlip = in.accept("!") ? kAllLanes : 0;
      std::optional<uint32_t> guard = findRegister(in.peek().text);
      if (!guard || table.values[*guard].bits != 1)
        in.unexpected("a predicate register");
      in.next();
      inst.guard = *guard;
    }
    std::string_view name = in.word();
    if (!inst.guard && in.accept(":"))
      return in.accept(".branchtargets") ? parseJumpTable(in, name) : defineLabel(name, inst.line);

    bool returns = name == "ret" || name == "ret.uni";
    if (name == "bra" || name == "bra.uni") {
      jump(inst, in.word());
    } else if (name == "brx.idx" || name == "brx.idx.uni") {
      parseIndexedBranch(in, inst);
    } else if (name == "call" || name == "call.uni") {
      parseCall(in, inst);
    } else if (returns && !callees.empty()) {
      jump(inst, kReturnLabel);
    } else if (returns || name == "exit") {
      inst.flow = Flow::Exit;
      emit(inst.line) = inst;
    } else {
      parseOperands(in);
      decode(inst, name, operands);
    }
    in.expect(";");
  }

  Instruction &emit(uint32_t line) {
    if (kernel.code.size() > kMaxInstructions)
      failAtLine(line, "the kernel is too long once its calls are inlined");
    Instruction &inst = kernel.code.emplace_back();
    inst.line = line;
    return inst;
  }

  void decode(const Instruction &start, std::string_view text, std::span<const Operand> list) {
    Decoder(emit(start.line) = start, text, list, table, module.header, !callees.empty()).decode();
  }

  // Control flow

  void defineLabel(std::string_view name, uint32_t line) {
    if (!scopes.back().labels.emplace(name, kernel.code.size()).second)
      failAtLine(line, "the label '", name, "' is defined twice");
    emit(line).flow = Flow::Join;
  }

  void jump(Instruction inst, std::string_view label) {
    inst.flow = Flow::Branch;
    scopes.back().unresolved.push_back({kernel.code.size(), label});
    emit(inst.line) = inst;
  }

  void parseJumpTable(Cursor &in, std::string_view name) {
    do
      scopes.back().jumpTables[name].push_back(in.word());
    while (in.accept(","));
    in.expect(";");
  }

  /// Becomes a chain of comparisons, which ends in a trap.
  void parseIndexedBranch(Cursor &in, const Instruction &start) {
    Operand index = parseOperand(in);
    in.expect(",");
    const auto *labels = find(&Scope::jumpTables, in.peek().text);
    if (!labels || start.guard)
      in.unexpected("an unguarded jump through a list of .branchtargets");
    in.next();
    for (uint64_t i = 0; i < labels->size(); ++i) {
      Instruction branch = start;
      branch.guard = table.addRegisters(1, 1);
      Operand position{.literal = {Literal::Integer, i}};
      decode(start, "setp.eq.u32",
             std::array{Operand{Operand::Register, branch.guard}, index, position});
      jump(branch, (*labels)[i]);
    }
    decode(start, "trap", {});
  }

  void parseCall(Cursor &in, Instruction start) {
    std::vector<Symbol> results = parseArguments(in);
    if (!results.empty())
      in.expect(",");
    std::string_view name = in.word();
    std::vector<Symbol> arguments = in.accept(",") ? parseArguments(in) : std::vector<Symbol>();
    auto found = module.functions.find(name);
    if (found == module.functions.end() || !found->second.body)
      failAtLine(start.line, "the function '", name, "' is not defined in this module");
    const Function &callee = found->second;
    if (std::ranges::count(callees, &callee))
      failAtLine(start.line, "'", name, "' is recursive, which the simulator does not model");

    scopes.emplace_back(Scope{true});
    bindArguments(callee.results, results, name, start.line);
    bindArguments(callee.parameters, arguments, name, start.line);
    if (start.guard) {
      start.guardFlip = ~start.guardFlip;
      jump(start, kReturnLabel);
    }
    callees.push_back(&callee);
    Cursor body(callee.body);
    parseBlock(body);
    callees.pop_back();
    defineLabel(kReturnLabel, start.line);
    closeScope();
  }

  std::vector<Symbol> parseArguments(Cursor &in) {
    std::vector<Symbol> arguments;
    if (!in.accept("(") || in.accept(")"))
      return arguments;
    do {
      const Symbol *symbol = find(&Scope::symbols, in.peek().text);
      if (!symbol || symbol->space != Space::Local)
        in.unexpected("a .param variable");
      in.next();
      arguments.push_back(*symbol);
    } while (in.accept(","));
    in.expect(")");
    return arguments;
  }

  void bindArguments(std::span<const Variable> formal, std::span<const Symbol> actual,
                     std::string_view callee, uint32_t line) {
    if (!std::ranges::equal(formal, actual, {}, &Variable::bytes, &Symbol::bytes))
      failAtLine(line, "the call does not match the parameters of '", callee, "'");
    for (size_t i = 0; i < formal.size(); ++i)
      scopes.back().symbols[formal[i].name] = actual[i];
  }

  // Operands

  void parseOperands(Cursor &in) {
    operands.clear();
    if (in.peek().text == ";")
      return;
    do {
      if (in.accept("{")) {
        size_t first = operands.size();
        do
          operands.push_back(parseOperand(in));
        while (in.accept(","));
        in.expect("}");
        operands[first].vectorLength = std::min<size_t>(operands.size() - first, 255);
      } else {
        operands.push_back(parseOperand(in));
      }
      if (in.accept("|"))
        operands.emplace_back(parseOperand(in)).afterBar = true;
    } while (in.accept(","));
  }

  Operand parseOperand(Cursor &in) {
    bool bracketed = in.accept("["), negated = in.accept("!");
    Operand operand;
    if (in.peek().kind == Token::Word)
      operand = resolve(in.next());
    else
      operand.literal = in.literal();
    if ((bracketed || operand.kind == Operand::Symbol) && (in.accept("+") || in.peek().text == "-"))
      operand.offset = in.integer();
    if (bracketed)
      in.expect("]");
    operand.bracketed = bracketed;
    operand.negated = negated;
    return operand;
  }

  Operand resolve(const Token &token) {
    std::string_view name = token.text;
    if (std::optional<uint32_t> value = findRegister(name))
      return {Operand::Register, *value};
    if (std::optional<Symbol> symbol = findSymbol(name))
      return {.kind = Operand::Symbol,
              .literal = {Literal::Integer, symbol->address},
              .space = symbol->space,
              .dynamicShared = symbol->dynamicShared};
    if (const auto *special = std::ranges::find(kSpecialNames, name);
        special != kSpecialNames.end())
      return {Operand::Register,
              table.intern(Value::SpecialRegister, 32, special - kSpecialNames.begin())};
    if (name == "_")
      return {Operand::Sink};
    if (name == "WARP_SZ")
      return {.literal = {Literal::Integer, kLanes}};
    failAtLine(token.line, "'", name, "' is neither declared nor known to the simulator");
  }

  template <typename Map>
  const typename Map::mapped_type *find(Map Scope::*map, std::string_view name) const {
    for (auto scope = scopes.rbegin();; ++scope) {
      if (auto found = ((*scope).*map).find(name); found != ((*scope).*map).end())
        return &found->second;
      if (scope->opensFunction)
        return nullptr;
    }
  }

  std::optional<uint32_t> findRegister(std::string_view name) const {
    if (const uint32_t *value = find(&Scope::registers, name))
      return *value;
    size_t digits = name.find_last_not_of("0123456789") + 1;
    const RegisterRange *range = find(&Scope::ranges, name.substr(0, digits));
    uint32_t index = 0;
    if (range && std::from_chars(name.begin() + digits, name.end(), index).ec == std::errc() &&
        index < range->count)
      return range->first + index;
    return std::nullopt;
  }

  std::optional<Symbol> findSymbol(std::string_view name) {
    if (const Symbol *symbol = find(&Scope::symbols, name))
      return *symbol;
    auto found = module.variables.find(name);
    if (found == module.variables.end())
      return std::nullopt;
    const auto &[space, variable, address] = found->second;
    return space == Space::Shared ? placeShared(variable) : Symbol{space, address, variable.bytes};
  }

  const ModuleScope &module;
  Kernel kernel;
  ValueTable table;
  std::deque<Scope> scopes;
  std::vector<const Function *> callees;
  std::vector<Operand> operands;
  std::unordered_map<const char *, uint64_t> sharedAddresses;
  uint64_t localBytes = 0, sharedBytes = 0, dynamicAlignment = 1;
};

} // namespace

Kernel buildKernel(const ModuleScope &module, const Function &entry) {
  return KernelBuilder(module).build(entry);
}

} // namespace ingot::sim
