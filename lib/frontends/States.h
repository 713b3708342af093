// The weights that a model writes to, as state of the context.

#ifndef INGOT_LIB_FRONTENDS_STATES_H
#define INGOT_LIB_FRONTENDS_STATES_H

#include "dialects/graph/Builder.h"

namespace ingot::frontends {

/// Emits ops at the builder's insertion point, which must lie in the body of @main.
class States {
public:
  States(OpBuilder &builder, Location location) : builder(builder), location(location) {}

  /// What the last call wrote, or `initial` in the first call and after a reset.
  Value read(StringRef name, Value initial);
  void write(StringRef name, Value value);
  /// Follows the last write.
  void finish();

private:
  OpBuilder &builder;
  Location location;
  Value hasStarted;
};

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_STATES_H
