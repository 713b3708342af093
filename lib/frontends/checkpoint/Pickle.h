// Decodes a pickle into the objects that it describes, and never builds one of them.
//
// Python's unpickler imports each global that a pickle names, and calls it. Here a global stays
// its name, and a call stays a record of its callee and arguments, so `os.system("...")` is two
// strings and a list. Whoever reads the result recognises the few calls that stand for tensors.

#ifndef INGOT_LIB_FRONTENDS_CHECKPOINT_PICKLE_H
#define INGOT_LIB_FRONTENDS_CHECKPOINT_PICKLE_H

#include "dialects/graph/Dim.h"

#include "llvm/Support/Error.h"

#include <deque>

namespace ingot::frontends::checkpoint {

/// Objects refer to each other freely, also in cycles. Their text lies in the pickle's bytes.
struct Object {
  enum Kind : uint8_t {
    /// None, a float, or a very long integer. It is also what is not there.
    Other,
    /// Also a bool.
    Integer,
    String,
    Bytes,
    /// A tuple, a list or a set.
    Sequence,
    Dict,
    /// `module` and `text` name a class or a function.
    Global,
    /// An instance, or whatever else calling `callee` would give.
    Call,
    /// A reference to what lies outside the pickle, as its `arguments` say.
    Persistent,
  };

  static const Object &nothing();

  /// An item of a sequence.
  const Object &operator[](size_t index) const {
    return index < items.size() ? *items[index] : nothing();
  }
  const Object &argument(size_t index) const { return arguments ? (*arguments)[index] : nothing(); }
  /// The value at a string key.
  const Object &lookup(StringRef key) const;
  /// The name of a call's callee, if that is in the package or one of its modules.
  StringRef calleeIn(StringRef package) const;

  Kind kind = Other;
  int64_t integer = 0;
  StringRef module, text;
  /// A call has these too, as an OrderedDict has entries.
  SmallVector<const Object *, 0> items;
  SmallVector<std::pair<const Object *, const Object *>, 0> entries;
  const Object *callee = nullptr, *arguments = nullptr;
  /// What __setstate__ would be given, which mostly is a dict of attributes.
  const Object *state = nullptr;
};

class Pickle {
public:
  /// Takes one pickle off the front of `rest`. Time and memory are bounded, and nothing recurses.
  llvm::Expected<const Object &> read(StringRef &rest);

  /// Of all the pickles that were read.
  const std::deque<Object> &objects() const { return arena; }

private:
  std::deque<Object> arena;
};

} // namespace ingot::frontends::checkpoint

#endif // INGOT_LIB_FRONTENDS_CHECKPOINT_PICKLE_H
