// Makes, compares and reads items.

#include "lib/frontends/mindspore/Item.h"
#include "lib/frontends/compose/Parts.h"

namespace ingot::frontends::mindspore {
using namespace graph;
using graph::Builder;

Item Item::number(Value value) {
  Item item(value);
  item.kind = value ? Kind::Number : Kind::Invalid;
  return item;
}

Item Item::literal(int64_t integer, Type element) {
  Item item(Kind::Number);
  item.element = element;
  item.integer = integer;
  item.real = double(integer);
  return item;
}

Item Item::extent(Builder &b, const Dim &extent, Type element) {
  if (!element)
    element = si64Type(b.getContext());
  return extent.isConstant() ? literal(extent.constant(), element)
                             : number(b.cast(asTensor(b, extent), element));
}

Item Item::tuple(std::vector<Item> members, Kind kind) {
  Item item(llvm::all_of(members, [](const Item &member) { return bool(member); }) ? kind
                                                                                   : Kind::Invalid);
  item.members = std::move(members);
  return item;
}

SmallVector<Item *> Item::leaves() {
  if (isLeaf())
    return {this};
  SmallVector<Item *> all;
  for (Item &member : members)
    llvm::append_range(all, member.leaves());
  return all;
}

bool Item::isShapedLike(const Item &other) const {
  if (kind != other.kind && !(isSequence() && other.isSequence()))
    return false;
  return isLeaf() || (element == other.element && text == other.text && graph == other.graph &&
                      std::ranges::equal(members, other.members, &Item::isShapedLike));
}

bool Item::isSame(const Item &other) const {
  return cell == other.cell && (cell || value == other.value) && element == other.element &&
         integer == other.integer &&
         std::bit_cast<uint64_t>(real) == std::bit_cast<uint64_t>(other.real);
}

Value Item::read(Builder &b) const {
  if (cell && cell->isStale) {
    emitError(b.getLocation())
        << "a tensor is read after an in-place write to another that may share its memory, which "
           "is not supported; write 'x = x + y' in place of 'x += y'";
    return {};
  }
  if (!isLiteral())
    return cell ? cell->value : value;
  return isFloat(element) ? b.constant(real, element) : b.cast(asTensor(b, integer), element);
}

std::string Item::describe() const {
  switch (kind) {
  case Kind::None:
    return "None";
  case Kind::Tensor:
    return "a tensor";
  case Kind::Number:
    return "a number";
  case Kind::Text:
    return "'" + text.str() + "'";
  case Kind::DataType:
    return "a data type";
  case Kind::Tuple:
  case Kind::List:
    return (kind == Kind::Tuple ? "a tuple of " : "a list of ") + std::to_string(members.size());
  case Kind::Vector:
    return "a tuple of dynamic length";
  case Kind::Function:
  case Kind::Choice:
    return "a function";
  case Kind::Missing:
    return "a result that is not supported";
  case Kind::Invalid:
  case Kind::Effect:
  case Kind::Outcome:
    return "no value";
  }
  llvm_unreachable("every kind is handled");
}

} // namespace ingot::frontends::mindspore
