// A context for a module with several replicas: splits each run's batch, runs one `Context` for
// each share at the same time, and gathers their results.
//
// Shares are consecutive, and the earlier ones take the remainder: 7 samples on 3 replicas are
// 0..2, 3..4 and 5..6. Replicas at the end stay idle rather than get fewer samples than the model
// takes, so an empty batch runs on the first alone.

#ifndef INGOT_RUNTIME_REPLICAS_H
#define INGOT_RUNTIME_REPLICAS_H

#include "runtime/Context.h"
#include "runtime/Gathering.h"

namespace ingot::runtime {

/// The methods are those of `Context`.
class Replicas {
public:
  Replicas(const std::shared_ptr<const Module> &loaded, int threads, int cores, uint64_t flags);

  int threads() const;
  Bindings &bindings() { return bound; }
  void setStream(void *stream) { devices.setStream(stream); }
  void run();
  /// A model with state has no replicas.
  void reset() {}
  const ingot_tensor *result(size_t index) const { return bound.result(index); }
  const ingot_tensor *resultOf(size_t replica, size_t index) const;
  const Timeline *timelineOf(size_t replica) const {
    return replica < activeCount ? replicas[replica].context->timelineOf(0) : nullptr;
  }

private:
  struct Replica {
    std::unique_ptr<Context> context;
    int64_t firstSample = 0, samples = 0;
    std::exception_ptr failure;
  };

  void shareOut();
  void scatter(size_t replica, size_t index);
  void runAll();
  [[noreturn]] void reportFailure(size_t replica);
  void checkGuards() const;
  void gatherResult(size_t index);

  std::shared_ptr<const Module> module;
  const artifact::Batching &batching;
  /// Those of all replicas, for copies from and to the caller's device memory.
  Devices devices;
  Bindings bound;
  std::vector<Replica> replicas;
  /// A thread for each replica, which is the first of that replica's own.
  ThreadPool pool;
  /// The input that gives the batch its size, and the bounds of one share.
  size_t leadingInput = 0;
  int64_t leastShare, mostShare = INT64_MAX;

  // The run in progress.
  size_t activeCount = 0;
  bool succeeded = false;
  std::vector<int64_t> shape;
  std::vector<Piece> pieces;
  /// A result on its way to the caller's device memory.
  Buffer outgoing;
};

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_REPLICAS_H
