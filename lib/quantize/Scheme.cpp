// The tables of presets and of fields.

#include "lib/quantize/Scheme.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <functional>

namespace ingot::quantize {
using llvm::StringLiteral;
using llvm::StringRef;

/// Each starts from `w8`, which is what the fields default to.
static constexpr std::pair<StringLiteral, StringLiteral> kPresets[] = {
    {"int8", "activation-bits=8,weight-bits=fast,smooth=yes,float-vectors=yes"},
    {"int8-exact", "activation-bits=8,smooth=yes,float-vectors=yes"},
    {"w8a16", "activation-bits=16,activation-signed=yes,observer=minmax"},
    {"dynamic", "activation-bits=8,weight-bits=fast,dynamic=yes,smooth=yes"},
    {"w8", ""},
    {"w4", "weight-bits=4,weight-symmetric=no,weight-narrow=no,group=32"},
    {"tensorrt",
     "activation-bits=8,activation-signed=yes,activation-symmetric=yes,activation-narrow=yes"},
    {"openvino", "activation-bits=8,weight-bits=7,weight-narrow=no"},
    {"snpe", "activation-bits=8,weight-symmetric=no,weight-narrow=no,per-channel=no,coverage=all,"
             "equalize=yes"},
    {"vitis", "activation-bits=8,activation-signed=yes,activation-symmetric=yes,weight-narrow=no,"
              "per-channel=no,power-of-two=yes,coverage=all,equalize=yes"},
    {"ethos-u", "activation-bits=8,activation-signed=yes,coverage=all,fixed-point=yes"},
};

namespace {
struct Field {
  StringLiteral name;
  /// What it takes, for a message.
  std::string expected;
  std::function<bool(StringRef)> set;
};
} // namespace

template <typename Enum>
static Field choice(StringLiteral name, Enum &field, std::vector<StringRef> words) {
  return {name, "one of " + llvm::join(words, ", "), [&field, words](StringRef value) {
            auto found = llvm::find(words, value);
            if (found != words.end())
              field = Enum(found - words.begin());
            return found != words.end();
          }};
}

static Field flag(StringLiteral name, bool &field) { return choice(name, field, {"no", "yes"}); }

/// `word` stands for `meaning`.
static Field integer(StringLiteral name, int64_t &field, int64_t least, int64_t most,
                     StringRef word, int64_t meaning) {
  return {
      name, llvm::formatv("{0} to {1}, or {2}", least, most, word), [=, &field](StringRef value) {
        field = meaning;
        return value == word || (!value.getAsInteger(10, field) && least <= field && field <= most);
      }};
}

static Field real(StringLiteral name, double &field, int least, int most) {
  return {name, llvm::formatv("a number from {0} to {1}", least, most),
          [=, &field](StringRef value) {
            return !value.getAsDouble(field) && least <= field && field <= most;
          }};
}

static std::vector<Field> fieldsOf(Scheme &s, const Scheme::Defaults &defaults) {
  return {integer("weight-bits", s.weights.bits, 2, 8, "fast", defaults.weightBits),
          flag("weight-symmetric", s.weights.symmetric),
          flag("weight-narrow", s.weights.narrow),
          flag("per-channel", s.perChannel),
          integer("group", s.group, 8, 1 << 16, "none", 0),
          integer("activation-bits", s.activations.bits, 2, 16, "float", 0),
          flag("activation-signed", s.activations.isSigned),
          flag("activation-symmetric", s.activations.symmetric),
          flag("activation-narrow", s.activations.narrow),
          flag("dynamic", s.dynamic),
          flag("power-of-two", s.weights.powerOfTwo),
          choice("coverage", s.coverage, {"products", "all"}),
          flag("float-vectors", s.floatVectors),
          flag("fixed-point", s.fixedPoint),
          choice("observer", s.observer, {"minmax", "average", "percentile", "mse", "kl"}),
          real("percentile", s.percentile, 50, 100),
          real("drift", s.drift, 1, 4),
          choice("rounding", s.rounding, {"auto", "nearest", "gptq"}),
          flag("bias-correction", s.correctsBias),
          flag("equalize", s.equalizes),
          flag("smooth", s.smooths)};
}

static llvm::Error setFields(llvm::ArrayRef<Field> fields, StringRef settings) {
  llvm::SmallVector<StringRef> list;
  settings.split(list, ',', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  for (StringRef setting : list) {
    auto [name, value] = setting.split('=');
    const Field *field = llvm::find_if(fields, [&](const Field &f) { return f.name == name; });
    if (field == fields.end())
      return llvm::createStringError(
          "a scheme has no field '" + name + "'; it has " +
          llvm::join(llvm::map_range(fields, [](const Field &f) { return f.name; }), ", "));
    if (!field->set(value))
      return llvm::createStringError(name + " is '" + value + "', but must be " + field->expected);
  }
  return llvm::Error::success();
}

/// What is wrong with a combination of fields, or nothing.
static StringRef findConflict(const Scheme &s) {
  if (s.dynamic && (s.activations.bits == 0 || s.activations.powerOfTwo))
    return "dynamic=yes needs activation-bits, and power-of-two=no";
  if (s.coverage == Coverage::All && !s.isStatic())
    return "coverage=all needs activation-bits, and dynamic=no";
  if (s.group != 0 && !s.perChannel)
    return "a group needs per-channel=yes";
  if (s.fixedPoint && (s.coverage != Coverage::All || s.activations.bits > 8 || s.group != 0))
    return "fixed-point=yes needs coverage=all, activations of at most 8 bits, and group=none";
  if ((s.smooths || s.floatVectors) && s.coverage == Coverage::All)
    return "smooth=yes and float-vectors=yes compute in float, so they need coverage=products";
  return {};
}

llvm::Expected<Scheme> Scheme::parse(StringRef text, const Defaults &defaults) {
  auto [name, settings] = text.split(',');
  if (name == "int8" && !defaults.int8.empty())
    name = defaults.int8;
  const auto *preset = llvm::find_if(kPresets, [&](const auto &row) { return row.first == name; });
  if (preset == std::end(kPresets))
    return llvm::createStringError("there is no scheme '" + name + "'; there are " +
                                   llvm::join(llvm::make_first_range(kPresets), ", "));

  Scheme scheme{.name = (name + (settings.empty() ? "" : ",") + settings).str(),
                .weights = {.bits = 8, .symmetric = true, .narrow = true}};
  std::vector<Field> fields = fieldsOf(scheme, defaults);
  llvm::cantFail(setFields(fields, preset->second));
  if (llvm::Error error = setFields(fields, settings))
    return std::move(error);
  // What computes in float is dropped from the preset, and is a conflict only if it was asked for.
  if (scheme.coverage == Coverage::All) {
    scheme.smooths = scheme.floatVectors = false;
    llvm::cantFail(setFields(fields, settings));
  }
  scheme.weights.isSigned = scheme.weights.symmetric;
  scheme.activations.powerOfTwo = scheme.weights.powerOfTwo;
  if (StringRef conflict = findConflict(scheme); !conflict.empty())
    return llvm::createStringError(conflict);
  return scheme;
}

} // namespace ingot::quantize
