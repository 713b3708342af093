// Guards LLVM's parser against documents that would overflow the stack.

#include "lib/frontends/Json.h"
#include "lib/support/Contents.h"

namespace ingot::frontends {

/// LLVM's parser recurses, and so does all that follows it. A nested graph takes up to seven
/// levels.
constexpr int kMaxDepth = 256;

static bool nestsTooDeeply(StringRef text) {
  int depth = 0;
  bool isQuoted = false;
  for (size_t i = 0; i < text.size() && depth <= kMaxDepth; ++i) {
    char c = text[i];
    isQuoted ^= c == '"';
    if (isQuoted)
      i += c == '\\';
    else
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
  }
  return depth > kMaxDepth;
}

llvm::Expected<llvm::json::Value> parseJson(StringRef text) {
  return nestsTooDeeply(text) ? llvm::createStringError("it nests too deeply")
                              : llvm::json::parse(support::withoutBom(text));
}

} // namespace ingot::frontends
