// The forms in which a compiled model ships, and the files of each.

#ifndef INGOT_LIB_DRIVER_DEPLOYABLE_H
#define INGOT_LIB_DRIVER_DEPLOYABLE_H

#include "lib/driver/Compilation.h"
#include "lib/driver/link/RuntimeKit.h"

namespace ingot::driver {

/// The model, compiled for one CPU.
struct Variant {
  Compilation compilation;
  const Backends &backends;
  Code code;
  std::optional<Package> package;
};

/// The output, and the header and the weights that may go beside it.
std::vector<std::string> filesOf(const CompileOptions &options);

class Deployable {
public:
  /// Before the work, so that a missing runtime or a header in the way is known at once.
  static llvm::Expected<Deployable> prepare(const CompileOptions &options,
                                            const cpu::Machine &machine);
  /// The best variant is the first.
  support::Failure write(const std::deque<Variant> &variants) const;

private:
  explicit Deployable(const CompileOptions &options) : options(options) {}

  const CompileOptions &options;
  std::optional<RuntimeKit> kit;
};

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_DEPLOYABLE_H
