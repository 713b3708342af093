// Cuts each file into samples that fit the model, and checks them.
//
// For an input of [2, 3], an array of [2, 3] is one sample, and both [10, 3] and [5, 2, 3] are
// five. An array that is one sample serves all those of its file.

#include "tools/ingot/SampleFiles.h"
#include "tools/ingot-run/Npz.h"

#include "absl/strings/match.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

namespace ingot::cli {
namespace {
using artifact::Signature;
using artifact::Tensor;
using driver::Sample;

/// Where one input's samples lie in a file.
struct Source {
  NpyReader *reader = nullptr;
  /// Of one sample.
  std::vector<int64_t> shape;
  int64_t count = 1;
  /// Rows at the end that are too few for a batch.
  int64_t spare = 0;
  Array current;
};

bool holdsNan(const ArrayView &array) {
  auto exceeds = [&]<typename Bits>(Bits infinity) {
    bool found = false;
    for (size_t i = 0; i < array.bytes.size(); i += sizeof(Bits)) {
      Bits bits = 0;
      std::memcpy(&bits, &array.bytes[i], sizeof bits);
      found |= Bits(bits << 1) > Bits(infinity << 1);
    }
    return found;
  };
  switch (array.type) {
  case ElementType::F16:
    return exceeds(uint16_t{0x7C00});
  case ElementType::BF16:
    return exceeds(uint16_t{0x7F80});
  case ElementType::F32:
    return exceeds(uint32_t{0x7F800000});
  case ElementType::F64:
    return exceeds(uint64_t{0x7FF} << 52);
  default:
    return false;
  }
}

class SampleFiles : public driver::Samples {
public:
  explicit SampleFiles(std::string path) : path(std::move(path)) {}

  std::string source() const override { return path; }
  Findings open(const Signature &model) override;
  size_t size() const override { return count; }
  support::Failure forEach(const std::function<bool(const Sample &)> &visit) const override;

private:
  absl::Status listFiles();
  absl::StatusOr<Source> findSource(NpzReader &file, const Tensor &input) const;
  /// Stops with a cancelled status when `visit` gives false.
  absl::Status read(const std::string &name, const std::function<bool(const Sample &)> &visit,
                    std::vector<std::string> *warnings = nullptr) const;

