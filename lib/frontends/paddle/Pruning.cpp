// Removes what no output depends on.
//
// Paddle carries every Python variable that a loop or a branch assigns, and starts those that had
// no value from a placeholder of another type. Most are never read again, and could not be
// imported. A name counts as needed if any of its values is.

#include "lib/frontends/paddle/Program.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

namespace ingot::frontends::paddle {
using llvm::StringRef;

namespace {
class Pruner {
public:
  explicit Pruner(const Program &program);

  void prune(Body &body);

private:
  /// `around` stands for the operator that holds `body`, if one does.
  void addNeeds(const Body &body, llvm::ArrayRef<std::string> around);
  void addFlows(const Op &op);
  bool isNeeded(const Slot &slot) const {
    return llvm::any_of(slot.values, [&](StringRef name) { return needed.contains(name); });
  }

  /// The names that each name is computed from.
  llvm::StringMap<std::vector<std::string>> needs;
  llvm::StringSet<> needed;
  int64_t steps = 0;
};
} // namespace

/// How many values an `if` or a `while` yields before those of its results: nothing, or its
/// condition. Other operators have no such number, and neither have malformed ones.
static std::optional<size_t> countLeading(const Op &op) {
  size_t leading = op.type == "while", count = op.outputs.size();
  bool isValid =
      !op.bodies.empty() && (leading || op.type == "if") &&
      op.inputs.size() == 1 + leading * count && llvm::all_of(op.bodies, [&](const Body &body) {
        return body.yielded.size() == leading + count && body.arguments.size() == leading * count;
      });
  return isValid ? std::optional(leading) : std::nullopt;
}

/// A result of an `if` or a `while` needs only what flows into it.
void Pruner::addFlows(const Op &op) {
  size_t leading = *countLeading(op);
  for (auto [index, result] : llvm::enumerate(op.outputs)) {
    std::vector<std::string> sources;
    sources.reserve(op.bodies.size());
    for (const Body &body : op.bodies)
      sources.push_back(body.yielded[leading + index]);
    if (leading) {
      llvm::append_range(sources, op.inputs[1 + index].values);
      llvm::append_range(sources, result.values);
      needs[op.bodies[0].arguments[index]] = sources;
    }
    for (StringRef name : result.values)
      llvm::append_range(needs[name], sources);
  }
}

void Pruner::addNeeds(const Body &body, llvm::ArrayRef<std::string> around) {
  for (const Op &op : body.ops) {
    // This stands for running the operator, and is no name of the program.
    std::string step = std::string(1, '\0') + std::to_string(steps++);
    std::vector<std::string> sources = around;
    std::optional<size_t> leading = countLeading(op);
    for (const Slot &slot : llvm::ArrayRef(op.inputs).take_front(leading ? 1 : op.inputs.size()))
      llvm::append_range(sources, slot.values);
    for (const Body &inner : op.bodies)
      llvm::append_range(
          sources,
          llvm::ArrayRef(inner.yielded).take_front(leading.value_or(inner.yielded.size())));
    needs[step] = sources;
    for (const Slot &slot : op.outputs)
      for (StringRef name : slot.values)
        needs[name].push_back(step);
    if (!op.overwritten.empty())
      needs[op.overwritten].push_back(step);
    if (leading)
      addFlows(op);
    for (const Body &inner : op.bodies)
      addNeeds(inner, step);
  }
}

Pruner::Pruner(const Program &program) {
  addNeeds(program.main, {});
  auto pending = llvm::map_to_vector(program.outputs, std::mem_fn(&Port::value));
  while (!pending.empty()) {
    std::string name = std::move(pending.back());
    pending.pop_back();
    if (needed.insert(name).second)
      llvm::append_range(pending, needs[name]);
  }
}

void Pruner::prune(Body &body) {
  for (Op &op : body.ops) {
    std::optional<size_t> leading = countLeading(op);
    for (auto index = leading ? std::ssize(op.outputs) - 1 : -1; index >= 0; --index) {
      if (isNeeded(op.outputs[index]))
        continue;
      op.outputs.erase(op.outputs.begin() + index);
      if (*leading)
        op.inputs.erase(op.inputs.begin() + 1 + index);
      for (Body &inner : op.bodies) {
        inner.yielded.erase(inner.yielded.begin() + int64_t(*leading) + index);
        if (*leading)
          inner.arguments.erase(inner.arguments.begin() + index);
      }
    }
    for (Body &inner : op.bodies)
      prune(inner);
  }
  // An unknown operator without results, such as an assertion, stays to be reported.
  llvm::erase_if(body.ops, [&](const Op &op) {
    return (!op.outputs.empty() || countLeading(op)) && !needed.contains(op.overwritten) &&
           llvm::none_of(op.outputs, [&](const Slot &slot) { return isNeeded(slot); }) &&
           llvm::all_of(op.bodies, [](const Body &inner) { return inner.ops.empty(); });
  });
}

void prune(Program &program) { Pruner(program).prune(program.main); }

} // namespace ingot::frontends::paddle
