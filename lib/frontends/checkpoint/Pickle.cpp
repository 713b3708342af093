// The stack machine of pickle's protocols 2 to 5, whose opcodes Python's pickletools documents.

#include "lib/frontends/checkpoint/Pickle.h"
#include "dialects/graph/ModelLimits.h"
#include "lib/frontends/Problem.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot::frontends::checkpoint {

const Object &Object::nothing() {
  static const Object object;
  return object;
}

const Object &Object::lookup(StringRef key) const {
  for (auto [name, value] : llvm::reverse(entries))
    if (name->kind == String && name->text == key)
      return *value;
  return nothing();
}

StringRef Object::calleeIn(StringRef package) const {
  bool isIn = callee && callee->kind == Global && callee->module.starts_with(package) &&
              callee->module.substr(package.size(), 1).trim('.').empty();
  return isIn ? callee->text : "";
}

namespace {

enum Opcode : uint8_t {
  Mark = '(',
  EmptyTuple = ')',
  Stop = '.',
  Pop = '0',
  PopMark = '1',
  Dup = '2',
  BinBytes = 'B',
  ShortBinBytes = 'C',
  BinFloat = 'G',
  TextInt = 'I',
  BinInt = 'J',
  BinInt1 = 'K',
  BinInt2 = 'M',
  None = 'N',
  BinPersId = 'Q',
  Reduce = 'R',
  BinString = 'T',
  ShortBinString = 'U',
  BinUnicode = 'X',
  EmptyList = ']',
  Append = 'a',
  Build = 'b',
  Global = 'c',
  Appends = 'e',
  BinGet = 'h',
  LongBinGet = 'j',
  Obj = 'o',
  BinPut = 'q',
  LongBinPut = 'r',
  SetItem = 's',
  Tuple = 't',
  SetItems = 'u',
  EmptyDict = '}',
  Proto = 0x80,
  NewObj,
  Ext1,
  Ext2,
  Ext4,
  Tuple1,
  Tuple2,
  Tuple3,
  NewTrue,
  NewFalse,
  Long1,
  Long4,
  ShortBinUnicode,
  BinUnicode8,
  BinBytes8,
  EmptySet,
  AddItems,
  FrozenSet,
  NewObjEx,
  StackGlobal,
  Memoize,
  Frame,
  ByteArray8,
};

/// After a fault, its operations give harmless values, so each opcode needs one test at its end.
class Machine {
public:
  Machine(StringRef &rest, std::deque<Object> &arena)
      : rest(rest), arena(arena), other(&arena.emplace_back()) {}

  llvm::Expected<const Object &> run();

private:
  using Objects = SmallVector<const Object *, 0>;

  void execute(Opcode opcode);
  void pushLong(StringRef bytes);
  void setItems(const Objects &flat);

  void fail(StringRef reason) { fault = fault.empty() ? reason : fault; }
  StringRef take(uint64_t size) {
    if (size > rest.size())
      fail("it ends too early");
    StringRef taken = rest.take_front(size);
    rest = rest.drop_front(taken.size());
    return taken;
  }
  uint64_t number(size_t width) {
    uint64_t value = 0;
    llvm::copy(take(width), reinterpret_cast<char *>(&value));
    return value;
  }
  StringRef line() {
    StringRef text = take(rest.find('\n'));
    take(1);
    return text;
  }

  void push(Object object) { stack.push_back(&arena.emplace_back(std::move(object))); }
  void pushInteger(int64_t value) { push({.kind = Object::Integer, .integer = value}); }
  /// Its length comes first, in `width` bytes.
  void pushText(Object::Kind kind, size_t width) {
    push({.kind = kind, .text = take(number(width))});
  }
  size_t floor() const { return marks.empty() ? 0 : marks.back(); }
  Object &top() {
    if (stack.size() > floor())
      return *stack.back();
    fail("it takes from an empty stack");
    return *other;
  }
  Object &container() {
    if (!llvm::is_contained({Object::Sequence, Object::Dict, Object::Call}, top().kind))
      fail("it adds to what is no container");
    return top();
  }
  Objects pop(size_t count) {
    if (count > stack.size() - floor()) {
      fail("it takes from an empty stack");
      return Objects(count, other);
    }
    Objects popped(stack.end() - count, stack.end());
    stack.pop_back_n(count);
    return popped;
  }
  Objects popToMark() {
    Objects popped = pop(stack.size() - floor());
    if (marks.empty())
      fail("it lacks a mark");
    else
      marks.pop_back();
    return popped;
  }

  StringRef &rest;
  std::deque<Object> &arena;
  /// Stands for every object of that kind.
  Object *other;
  SmallVector<Object *> stack;
  SmallVector<size_t> marks;
  DenseMap<uint64_t, Object *> memo;
  StringRef fault;
};

} // namespace

void Machine::pushLong(StringRef bytes) {
  if (bytes.size() > 8)
    return stack.push_back(other);
  uint64_t bits = 0;
  llvm::copy(bytes, reinterpret_cast<char *>(&bits));
  pushInteger(llvm::SignExtend64(bits, 8 * bytes.size()));
}

