// Reads and writes ranges. People edit the file, so every mistake in it is named.

#include "lib/quantize/Ranges.h"
#include "lib/support/Contents.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

#include <charconv>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>

namespace ingot::quantize {
using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;
constexpr const char *kFormat = "ingot_ranges";

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

/// The shortest text that reads back as `number`.
static std::string toText(float number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), number).ptr};
}

static std::string toText(const std::vector<float> &numbers) {
  return "[" + llvm::join(llvm::map_range(numbers, [](float x) { return toText(x); }), ", ") + "]";
}

std::string Ranges::str() const {
  // What people edit comes first, with a line for each tensor, and the long lists after it.
  std::vector<std::string> ranges, smoothing, means, offsets;
  for (const auto &[name, tensor] : tensors) {
    std::string key = "\n    " + Json(name).dump() + ": ";
    ranges.push_back(key + toText({tensor.range.min, tensor.range.max}));
    if (!tensor.smoothing.empty())
      smoothing.push_back(key + toText(tensor.smoothing));
    if (!tensor.means.empty())
      means.push_back(key + toText(tensor.means));
    if (!tensor.offsets.empty())
      offsets.push_back(key + "{\"step\": " + toText(tensor.step) +
                        ", \"channels\": " + toText(tensor.offsets) + "}");
  }
  auto section = [](const std::string &name, const std::vector<std::string> &lines) {
    return ",\n  \"" + name + "\": {" + llvm::join(lines, ",") + "\n  }";
  };
  return "{\n  " + Json(kFormat).dump() + ": " + std::to_string(kVersion) +
         ",\n  \"weights_hash\": " + Json(weightsHash).dump() +
         ",\n  \"equalized\": " + Json(equalized).dump() +
         (coverage ? ",\n  \"coverage\": " + Json(nameOf(*coverage).str()).dump() : "") +
         section("ranges", ranges) + section("smoothing", smoothing) + section("means", means) +
         section("offsets", offsets) + "\n}\n";
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

static void require(bool condition, const std::string &message) {
  if (!condition)
    throw std::invalid_argument(message);
}

/// The parser alone would let the later of two equal keys win in silence.
static Json parseStrictly(llvm::StringRef text) {
  constexpr int kDeepest = 4;
  std::vector<std::set<std::string>> keys;
  return Json::parse(text, [&](int depth, Json::parse_event_t event, const Json &value) {
    require(depth <= kDeepest, "it is nested too deeply to hold ranges");
    if (event == Json::parse_event_t::object_start)
      keys.emplace_back();
    else if (event == Json::parse_event_t::object_end)
      keys.pop_back();
    else if (event == Json::parse_event_t::key)
      require(keys.back().insert(value.get<std::string>()).second,
              "'" + value.get<std::string>() + "' is there twice");
    return true;
  });
}

static std::vector<float> readNumbers(const Json &list, const std::string &what) {
  require(list.is_array(), what + " must be a list of numbers");
  std::vector<float> numbers;
  for (const Json &number : list) {
    require(number.is_number() && std::isfinite(number.get<float>()),
            what + " holds " + number.dump() + ", which is no finite f32");
    numbers.push_back(number.get<float>());
  }
  return numbers;
}

static void readSection(const std::string &section, const Json &entries, Ranges &ranges) {
  require(entries.is_object(),
          "'" + section + "' must be an object, with an entry for each tensor");
  for (const auto &[name, entry] : entries.items()) {
    std::string what = (llvm::Twine("'") + name + "' under '" + section + "'").str();
    require(section == "ranges" || ranges.find(name), what + " has no entry under 'ranges'");
    TensorRange &tensor = ranges.tensors[name];
    if (section == "ranges") {
      std::vector<float> ends = readNumbers(entry, what);
      require(ends.size() == 2 && ends[0] <= ends[1],
              what + " must be [least, greatest], but is " + entry.dump());
      tensor.range = {ends[0], ends[1]};
    } else if (section == "means") {
      tensor.means = readNumbers(entry, what);
    } else if (section == "smoothing") {
      tensor.smoothing = readNumbers(entry, what);
      require(llvm::all_of(tensor.smoothing, [](float x) { return x > 0x1p-30F && x <= 1; }),
              what + " must hold factors above 1e-9, and at most 1");
    } else {
      require(entry.contains("step") && entry.contains("channels"),
              what + " must have a 'step' and 'channels'");
      tensor.step = readNumbers(Json::array({entry["step"]}), what)[0];
      tensor.offsets = readNumbers(entry["channels"], what);
    }
  }
}

static Ranges readDocument(const Json &document) {
  require(document.is_object() && document.contains(kFormat),
          "it is no file of ranges, as --save-ranges writes");
  require(document[kFormat] == kVersion, "it has version " + document[kFormat].dump() +
                                             ", and this Ingot reads version " +
                                             std::to_string(kVersion));
  require(document.contains("ranges"), "it has no 'ranges'");
  Ranges ranges;
  readSection("ranges", document["ranges"], ranges);
  for (const auto &[key, value] : document.items()) {
    if (key == "smoothing" || key == "means" || key == "offsets") {
      readSection(key, value, ranges);
    } else if (key == "weights_hash") {
      require(value.is_string(), "'weights_hash' must be a string");
      ranges.weightsHash = value.get<std::string>();
    } else if (key == "equalized") {
      require(value.is_boolean(), "'equalized' must be true or false");
      ranges.equalized = value.get<bool>();
    } else if (key == "coverage") {
      for (Coverage coverage : {Coverage::Products, Coverage::All})
        if (value == nameOf(coverage).str())
          ranges.coverage = coverage;
      require(ranges.coverage.has_value(), R"('coverage' must be "products" or "all")");
    } else {
      require(key == kFormat || key == "ranges", "it has an unknown key, '" + key + "'");
    }
  }
  return ranges;
}

llvm::Expected<Ranges> Ranges::read(const std::string &path) {
  auto refuse = [&](llvm::StringRef reason) {
    return llvm::createStringError("cannot read '" + path + "': " + reason);
  };
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return refuse(file.getError().message());
  llvm::StringRef text = (*file)->getBuffer();
  if (std::optional<std::string_view> description = support::describeUnreadableText(text))
    return refuse("it is " + std::string(*description));
  try {
    return readDocument(parseStrictly(text));
  } catch (const Json::exception &error) {
    // The message starts with the library's own code, in brackets.
    llvm::StringRef reason = llvm::StringRef(error.what()).split("] ").second;
    const auto *parsing = dynamic_cast<const Json::parse_error *>(&error);
    return refuse((parsing && parsing->byte > text.size() ? "it is truncated: " : "") +
                  reason.str());
  } catch (const std::invalid_argument &error) {
    return refuse(error.what());
  }
}

} // namespace ingot::quantize
