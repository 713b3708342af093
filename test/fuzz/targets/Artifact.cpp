// The target for a module's header. It reads and describes the module, and runs none of its code.

#include "runtime/Checksum.h"
#include "runtime/Error.h"
#include "runtime/Reader.h"
#include "test/fuzz/Input.h"
#include "tools/ingot-run/Commands.h"

#include <cstring>

namespace ingot::fuzz {

/// Of two parts, the first is laid over the start of the second, and gets the right checksum.
static std::vector<char> assemble(const Parts &parts) {
  std::vector<char> file(parts.back().contents.begin(), parts.back().contents.end());
  format::Preamble preamble{};
  if (parts.size() != 2 || file.size() < sizeof preamble)
    return file;
  parts.front().contents.copy(file.data(), file.size());
  std::memcpy(&preamble, file.data(), sizeof preamble);
  runtime::Bytes rest = std::as_bytes(std::span(file)).subspan(sizeof preamble);
  if (preamble.headerSize <= rest.size())
    preamble.headerChecksum = format::headerChecksum(preamble, rest.first(preamble.headerSize));
  std::memcpy(file.data(), &preamble, sizeof preamble);
  return file;
}

std::string read(const Parts &parts) {
  std::vector<char> file = assemble(parts);
  try {
    runtime::ArtifactReader reader(std::as_bytes(std::span(file)));
    for (size_t variant = 0; variant < reader.variantCount(); ++variant) {
      reader.host(variant);
      runtime::Contents contents = reader.read(variant, runtime::Verify::Everything);
      for (cli::Format format : {cli::Format::Text, cli::Format::Json})
        cli::describe(contents.manifest, format);
    }
    return "";
  } catch (const runtime::Error &error) {
    return error.what();
  }
}

} // namespace ingot::fuzz
