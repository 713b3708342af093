// MindSpore's tensors can be written in place, as by `x += y` or an Assign. So each lies in a cell,
// which names its latest value.
//
// Limits: a write is not carried over to other tensors that may share the memory, such as views.
// It makes them stale, and it is an error to read one that is.

#ifndef INGOT_LIB_FRONTENDS_MINDSPORE_MEMORY_H
#define INGOT_LIB_FRONTENDS_MINDSPORE_MEMORY_H

#include "dialects/graph/Dim.h"

#include "mlir/IR/Value.h"

#include <deque>

namespace ingot::frontends::mindspore {

struct Cell {
  Value value;
  /// Cells count up in the order of their making.
  size_t number = 0;
  /// The parameter or the input of the model that it is, if any.
  StringRef owner;
  bool isWritten = false, isStale = false;
  /// All cells that may share its memory, and itself. Null if there are no others.
  std::shared_ptr<SmallVector<Cell *>> aliases;
};

class Memory {
public:
  Cell *make(Value value) { return &cells.emplace_back(value, cells.size()); }
  /// Notes that two cells may share memory. Either may be null.
  static void join(Cell *a, Cell *b);
  /// A write by the model. If it could reach a parameter or an input through an alias, nothing
  /// changes, and this gives that one's name.
  StringRef write(Cell *cell, Value value);
  /// Gives a cell the value that it has on entering or leaving a region.
  void assign(Cell *cell, Value value);

  /// Lives while one region is built, and then gives the cells around it their values back.
  class Region {
  public:
    explicit Region(Memory &memory)
        : memory(memory), cells(memory.cells.size()), changes(memory.journal.size()) {}
    Region(const Region &) = delete;
    Region &operator=(const Region &) = delete;
    ~Region();

    /// The cells from outside that have changed.
    SmallVector<Cell *> changed() const;

  private:
    Memory &memory;
    size_t cells, changes;
  };

private:
  std::deque<Cell> cells;
  /// Each change, with the value before it.
  SmallVector<std::pair<Cell *, Value>> journal;
};

} // namespace ingot::frontends::mindspore

#endif // INGOT_LIB_FRONTENDS_MINDSPORE_MEMORY_H
