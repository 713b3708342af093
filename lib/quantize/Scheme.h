// What `--quantize` chooses. A preset is only a list of fields, in the syntax that users write:
//
//   snpe,observer=percentile,percentile=99.9,per-channel=yes

#ifndef INGOT_LIB_QUANTIZE_SCHEME_H
#define INGOT_LIB_QUANTIZE_SCHEME_H

#include "lib/quantize/Grid.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace ingot::quantize {

enum class Coverage : uint8_t {
  /// The operands of products, and the feature maps that have to be stored between them.
  Products,
  /// Every tensor between layers, for devices that have no floats.
  All
};
inline llvm::StringRef nameOf(Coverage coverage) {
  return coverage == Coverage::All ? "all" : "products";
}

enum class Observer : uint8_t { MinMax, Average, Percentile, Mse, Kl };
/// `Auto` compensates errors below 7 bits, if there are samples.
enum class Rounding : uint8_t { Auto, Nearest, Gptq };

struct Scheme {
  /// What a target means by the choices that are left to it.
  struct Defaults {
    /// The preset that `int8` stands for, if it is another.
    llvm::StringRef int8;
    /// The widest weights that run at full speed.
    int64_t weightBits = 8;
  };

  /// `text` is a preset, and any number of `,FIELD=VALUE`.
  static llvm::Expected<Scheme> parse(llvm::StringRef text, const Defaults &defaults);

  /// Whether activations have scales that are fixed at compile time.
  bool isStatic() const { return activations.bits != 0 && !dynamic; }

  /// As the user wrote it, but with the preset that the target chose.
  std::string name;

  Format weights, activations;
  bool perChannel = true;
  /// If not zero, this many neighbouring input channels share a scale.
  int64_t group = 0;
  bool dynamic = false;
  Coverage coverage = Coverage::Products;
  /// Whether a small layer on one vector for each sample, as after a global pool, reads it in
  /// float.
  bool floatVectors = false;
  /// Whether requantization is TOSA's multiplier and shift.
  bool fixedPoint = false;

  Observer observer = Observer::Mse;
  double percentile = 99.999;
  /// For `Mse`: how much larger than the samples some inputs are taken to be.
  double drift = 1.3;

  Rounding rounding = Rounding::Auto;
  bool correctsBias = true, equalizes = false, smooths = false;
};

} // namespace ingot::quantize

#endif // INGOT_LIB_QUANTIZE_SCHEME_H
