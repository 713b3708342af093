// Reads a trace's "otherData" field by field, so that the page gets only what it expects.

#include "lib/driver/report/Trace.h"
#include "lib/frontends/Json.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

namespace ingot::driver::report {
using frontends::Field;
using llvm::json::Array;
using llvm::json::Object;

constexpr int64_t kVersion = 1;

/// Zero where it is unknown.
static double amountOf(Field field) {
  double amount = field ? field.real() : 0;
  return field.expect(std::isfinite(amount) && amount >= 0, "a finite amount") ? amount : 0;
}

/// A row adds up its replicas' times, so it is held against the threads of one.
static Object readLimits(Field limits, double replicas) {
  Array bandwidths;
  for (Field entry : limits["bandwidths"].items())
    bandwidths.push_back(Object{{"footprint", amountOf(entry["footprint"])},
                                {"bytes", amountOf(entry["bytes"]) / replicas}});
  limits["bandwidths"].expect(!bandwidths.empty(), "a list of measurements");
  return Object{{"multiplyAdds", amountOf(limits["multiply_adds"]) / replicas},
                {"byteMultiplyAdds", amountOf(limits["int8_multiply_adds"]) / replicas},
                {"bandwidths", std::move(bandwidths)}};
}

static void readFields(Field data, Trace &trace) {
  trace.fingerprint = text(data["fingerprint"].text());
  for (Field pair : data["metadata"].items())
    if (std::vector<Field> parts = pair.items(); pair.expect(parts.size() == 2, "a list of pairs"))
      trace.metadata.push_back({text(parts[0].text()), text(parts[1].text())});
  for (Field device : data["devices"].items())
    if (device["name"].text() == "cpu")
      trace.cpu = text(device["model"].text());
  for (Field size : data["dims"].members())
    trace.dims[size.key().str()] = size.integer();

  Array rows, notes;
  for (Field row : data["rows"].items()) {
    int64_t site = row["site"] ? row["site"].integer() : -1;
    if (row["site"].expect(site >= -1 && site < INT32_MAX, "an index"))
      trace.siteCount = std::max(trace.siteCount, site + 1);
    rows.push_back(Object{{"site", site},
                          {"name", text(row["name"].text())},
                          {"device", text(row["device"].text())},
                          {"isSimulated", row["simulated"].flag()},
                          {"calls", amountOf(row["calls"])},
                          {"seconds", amountOf(row["seconds"])},
                          {"multiplyAdds", amountOf(row["multiply_adds"])},
                          {"bytes", amountOf(row["bytes"])},
                          {"weightBytes", amountOf(row["weight_bytes"])}});
  }
  for (Field note : data["notes"].items())
    notes.push_back(text(note.text()));
  trace.times = Object{{"seconds", amountOf(data["seconds"])},
                       {"threads", amountOf(data["threads"])},
                       {"timedCalls", amountOf(data["timed_calls"])},
                       {"notes", std::move(notes)},
                       {"rows", std::move(rows)}};
  if (data["limits"])
    trace.times["limits"] = readLimits(data["limits"], std::max(amountOf(data["replicas"]), 1.0));
}

llvm::Expected<Trace> Trace::read(const std::string &path) {
  auto refuse = [&](const Twine &why) {
    return llvm::createStringError("'" + path +
                                   "' is not a profile that 'ingot run --profile' wrote: " + why);
  };
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return llvm::createStringError("cannot read '" + path + "': " + file.getError().message());
  llvm::Expected<frontends::JsonDocument> document = frontends::parseJson((*file)->getBuffer());
  if (!document)
    return refuse("it " + llvm::toString(document.takeError()));

  support::Failure problem;
  Field data = Field(document->get(), "the file", problem)["otherData"];
  if (int64_t version = data["ingot_profile"].integer(); version > kVersion)
    return llvm::createStringError("the profile '" + path + "' needs a newer Ingot");
  Trace trace{path};
  readFields(data, trace);
  if (problem)
    return refuse(*problem);
  return trace;
}

static std::string valuesOf(ArrayRef<artifact::Property> metadata, StringRef key) {
  SmallVector<std::string> values;
  for (const artifact::Property &property : metadata)
    if (property.key == key)
      values.push_back(text(property.value));
  return values.empty() ? "none" : llvm::join(values, " ");
}

support::Failure Trace::whyNotOf(const artifact::Manifest &manifest) const {
  auto refuse = [&](const std::string &why) {
    return "the profile '" + path + "' " + why +
           "; compile without --profile, and profile that module with 'ingot run --profile'";
  };
  if (fingerprint != text(manifest.fingerprint))
    return refuse("is of another model");
  if (valuesOf(metadata, "code_hash") == valuesOf(manifest.metadata, "code_hash"))
    return siteCount <= std::ssize(manifest.sites)
               ? support::Failure()
               : refuse("is damaged: it times site " + std::to_string(siteCount - 1) +
                        ", but the module has " + std::to_string(manifest.sites.size()));
  if (valuesOf(metadata, "code_hash") == "none")
    return refuse("is of a module that an earlier Ingot compiled");

  SmallVector<std::string> differences;
  auto compare = [&](StringRef what, const std::string &there, const std::string &here) {
    if (there != here)
      differences.push_back(what.str() + " " + there + " there, " + here + " here");
  };
  for (StringRef key : {"compiler", "kernels", "precision", "quantization", "state", "place"})
    compare(key, valuesOf(metadata, key), valuesOf(manifest.metadata, key));
  compare("CPU", cpu, manifest.devices.front().model);
  return refuse("is of this model compiled with other options (" +
                (differences.empty() ? "such as --target, --shape, --dim or --calibrate"
                                     : llvm::join(differences, "; ")) +
                ")");
}

} // namespace ingot::driver::report
