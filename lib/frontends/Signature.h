// Settles the shapes of a model's inputs from what its file declares and what the user asks for.

#ifndef INGOT_LIB_FRONTENDS_SIGNATURE_H
#define INGOT_LIB_FRONTENDS_SIGNATURE_H

#include "dialects/graph/GraphOps.h"
#include "lib/frontends/Frontend.h"

#include <variant>

namespace ingot::frontends {

struct DeclaredInput {
  /// A number, or the file's text for a dynamic extent. A negative number is an unnamed one.
  using Extent = std::variant<int64_t, StringRef>;

  StringRef name;
  Type element;
  /// Nothing where even the rank is unknown.
  std::optional<SmallVector<Extent>> shape;
};

struct Signature {
  /// One for each declared input. Null after a reported error.
  SmallVector<graph::TensorType> types;
  /// One for each declared input: its value if it is frozen, and otherwise null.
  SmallVector<ElementsAttr> constants;
  /// The value for `graph.bounds`, or null if no symbol has any.
  DictionaryAttr bounds;
  bool failed = false;
};

/// An extent without a plain name becomes a fresh symbol, such as `image_2` for axis 2 of `image`.
/// Fixing one extent fixes its symbol in every input.
/// `declared` holds the bounds that the file itself gives to symbols of the inputs.
Signature resolveSignature(Location location, ArrayRef<DeclaredInput> inputs,
                           const InputOptions &options,
                           ArrayRef<InputOptions::Range> declared = {});

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_SIGNATURE_H
