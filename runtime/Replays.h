// Decides which runs are worth recording, and finds their recordings again.
//
// A run that only queued work on one accelerator depended on nothing but the symbols' values and
// the addresses of its memory. With the same of both, its recording can stand in for the host code.

#ifndef INGOT_RUNTIME_REPLAYS_H
#define INGOT_RUNTIME_REPLAYS_H

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace ingot::runtime {

/// Allocates only when it is made.
class Replays {
public:
  using Words = std::span<const int64_t>;

  struct Key {
    std::vector<int64_t> symbols;
    /// Those of the outputs, one after the other. They follow from the symbols.
    std::vector<int64_t> shapes;
    /// Whatever says where the run's memory lies.
    std::vector<int64_t> addresses;
  };

  Replays(size_t symbolCount, size_t extentCount, size_t addressCount);

  /// Starts a run, and tells whether to replay it. If so, `key` has its symbols and shapes.
  bool begin(Words symbols);
  /// The run was not replayed, but could have been recorded; `key` has its shapes.
  void noteRecordable() { ++streak; }
  /// The slot of the recording for `key`, if there is one.
  std::optional<size_t> find();
  /// Empties the slot that has gone unused for longest.
  size_t evict();
  /// `slot` now holds the recording for `key`.
  void fill(size_t slot);
  void clear();

  /// Describes the current run.
  Key key;

private:
  /// A recording costs as much as several runs, so it is made only after this many alike in a row.
  static constexpr int kRunsBeforeRecording = 2;
  static constexpr size_t kSlots = 8;

  struct Slot {
    Key key;
    uint64_t lastUse = 0; ///< Zero if the slot is empty.
  };

  std::array<Slot, kSlots> slots;
  uint64_t clock = 0;
  int streak = 0;
};

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_REPLAYS_H
