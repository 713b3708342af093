// Finds the values of a document, and replaces one.

#include "test/fuzz/Mutator.h"
#include "test/fuzz/Input.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <protozero/pbf_reader.hpp>

namespace ingot::fuzz {
namespace {

constexpr int kDeepest = 40;

/// A field with its tag, a member with its key, or an item of a list.
struct Value {
  enum Form : uint8_t { Integer, Real, Bytes, Nested };

  uint64_t kind;
  int parent;
  /// Where it starts, where its tag or key ends, where its contents start, and where it ends.
  size_t start, label, contents, end;
  Form form;
};
using Values = std::vector<Value>;

/// Only the last two steps count, so that a subgraph's nodes are of a kind with the graph's.
uint64_t kindOf(const Values &values, int parent, uint64_t step) {
  return (parent < 0 ? 0 : values[parent].kind << 32) | uint32_t(step);
}

bool isText(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](char c) { return c >= ' '; });
}

bool findFields(std::string_view all, size_t start, size_t end, int parent, int depth,
                Values &values) {
  using Wire = protozero::pbf_wire_type;
  size_t before = values.size();
  protozero::pbf_reader in(all.data() + start, end - start);
  auto position = [&] { return end - in.length(); };
  try {
    for (; in.next(); start = position()) {
      Value value{kindOf(values, parent, in.tag_and_type()), parent, start, position(), position()};
      value.form = in.wire_type() == Wire::varint ? Value::Integer : Value::Real;
      if (in.wire_type() == Wire::length_delimited) {
        value.contents = in.get_view().data() - all.data();
        value.form = Value::Bytes;
      } else {
        in.skip();
      }
      value.end = position();
      int index = values.size();
      values.push_back(value);
      if (value.form == Value::Bytes && depth < kDeepest &&
          !isText(all.substr(value.contents, value.end - value.contents)) &&
          findFields(all, value.contents, value.end, index, depth + 1, values))
        values[index].form = Value::Nested;
    }
    return true;
  } catch (const protozero::exception &) {
    values.resize(before);
    return false;
  }
}

/// It checks nothing: what is no JSON gives values that make no sense, and does no harm.
void findMembers(std::string_view text, Values &values) {
  auto skipToken = [&](size_t at) {
    if (text[at] != '"')
      return std::min(text.find_first_of(",:]} \n", at + 1), text.size());
    for (++at; at < text.size() && text[at] != '"';)
      at += 1 + (text[at] == '\\');
    return std::min(at + 1, text.size());
  };
  int parent = -1;
  for (size_t at = 1; (at = text.find_first_not_of(", \n", at)) != text.npos;) {
    if (text[at] == ']' || text[at] == '}') {
      if (parent < 0)
        return;
      values[parent].end = ++at;
      parent = values[parent].parent;
      continue;
    }
    size_t start = at, key = 0;
    if (size_t end = skipToken(at); text[at] == '"' && text.substr(end).starts_with(':')) {
      key = std::hash<std::string_view>()(text.substr(at, end - at));
      if (at = text.find_first_not_of(' ', end + 1); at == text.npos)
        return;
    }
    Value value{kindOf(values, parent, key), parent, start, at, at, text.size(), Value::Nested};
    if (text[at] == '[' || text[at] == '{') {
      parent = values.size();
      ++at;
    } else {
      value.end = skipToken(at);
      bool isInteger = text.substr(at, value.end - at).find('.') == text.npos;
      value.form = text[at] == '"' ? Value::Bytes : isInteger ? Value::Integer : Value::Real;
      at = value.end;
    }
    values.push_back(value);
  }
}

std::string varint(uint64_t number) {
  std::string bytes;
  protozero::write_varint(std::back_inserter(bytes), number);
  return bytes;
}

/// Puts `replacement` in the place of a field, and corrects the lengths of those around it.
void replaceField(std::string &message, const Values &values, const Value &field,
                  const std::string &replacement) {
  size_t size = message.size();
  message.replace(field.start, field.end - field.start, replacement);
  for (int index = field.parent; index >= 0; index = values[index].parent) {
    const Value &outer = values[index];
    message.replace(outer.label, outer.contents - outer.label,
                    varint(outer.end - outer.contents + message.size() - size));
  }
}

void replaceMember(std::string &text, const Value &member, const std::string &replacement) {
  size_t start = member.start, end = member.end;
  if (replacement.empty()) {
    size_t before = text.find_last_not_of(" \n", start - 1);
    if (text[end] == ',')
      ++end;
    else if (text[before] == ',')
      start = before;
  }
  text.replace(start, end - start, replacement);
}

} // namespace

