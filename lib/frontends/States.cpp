// A state starts as zeros, and returns to them in a reset. So does one more, a flag, which
// therefore tells when the stored values apply.

#include "lib/frontends/States.h"

namespace ingot::frontends {
using namespace graph;

/// No weight has this name.
constexpr StringLiteral kStartedState = ".started";

Value States::read(StringRef name, Value initial) {
  auto readState = [&](StringRef state, graph::TensorType type) -> Value {
    return ReadStateOp::create(builder, location, type, state, Shape());
  };
  if (!hasStarted)
    hasStarted = readState(kStartedState, graph::TensorType::get({}, builder.getI1Type()));
  return graph::Builder(builder, location)
      .create<SelectOp>(hasStarted, readState(name, typeOf(initial)), initial);
}

void States::write(StringRef name, Value value) {
  WriteStateOp::create(builder, location, name, value);
}

void States::finish() {
  if (hasStarted)
    write(kStartedState, graph::Builder(builder, location).constant(1, builder.getI1Type()));
}

} // namespace ingot::frontends
