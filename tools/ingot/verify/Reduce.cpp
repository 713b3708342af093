// Two bisections: one for where the part ends, and one for where it starts.

#include "tools/ingot/verify/Reduce.h"

namespace ingot::cli::verify {

/// Most faults lie within this many ops, so these are fetched at once, and tried one by one.
constexpr size_t kNearSteps = 32;

bool Reducer::tryExcerpt(ArrayRef<Value> values, const Cuts &with) {
  absl::StatusOr<Case> excerpt = excerpts.make(values, with);
  std::optional<Mismatch> found = excerpt.ok() ? lab.test(*excerpt) : std::nullopt;
  if (!found)
    return false;
  reduced = *std::move(excerpt);
  mismatch = *std::move(found);
  results = llvm::to_vector(values);
  cuts = with;
  return true;
}

bool Reducer::tryPrefix(ArrayRef<Value> values) {
  if (values.empty() || !tryExcerpt(values, {}))
    return false;
  // A run that fails does not say which value it failed for.
  if (!mismatch.output && values.size() > 1 &&
      (tryPrefix(values.take_front(values.size() / 2)) ||
       tryPrefix(values.drop_front(values.size() / 2))))
    return true;
  suspect = results[mismatch.output.value_or(results.size() - 1)];
  return true;
}

bool Reducer::findFirst() {
  if (!tryPrefix(llvm::to_vector(excerpts.results())))
    return false;
  DenseSet<Operation *> cleared;
  while (true) {
    SmallVector<Operation *> open = excerpts.stepsTo(suspect);
    llvm::erase_if(open, [&](Operation *op) { return cleared.contains(op) || op == first(); });
    if (open.empty())
      break;
    // What the earlier half hands to the rest is all that can carry a fault of its own.
    ArrayRef<Operation *> half = ArrayRef(open).take_front((open.size() + 1) / 2);
    DenseSet<Value> read(llvm::from_range, excerpts.variablesOf(first()));
    for (Operation *op : ArrayRef(open).drop_front(half.size()))
      read.insert_range(excerpts.variablesOf(op));
    SmallVector<Value> handed;
    for (Operation *op : half)
      llvm::copy_if(op->getResults(), std::back_inserter(handed),
                    [&](Value value) { return read.contains(value); });
    if (!tryPrefix(handed))
      cleared.insert_range(half);
  }
  // The other results stay only if the fault needs them.
  if (results.size() > 1)
    tryExcerpt(suspect, {});
  return true;
}

void Reducer::shrink() {
  SmallVector<Operation *> all = steps();
  SmallVector<Value> near;
  for (Operation *op : ArrayRef(all).take_back(kNearSteps))
    llvm::append_range(near, excerpts.variablesOf(op));
  excerpts.fetch(near).IgnoreError();

  auto tryLast = [&](size_t count) {
    Cuts earlier(llvm::from_range, ArrayRef(all).drop_back(count));
    for (Value result : results)
      earlier.erase(result.getDefiningOp());
    return tryExcerpt(llvm::to_vector(results), earlier);
  };
  size_t tooFew = 0, enough = 1;
  while (enough < all.size() && !tryLast(enough))
    tooFew = std::exchange(enough, std::min(2 * enough, all.size()));
  while (enough - tooFew > 1) {
    size_t middle = (tooFew + enough) / 2;
    (tryLast(middle) ? enough : tooFew) = middle;
  }

  // Ops of other branches lie between those that matter.
  SmallVector<Operation *> kept = steps();
  for (Operation *op : llvm::reverse(ArrayRef(kept).take_back(kNearSteps))) {
    if (op == first() || !llvm::is_contained(steps(), op))
      continue;
    Cuts more = cuts;
    more.insert(op);
    tryExcerpt(llvm::to_vector(results), more);
  }
}

bool Reducer::onlyAmplifies() {
  SmallVector<Operation *> before = excerpts.stepsTo(suspect, cuts);
  if (!mismatch.output || results.size() > 1 || before.size() < 2)
    return false;
  SmallVector<Value> operands = excerpts.variablesOf(before.pop_back_val());
  absl::StatusOr<Case> start = excerpts.make(operands, cuts);
  if (!start.ok() || !lab.findReference(*start).ok())
    return false;
  absl::StatusOr<Calls> given = lab.runOptimized(*start->module, start->calls());
  if (lab.judge(*start, given))
    return false;

  DenseMap<Value, Data> exact = excerpts.known;
  for (auto [operand, data] : llvm::zip_equal(operands, given->back()))
    excerpts.known[operand] = data;
  Cuts others = cuts;
  others.insert_range(before);
  absl::StatusOr<Case> last = excerpts.make(suspect, others);
  excerpts.known = std::move(exact);
  return last.ok() && lab.findReference(*last).ok() &&
         compare(mismatch.actual->view(), last->reference.back()[0]->view(), lab.tolerance).agrees;
}

} // namespace ingot::cli::verify