  std::string path;
  bool isFolder = false;
  std::vector<std::string> files;
  Signature signature;
  size_t count = 0;
};

absl::Status SampleFiles::listFiles() {
  namespace fs = std::filesystem;
  std::error_code error;
  isFolder = fs::is_directory(path, error);
  if (!isFolder && absl::EndsWithIgnoreCase(path, ".npy"))
    return failure("cannot calibrate on '", path, "': it is a .npy file; save it with numpy.savez");
  if (!isFolder) {
    files = {path};
    return absl::OkStatus();
  }
  // Hidden files are those of editors, and of macOS beside each real one.
  for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator();
       entry.increment(error))
    if (absl::EqualsIgnoreCase(entry->path().extension().string(), ".npz") &&
        !entry->path().filename().string().starts_with('.'))
      files.push_back(entry->path());
  if (error)
    return failure("cannot read '", path, "': ", error.message());
  std::ranges::sort(files);
  if (files.empty())
    return failure("'", path, "' holds no .npz file; save each sample with numpy.savez, with an ",
                   "array for each of the model's inputs");
  return absl::OkStatus();
}

absl::StatusOr<Source> SampleFiles::findSource(NpzReader &file, const Tensor &input) const {
  // With one array for one input, there is no doubt, whatever its name.
  auto entry = signature.inputs.size() == 1 && file.arrays.size() == 1
                   ? file.arrays.begin()
                   : file.arrays.find(input.name);
  if (entry == file.arrays.end())
    return failure("it has no array for the input '", input.name, "'", adviseOnNames(file.arrays));
  NpyReader &reader = entry->second;
  Source source{&reader, reader.shape()};
  std::vector<int64_t> &shape = source.shape;
  if (shape.size() == input.shape.size() + 1) {
    source.count = shape[0];
    shape.erase(shape.begin());
  } else if (!shape.empty() && !input.shape.empty()) {
    const artifact::Extent &first = input.shape[0];
    int64_t batch = first.size;
    // A file of a folder is one call, if the model takes it.
    if (first.symbol >= 0) {
      const artifact::Symbol &symbol = signature.symbols[first.symbol];
      batch = std::clamp(isFolder ? shape[0] : 1, symbol.min, symbol.max);
    }
    if (batch > 0 && shape[0] > batch) {
      source.count = shape[0] / batch;
      source.spare = shape[0] % batch;
      shape[0] = batch;
    }
  }

  auto fits = [](int64_t size, const artifact::Extent &extent) {
    return extent.symbol >= 0 || size == extent.size;
  };
  if (source.count == 0 || (!shape.empty() && shape[0] == 0 && signature.inputs.size() == 1))
    return failure("'", entry->first, "' is empty");
  if (reader.type() != input.type || !std::ranges::equal(shape, input.shape, fits)) {
    // The first axis of a stack has any size.
    Tensor stack = input;
    if (!stack.shape.empty())
      stack.shape[0] = {};
    return failure("'", entry->first, "' is ", typeAndShape(reader.type(), reader.shape()),
                   ", but the model takes ", toString(input.type), toString(input.shape, signature),
                   adviseOn(reader.type(), reader.shape(), stack));
  }
  return source;
}

absl::Status SampleFiles::read(const std::string &name,
                               const std::function<bool(const Sample &)> &visit,
                               std::vector<std::string> *warnings) const {
  NpzReader file;
  INGOT_RETURN_IF_ERROR(file.open(name));
  auto refuse = [&](absl::string_view why) {
    return failure("cannot calibrate on '", name, "': ", why);
  };
  std::vector<Source> sources;
  int64_t samples = 1, spare = 0;
  for (const Tensor &input : signature.inputs) {
    absl::StatusOr<Source> source = findSource(file, input);
    if (!source.ok())
      return refuse(source.status().message());
    if (source->count != 1 && samples != 1 && source->count != samples)
      return refuse(absl::StrCat("'", input.name, "' holds ", source->count,
                                 " samples, but another array holds ", samples));
    samples = std::max(samples, source->count);
    spare = std::max(spare, source->spare);
    sources.push_back(*std::move(source));
  }
  if (warnings && spare)
    warnings->push_back(absl::StrCat("'", name, "' ends in less than a whole batch, so its last ",
                                     spare, " of the first axis are left out"));

  for (int64_t number = 0; number < samples; ++number) {
    Sample sample{
        absl::StrCat(samples == 1 ? "" : absl::StrCat("sample ", number, " of "), "'", name, "'")};
    for (Source &source : sources) {
      if (number < source.count) {
        absl::StatusOr<Array> next = source.reader->read(source.shape);
        if (!next.ok())
          return refuse(next.status().message());
        source.current = *std::move(next);
      }
      ArrayView view = source.current.view();
      sample.inputs.push_back({view.type, view.shape, view.bytes});
    }
    file.releaseMemory();
    if (!visit(sample))
      return absl::CancelledError();
  }
  return absl::OkStatus();
}

driver::Samples::Findings SampleFiles::open(const Signature &model) {
  constexpr size_t kMostErrors = 10;
  signature = model;
  files.clear();
  count = 0;
  Findings findings;
  std::vector<std::string> &errors = findings.errors;
  if (absl::Status status = listFiles(); !status.ok())
    errors.push_back(messageOf(status));
  auto check = [&](const Sample &sample) {
    ++count;
    size_t before = errors.size();
    for (size_t i = 0; i < sample.inputs.size(); ++i)
      if (const Sample::Input &input = sample.inputs[i];
          holdsNan({input.type, input.shape, input.bytes}))
        errors.push_back(absl::StrCat("cannot calibrate on ", sample.name, ": '",
                                      signature.inputs[i].name, "' holds a NaN"));
    auto isEmpty = [](const Sample::Input &input) { return input.bytes.empty(); };
    if (!sample.inputs.empty() && std::ranges::all_of(sample.inputs, isEmpty))
      errors.push_back(absl::StrCat("cannot calibrate on ", sample.name, ": it is empty"));
    return errors.size() == before;
  };
  for (const std::string &name : files)
    if (absl::Status status = read(name, check, &findings.warnings);
        !status.ok() && !absl::IsCancelled(status))
      errors.push_back(messageOf(status));
  if (size_t all = errors.size(); all > kMostErrors + 1) {
    errors.resize(kMostErrors);
    errors.push_back(absl::StrCat("there are ", all - kMostErrors, " more errors in '", path, "'"));
  }
  findings.warnings.resize(std::min(findings.warnings.size(), kMostErrors));
  return findings;
}

support::Failure SampleFiles::forEach(const std::function<bool(const Sample &)> &visit) const {
  for (const std::string &name : files)
    if (absl::Status status = read(name, visit); !status.ok())
      return absl::IsCancelled(status) ? std::nullopt : support::Failure(messageOf(status));
  return std::nullopt;
}

} // namespace

std::shared_ptr<driver::Samples> readSamplesFrom(std::string path) {
  return std::make_shared<SampleFiles>(std::move(path));
}

} // namespace ingot::cli
