// Fills the slots of page.html. Its policy names the one script and the one style by their hashes.

#include "lib/driver/report/Page.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/SHA256.h"

namespace ingot::driver::report {

static constexpr llvm::StringLiteral kHtml =
#include "lib/driver/report/page.html.inc"
    ;
static constexpr llvm::StringLiteral kStyle =
#include "lib/driver/report/page.css.inc"
    ;
static constexpr llvm::StringLiteral kScript =
#include "lib/driver/report/page.js.inc"
    ;

static std::string hashOf(llvm::StringRef source) {
  return "sha256-" + llvm::encodeBase64(llvm::SHA256::hash(llvm::arrayRefFromStringRef(source)));
}

/// Only a '<' can end a script element, or keep it from ending, and JSON has one only in a string.
static std::string toScriptData(const llvm::json::Value &data) {
  std::string json, safe;
  llvm::raw_string_ostream(json) << data;
  for (const char &character : json)
    safe += character == '<' ? "\\u003c" : llvm::StringRef(&character, 1);
  return safe;
}

std::string assemblePage(llvm::json::Object data) {
  llvm::StringMap<std::string> slots{{"style", kStyle.str()},
                                     {"style-hash", hashOf(kStyle)},
                                     {"script", kScript.str()},
                                     {"script-hash", hashOf(kScript)},
                                     {"data", toScriptData(std::move(data))}};
  std::string page;
  for (llvm::StringRef rest = kHtml; !rest.empty();) {
    auto [before, slot] = rest.split("{{");
    auto [name, after] = slot.split("}}");
    page += before;
    page += slots.lookup(name);
    rest = after;
  }
  return page;
}

} // namespace ingot::driver::report
