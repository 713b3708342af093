// The inputs that a model is calibrated and judged on. They are read again for each pass over them.

#ifndef INGOT_LIB_DRIVER_QUANTIZE_SAMPLES_H
#define INGOT_LIB_DRIVER_QUANTIZE_SAMPLES_H

#include "lib/support/Failure.h"
#include "runtime/Manifest.h"

#include <functional>
#include <span>

namespace ingot::driver {

/// What one call of the model takes.
struct Sample {
  struct Input {
    artifact::ElementType type;
    std::span<const int64_t> shape;
    std::span<const std::byte> bytes;
  };

  /// For messages, such as "'cats/17.npz'".
  std::string name;
  /// In the model's order.
  std::vector<Input> inputs;
  /// Whether the call starts from the state that the one before it left.
  bool continues = false;
};

class Samples {
public:
  struct Findings {
    std::vector<std::string> errors, warnings;
  };

  virtual ~Samples() = default;

  /// The file or the folder that they come from.
  virtual std::string source() const = 0;
  /// Checks every sample against the model's inputs. Without errors, there is at least one.
  virtual Findings open(const artifact::Signature &signature) = 0;
  virtual size_t size() const = 0;
  /// Always in the same order, until `visit` gives false.
  virtual support::Failure forEach(const std::function<bool(const Sample &)> &visit) const = 0;
};

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_QUANTIZE_SAMPLES_H