void Machine::setItems(const Objects &flat) {
  if (flat.size() % 2 != 0)
    return fail("it has a key without a value");
  Object &dict = container();
  for (size_t i = 0; i < flat.size(); i += 2)
    dict.entries.emplace_back(flat[i], flat[i + 1]);
}

void Machine::execute(Opcode opcode) {
  switch (opcode) {
  case Proto:
    if (number(1) > 5)
      fail("its protocol is newer than 5");
    return;
  case Frame:
    return (void)take(8);
  case Mark:
    return marks.push_back(stack.size());
  case Pop:
    return (void)(stack.size() > floor() ? pop(1) : popToMark());
  case PopMark:
    return (void)popToMark();
  case Dup:
    return stack.push_back(&top());
  case BinPut:
  case LongBinPut:
  case Memoize: {
    uint64_t key = opcode == Memoize ? memo.size() : number(opcode == BinPut ? 1 : 4);
    memo[key] = &top();
    return;
  }
  case BinGet:
  case LongBinGet:
    if (Object *known = memo.lookup(number(opcode == BinGet ? 1 : 4)))
      return stack.push_back(known);
    return fail("it refers to an object that it has not stored");

  case None:
    return stack.push_back(other);
  case BinFloat:
    take(8);
    return stack.push_back(other);
  case Ext1:
  case Ext2:
  case Ext4:
    take(1 << (opcode - Ext1));
    return stack.push_back(other);
  case NewTrue:
  case NewFalse:
    return pushInteger(opcode == NewTrue);
  case BinInt1:
  case BinInt2:
    return pushInteger(number(opcode == BinInt1 ? 1 : 2));
  case BinInt:
    return pushLong(take(4));
  case Long1:
  case Long4:
    return pushLong(take(number(opcode == Long1 ? 1 : 4)));
  case TextInt: // Python 2 writes this for more than 32 bits.
    if (int64_t value = 0; !line().getAsInteger(10, value))
      return pushInteger(value);
    return fail("it has a malformed number");
  case ShortBinString:
  case ShortBinUnicode:
    return pushText(Object::String, 1);
  case BinString:
  case BinUnicode:
    return pushText(Object::String, 4);
  case BinUnicode8:
    return pushText(Object::String, 8);
  case ShortBinBytes:
    return pushText(Object::Bytes, 1);
  case BinBytes:
    return pushText(Object::Bytes, 4);
  case BinBytes8:
  case ByteArray8:
    return pushText(Object::Bytes, 8);

  case EmptyTuple:
  case EmptyList:
  case EmptySet:
    return push({.kind = Object::Sequence});
  case Tuple1:
  case Tuple2:
  case Tuple3:
    return push({.kind = Object::Sequence, .items = pop(opcode - Tuple1 + 1)});
  case Tuple:
  case FrozenSet:
    return push({.kind = Object::Sequence, .items = popToMark()});
  case Append:
  case Appends:
  case AddItems: {
    Objects added = opcode == Append ? pop(1) : popToMark();
    return container().items.append(added);
  }
  case EmptyDict:
    return push({.kind = Object::Dict});
  case SetItem:
  case SetItems:
    return setItems(opcode == SetItem ? pop(2) : popToMark());

  case Global:
    return push({.kind = Object::Global, .module = line(), .text = line()});
  case StackGlobal: {
    Objects names = pop(2);
    return push({.kind = Object::Global, .module = names[0]->text, .text = names[1]->text});
  }
  case Reduce:
  case NewObj:
  case NewObjEx: {
    Objects parts = pop(opcode == NewObjEx ? 3 : 2);
    return push({.kind = Object::Call, .callee = parts[0], .arguments = parts[1]});
  }
  case Obj: // An instance of one of Python 2's classic classes.
    popToMark();
    return push({.kind = Object::Call});
  case Build: {
    const Object *state = pop(1)[0];
    container().state = state;
    return;
  }
  case BinPersId:
    return push({.kind = Object::Persistent, .arguments = pop(1)[0]});
  default:
    return fail("it has an unknown opcode");
  }
}

llvm::Expected<const Object &> Machine::run() {
  const char *start = rest.data();
  for (size_t count = 0; count < kMaxPickleOpcodes && arena.size() < kMaxPickleObjects; ++count) {
    size_t position = rest.data() - start;
    auto opcode = Opcode(number(1));
    const Object *result = opcode == Stop ? &top() : nullptr;
    if (!result)
      execute(opcode);
    if (!fault.empty())
      return problem("the pickle is truncated or damaged: at byte {0}, {1}", position, fault);
    if (result)
      return *result;
  }
  return problem("the pickle holds millions of objects, past the limit of {0} objects or {1} "
                 "opcodes; save the weights without the rest",
                 kMaxPickleObjects, kMaxPickleOpcodes);
}

llvm::Expected<const Object &> Pickle::read(StringRef &rest) { return Machine(rest, arena).run(); }

} // namespace ingot::frontends::checkpoint
