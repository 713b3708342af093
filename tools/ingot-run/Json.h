// JSON as the commands print it.

#ifndef INGOT_TOOLS_INGOT_RUN_JSON_H
#define INGOT_TOOLS_INGOT_RUN_JSON_H

#include <nlohmann/json.hpp>
#include <string>

namespace ingot::cli {

using Json = nlohmann::ordered_json;

/// Pure ASCII, so it is safe on a terminal. A byte of a name that is not UTF-8 becomes U+FFFD.
inline std::string toText(const Json &json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_JSON_H
