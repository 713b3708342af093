// Initialisation, settings, and how failures leave the library.

#include "tools/simulators/cuda/driver/Driver.h"

#include <cstdio>
#include <cstdlib>
#include <pthread.h>

namespace ingot::sim {
namespace {

uint64_t numberSetting(const char *name, std::string_view prefix, uint64_t fallback, uint64_t low,
                       uint64_t high) {
  const char *value = std::getenv(name);
  if (!value || !*value)
    return fallback;
  std::string_view text = value;
  uint64_t number = 0;
  if (text.starts_with(prefix)) {
    auto [end, error] = std::from_chars(text.begin() + prefix.size(), text.end(), number);
    if (error == std::errc() && end == text.end() && number >= low && number <= high)
      return number;
  }
  fail(CUDA_ERROR_INVALID_VALUE, name, " is '", text, "', but must be from ", prefix, low, " to ",
       prefix, high);
}

/// A program need not release its contexts.
[[gnu::destructor]] void writeStatisticsAtExit() {
  Driver &driver = Driver::instance();
  if (std::unique_lock lock(driver.mutex, std::try_to_lock); lock)
    driver.writeStatistics();
}

struct ResultName {
  CUresult code;
  const char *name, *text;
};

CUresult describe(CUresult code, const char *ResultName::*part, const char **result) {
  static constexpr auto kNames = std::to_array<ResultName>({
#define INGOT_SIM_NAME(name, value, text) {name, #name, text},
      INGOT_SIM_RESULTS(INGOT_SIM_NAME)
#undef INGOT_SIM_NAME
  });
  const auto *found = std::ranges::find(kNames, code, &ResultName::code);
  if (result)
    *result = found == kNames.end() ? nullptr : found->*part;
  return result && *result ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

} // namespace

Settings Settings::fromEnvironment() {
  Settings settings;
  settings.devices = numberSetting("INGOT_SIM_DEVICES", "", 2, 0, kMaxDevices);
  settings.driverVersion = numberSetting("INGOT_SIM_DRIVER", "", 13000, 10000, 99000);
  settings.memoryBytes = numberSetting("INGOT_SIM_MEMORY", "", 8ULL << 30, 1, 1ULL << 44);
  settings.maxBranches = numberSetting("INGOT_SIM_WATCHDOG", "", 1ULL << 30, 1, UINT64_MAX);
  int sm = numberSetting("INGOT_SIM_ARCH", "sm_", 90, kArchitectures.front().sm,
                         kArchitectures.back().sm);
  settings.architecture = findArchitecture(sm);
  if (!settings.architecture)
    fail(CUDA_ERROR_INVALID_VALUE, "INGOT_SIM_ARCH is sm_", sm, ", which the simulator lacks");
  if (const char *path = std::getenv("INGOT_SIM_STATS"))
    settings.statisticsPath = path;
  return settings;
}

ThreadState &thisThread() {
  // A thread_local object would be gone before the static destructors, which may call the driver.
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    pthread_key_create(&created, [](void *state) { delete static_cast<ThreadState *>(state); });
    return created;
  }();
  if (!pthread_getspecific(key))
    pthread_setspecific(key, new ThreadState);
  return *static_cast<ThreadState *>(pthread_getspecific(key));
}

Driver &Driver::instance() {
  static Driver &driver = *new Driver; // Never destroyed: others' destructors may still call it.
  return driver;
}

void Driver::writeStatistics() const {
  const std::string &path = settings.statisticsPath;
  if (!path.empty() && !statistics.write(path))
    std::fprintf(stderr, "error: cannot write INGOT_SIM_STATS to '%s'\n", path.c_str());
}

CUresult call(const char *name, const std::function<void(Driver &)> &body, bool needsInit) {
  Driver &driver = Driver::instance();
  std::scoped_lock lock(driver.mutex);
  Failure failure;
  try {
    if (needsInit && driver.devices.empty())
      fail(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded yet");
    if (needsInit)
      ++driver.statistics.calls[name];
    body(driver);
    // After the body, since cuInit may start the statistics afresh.
    if (!needsInit)
      ++driver.statistics.calls[name];
    return CUDA_SUCCESS;
  } catch (Failure &thrown) {
    failure = std::move(thrown);
  } catch (const std::bad_alloc &) {
    failure = {CUDA_ERROR_OUT_OF_MEMORY, "the host is out of memory"};
  } catch (const std::exception &error) {
    failure = {CUDA_ERROR_UNKNOWN, error.what()};
  }
  thisThread().lastFailure = std::move(failure.text);
  return failure.code;
}

} // namespace ingot::sim

using namespace ingot::sim;

CUresult cuInit(unsigned flags) {
  auto initialise = [&](Driver &driver) {
    if (flags)
      fail(CUDA_ERROR_INVALID_VALUE, "the flags of cuInit must be 0");
    // Settings can change only while nothing depends on them.
    if (std::ranges::any_of(driver.devices, &Device::retained))
      return;
    Settings settings = Settings::fromEnvironment();
    if (settings != driver.settings)
      driver.statistics = {};
    driver.settings = settings;
    driver.latestFinding.clear();
    driver.devices.resize(settings.devices);
    for (int device = 0; device < settings.devices; ++device)
      driver.resetDevice(device);
    if (driver.devices.empty())
      fail(CUDA_ERROR_NO_DEVICE, "INGOT_SIM_DEVICES is 0");
  };
  thisThread().lastFailure.clear();
  return call(__func__, initialise, /*needsInit=*/false);
}

CUresult cuDriverGetVersion(int *version) {
  auto get = [&](Driver &driver) {
    bool inUse = std::ranges::any_of(driver.devices, &Device::retained);
    out(version) = (inUse ? driver.settings : Settings::fromEnvironment()).driverVersion;
  };
  return call(__func__, get, /*needsInit=*/false);
}

CUresult cuGetErrorName(CUresult error, const char **name) {
  return describe(error, &ResultName::name, name);
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  return describe(error, &ResultName::text, text);
}

const char *ingotSimulatorReport() {
  Driver &driver = Driver::instance();
  std::scoped_lock lock(driver.mutex);
  ThreadState &thread = thisThread();
  thread.report = thread.lastFailure.empty() ? driver.latestFinding : thread.lastFailure;
  return thread.report.empty() ? nullptr : thread.report.c_str();
}
