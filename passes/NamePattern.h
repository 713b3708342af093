// How the user names ops: a glob over the names of nodes and the paths of modules.

#ifndef INGOT_PASSES_NAMEPATTERN_H
#define INGOT_PASSES_NAMEPATTERN_H

#include "llvm/Support/GlobPattern.h"

namespace ingot {

class NamePattern {
public:
  /// `text` must outlive the pattern. A name may hold brackets, so it also stands for itself,
  /// whether it is a valid glob or not.
  explicit NamePattern(llvm::StringRef text)
      : text(text), glob(llvm::expectedToOptional(llvm::GlobPattern::create(text))) {}

  /// A module stands for those inside it, so `layer1` matches `layer1.0.conv`.
  bool matches(llvm::StringRef node, llvm::StringRef module) const {
    for (; !module.empty(); module = module.contains('.') ? module.rsplit('.').first : "")
      if (matches(module))
        return true;
    return matches(node);
  }

private:
  bool matches(llvm::StringRef name) const { return name == text || (glob && glob->match(name)); }

  llvm::StringRef text;
  std::optional<llvm::GlobPattern> glob;
};

} // namespace ingot

#endif // INGOT_PASSES_NAMEPATTERN_H
