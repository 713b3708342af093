// Decodes the ProgramDesc of a .pdmodel file. The field numbers are those of framework.proto.

#include "lib/frontends/Protobuf.h"
#include "lib/frontends/paddle/Program.h"

namespace ingot::frontends::paddle {
using protobuf::Message;

/// Kinds of variable.
constexpr int64_t kDenseTensor = 7, kFeed = 9, kFetch = 10, kReader = 15, kRaw = 17;

static Slot readSlot(Message in) {
  Slot slot;
  while (in.next()) {
    if (in.field() == 1)
      slot.name = in.bytes();
    else if (in.field() == 2)
      slot.values.emplace_back(in.bytes());
  }
  return slot;
}

static void appendScalar(Message in, Attribute &attribute) {
  while (in.next()) {
    if (in.field() == 2 || in.field() == 3)
      attribute.integers.push_back(in.integer());
    else if (in.field() == 4)
      attribute.reals.push_back(in.float64());
    else if (in.field() == 5)
      attribute.isOpaque = true;
  }
}

/// An attribute that names variables is one more input.
static void readAttribute(Message in, Op &op) {
  Attribute attribute;
  Slot slot;
  std::vector<float> floats;
  while (in.next()) {
    switch (in.field()) {
    case 1:
      slot.name = in.bytes();
      break;
    case 3:  // i
    case 6:  // ints
    case 10: // b
    case 11: // bools
    case 12: // block_idx
    case 13: // l
    case 14: // blocks_idx
    case 15: // longs
      in.appendIntegers(attribute.integers);
      break;
    case 4: // f
    case 7: // floats
      in.appendReals(floats);
      break;
    case 16: // float64s
    case 19: // float64
      in.appendReals(attribute.reals);
      break;
    case 5: // s
    case 8: // strings
      attribute.texts.emplace_back(in.bytes());
      break;
    case 17: // var_name
    case 18: // vars_name
      slot.values.emplace_back(in.bytes());
      break;
    case 20: // scalar
    case 21: // scalars
      appendScalar(in.message(), attribute);
      break;
    default:
      break;
    }
  }
  attribute.reals.insert(attribute.reals.end(), floats.begin(), floats.end());
  if (slot.values.empty())
    op.attributes[slot.name] = std::move(attribute);
  else
    op.inputs.push_back(std::move(slot));
}

static Op readOp(Message in) {
  Op op;
  while (in.next()) {
    if (in.field() == 1)
      op.inputs.push_back(readSlot(in.message()));
    else if (in.field() == 2)
      op.outputs.push_back(readSlot(in.message()));
    else if (in.field() == 3)
      op.written = in.bytes();
    else if (in.field() == 4)
      readAttribute(in.message(), op);
  }
  return op;
}

static Recorded readDenseTensor(Message outer) {
  Recorded recorded;
  while (outer.next()) {
    if (outer.field() != 1)
      continue;
    std::vector<int64_t> dims;
    for (Message in = outer.message(); in.next();) {
      if (in.field() == 1)
        recorded.dtype = in.integer();
      else if (in.field() == 2)
        in.appendIntegers(dims);
    }
    recorded.dims = std::move(dims);
  }
  return recorded;
}

static void readVariable(Message in, LegacyProgram &program) {
  std::string name;
  Recorded recorded;
  int64_t kind = -1;
  bool isPersistable = false;
  while (in.next()) {
    if (in.field() == 1) {
      name = in.bytes();
    } else if (in.field() == 3) {
      isPersistable = in.integer() != 0;
    } else if (in.field() == 2) {
      for (Message type = in.message(); type.next();) {
        if (type.field() == 1)
          kind = type.integer();
        else if (type.field() == 3)
          recorded = readDenseTensor(type.message());
      }
    }
  }
  program.types.try_emplace(name, 1, kind == kDenseTensor ? recorded : Recorded());
  if (isPersistable && kind != kFeed && kind != kFetch && kind != kReader && kind != kRaw)
    program.persistable.push_back(name);
}

support::Failure readLegacy(std::string_view bytes, LegacyProgram &program) {
  std::optional<protobuf::Fault> fault = protobuf::decode(bytes, [&](Message in) {
    while (in.next()) {
      if (in.field() != 1)
        continue;
      std::vector<Op> &ops = program.blocks.emplace_back();
      for (Message block = in.message(); block.next();) {
        if (block.field() == 3)
          readVariable(block.message(), program);
        else if (block.field() == 4)
          protobuf::addNode(ops) = readOp(block.message());
      }
    }
    if (program.blocks.empty())
      throw protobuf::Malformed{"it has no block"};
  });
  return fault ? support::Failure(fault->describe("a Paddle program")) : std::nullopt;
}

} // namespace ingot::frontends::paddle