int64_t Mutator::pickInteger(int64_t old) {
  // A tensor just within the limit of 2^48 bytes makes the ops that widen or repeat it fail.
  std::array<uint64_t, 6> powers = {below(64), below(64), 31, 63, 38 + below(11), 38 + below(11)};
  uint64_t edge = (uint64_t(1) << powers[below(powers.size())]) + below(3) - 1;
  std::array<uint64_t, 8> choices = {
      old + uint64_t(1), old - uint64_t(1), below(3), below(18), -below(6), edge, edge, -edge};
  return choices[below(choices.size())];
}

double Mutator::pickReal() {
  constexpr std::array<double, 7> kReals = {NAN, INFINITY, 1e-30, 1e-7, 0.5, 1e30, 1e300};
  double magnitude = below(2) ? kReals[below(kReals.size())] : double(pickInteger(1));
  return below(4) ? magnitude : -magnitude;
}

/// Tensors hold sizes and scales as raw bytes.
void Mutator::overwriteNumber(std::string &bytes) {
  auto put = [&](auto number) {
    if (size_t count = bytes.size() / sizeof number)
      std::memcpy(&bytes[below(count) * sizeof number], &number, sizeof number);
  };
  size_t choice = below(8);
  if (choice < 4 && bytes.size() >= 8)
    choice == 0 ? put(pickReal()) : put(pickInteger(1));
  else
    choice % 2 ? put(float(pickReal())) : put(int32_t(pickInteger(1)));
}

bool Mutator::mutateValue(std::string &document) {
  constexpr size_t kMostKept = 512, kLongestKept = 2048;
  Values values;
  bool isJson = document.starts_with('{');
  if (isJson)
    findMembers(document, values);
  else
    findFields(document, 0, document.size(), -1, 0, values);
  if (values.empty())
    return false;
  auto whole = [&](const Value &v) { return document.substr(v.start, v.end - v.start); };
  for (int sample = 0; sample < 8; ++sample)
    if (const Value &v = values[below(values.size())]; v.end - v.start <= kLongestKept) {
      std::vector<std::string> &kept = seen[v.kind];
      (kept.size() < kMostKept ? kept.emplace_back() : kept[below(kMostKept)]) = whole(v);
    }

  // Numbers are few among names, and are where most goes wrong.
  const Value *chosen = &values[below(values.size())];
  for (size_t tries = below(4); tries > 0 && chosen->form > Value::Real; --tries)
    chosen = &values[below(values.size())];
  const Value &value = *chosen;
  auto anotherOfItsKind = [&] {
    size_t index = below(values.size());
    while (values[index].kind != value.kind)
      index = (index + 1) % values.size();
    const std::vector<std::string> &kept = seen[value.kind];
    return kept.empty() || below(2) ? whole(values[index]) : kept[below(kept.size())];
  };
  auto withOtherContents = [&] {
    std::string label = document.substr(value.start, value.label - value.start);
    std::string contents = document.substr(value.contents, value.end - value.contents);
    if (value.form == Value::Integer && isJson && (contents == "true" || contents == "false"))
      return label + (contents == "true" ? "false" : "true");
    if (value.form == Value::Integer && isJson)
      return label + std::to_string(pickInteger(std::strtoll(contents.c_str(), nullptr, 10)));
    if (value.form == Value::Integer)
      return label + varint(pickInteger(contents[0]));
    if (value.form == Value::Real && isJson)
      return label + std::to_string(pickReal());
    isText(contents) || below(4) == 0 ? mutateBytes(contents) : overwriteNumber(contents);
    if (value.form == Value::Real)
      contents.resize(value.end - value.contents);
    return label + (isJson || value.form == Value::Real ? "" : varint(contents.size())) + contents;
  };

  std::string replacement;
  size_t choice = below(16), ownShare = value.form <= Value::Real ? 12 : 2;
  if (value.form == Value::Bytes && !isText(whole(value).substr(value.contents - value.start)))
    ownShare = 12;
  if (choice < ownShare)
    replacement = withOtherContents();
  else if (choice < 13)
    replacement = anotherOfItsKind();
  else if (choice < 15)
    replacement = whole(value) + (isJson ? "," : "") + anotherOfItsKind();
  isJson ? replaceMember(document, value, replacement)
         : replaceField(document, values, value, replacement);
  return true;
}

std::string Mutator::mutate(std::string_view input, unsigned seed) {
  random.seed(seed);
  Parts parts = split(input);
  Part &part = parts[below(5) ? 0 : below(parts.size())];
  if (below(100) == 0)
    mutateBytes(part.name);
  else if (below(10) == 0 || !mutateValue(part.contents))
    below(8) ? mutateBytes(part.contents) : overwriteNumber(part.contents);
  return join(parts);
}

} // namespace ingot::fuzz
