// The hash that identifies a model.

#ifndef INGOT_LIB_FRONTENDS_FINGERPRINT_H
#define INGOT_LIB_FRONTENDS_FINGERPRINT_H

#include "lib/frontends/MappedFile.h"

#include <string>

namespace ingot::frontends {

/// XXH3-128 of a sequence of values. Each is delimited, so different sequences hash different
/// bytes.
class Fingerprint {
public:
  void add(int64_t number);
  void add(StringRef text);
  template <typename Range>
  void addAll(const Range &values) {
    add(std::size(values));
    for (const auto &value : values)
      add(value);
  }
  /// Adds bytes of any size. If they lie in a mapped file, they are released as they are hashed.
  void addBulk(StringRef bytes);

  /// 32 hexadecimal digits.
  std::string str() const;

private:
  std::string record;
};

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_FINGERPRINT_H
