// Writes to cells, and undoes them at the end of a region.

#include "lib/frontends/mindspore/Memory.h"

namespace ingot::frontends::mindspore {

void Memory::join(Cell *a, Cell *b) {
  if (!a || !b || a == b || (a->aliases && a->aliases == b->aliases))
    return;
  for (Cell *cell : {a, b})
    if (!cell->aliases)
      cell->aliases = std::make_shared<SmallVector<Cell *>>(1, cell);
  std::shared_ptr<SmallVector<Cell *>> larger = a->aliases, smaller = b->aliases;
  if (larger->size() < smaller->size())
    std::swap(larger, smaller);
  for (Cell *cell : *smaller) {
    larger->push_back(cell);
    cell->aliases = larger;
  }
}

StringRef Memory::write(Cell *cell, Value value) {
  ArrayRef<Cell *> aliases = cell->aliases ? *cell->aliases : ArrayRef<Cell *>();
  for (Cell *alias : aliases)
    if (alias != cell && !alias->owner.empty())
      return alias->owner;
  for (Cell *alias : aliases)
    alias->isStale |= alias != cell;
  cell->isWritten = true;
  assign(cell, value);
  return {};
}

void Memory::assign(Cell *cell, Value value) {
  journal.emplace_back(cell, std::exchange(cell->value, value));
}

Memory::Region::~Region() {
  while (memory.journal.size() > changes) {
    auto [cell, before] = memory.journal.pop_back_val();
    cell->value = before;
  }
}

SmallVector<Cell *> Memory::Region::changed() const {
  SmallVector<Cell *> outer;
  for (auto [cell, before] : llvm::drop_begin(memory.journal, changes))
    if (cell->number < cells)
      outer.push_back(cell);
  return outer;
}

} // namespace ingot::frontends::mindspore
