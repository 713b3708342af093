// Turns an input into files.

#include "test/fuzz/Input.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <zlib.h>

namespace ingot::fuzz {
namespace fs = std::filesystem;

Parts split(std::string_view input) {
  Parts parts;
  for (size_t start = 0, end = 0; end != input.npos; start = end + kSeparator.size()) {
    end = input.find(kSeparator, start);
    std::string_view part = input.substr(start, end - start);
    std::string_view name = part.substr(0, part.find('\n'));
    part.remove_prefix(std::min(name.size() + 1, part.size()));
    parts.push_back({std::string(name), std::string(part)});
  }
  return parts;
}

std::string join(const Parts &parts) {
  std::string input;
  for (const Part &part : parts)
    input.append(input.empty() ? "" : kSeparator).append(part.name + '\n').append(part.contents);
  return input;
}

void require(bool holds, std::string_view promise) {
  if (holds)
    return;
  std::fprintf(stderr, "broken promise: %.*s\n", int(promise.size()), promise.data());
  std::abort();
}

template <typename... Numbers>
static std::string littleEndian(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char *>(&numbers), sizeof numbers) + ...);
}

static std::string zip(const Parts &entries) {
  constexpr uint16_t kVersion = 20, kNone = 0;
  std::string data, directory;
  for (const auto &[name, contents] : entries) {
    uint32_t size = contents.size();
    uint32_t checksum = crc32(0, reinterpret_cast<const Bytef *>(contents.data()), size);
    std::string fields =
        littleEndian(kVersion, uint64_t(0), checksum, size, size, uint16_t(name.size()), kNone);
    directory += "PK\1\2" + littleEndian(kVersion) + fields;
    directory += littleEndian(kNone, uint64_t(0), uint32_t(data.size())) + name;
    data.append("PK\3\4").append(fields).append(name).append(contents);
  }
  uint16_t count = entries.size();
  return data + directory + "PK\5\6" +
         littleEndian(kNone, kNone, count, count, uint32_t(directory.size()), uint32_t(data.size()),
                      kNone);
}

const std::string &Files::folder() {
  static const struct Folder {
    Folder() { require(mkdtemp(path.data()), "a temporary folder can be made"); }
    ~Folder() { fs::remove_all(path); }
    std::string path = fs::temp_directory_path() / "ingot-fuzz-XXXXXX";
  } kFolder;
  return kFolder.path;
}

/// Whatever a mutation makes of a name, the file lies in the folder.
static std::string pathFor(std::string name) {
  if (name.empty() || name.starts_with('/') || name.find("..") != name.npos ||
      name.find('\0') != name.npos)
    name = "unnamed";
  return Files::folder() + "/" + name;
}

Files::Files(const Parts &parts) {
  std::vector<Parts> entries;
  for (const auto &[name, contents] : parts) {
    size_t colon = name.find(':');
    std::string path = pathFor(name.substr(0, colon));
    size_t index = std::ranges::find(paths, path) - paths.begin();
    if (index == paths.size()) {
      paths.push_back(path);
      entries.emplace_back();
    }
    entries[index].push_back({colon == name.npos ? "" : name.substr(colon + 1), contents});
  }
  for (size_t index = 0; index < paths.size(); ++index) {
    if (std::error_code ignored; paths[index].rfind('/') > folder().size())
      fs::create_directories(fs::path(paths[index]).parent_path(), ignored);
    const Part &first = entries[index].front();
    std::ofstream(paths[index]) << (first.name.empty() ? first.contents : zip(entries[index]));
  }
}

Files::~Files() {
  for (const fs::path &path : fs::directory_iterator(folder()))
    fs::remove_all(path);
}

} // namespace ingot::fuzz
