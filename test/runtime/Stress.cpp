// Eight threads share one compiled module through the C API, for the sanitizers to watch.
//
//   ingot-stress MODULE CALLS [DEVICES]    MODULE is that of test_sanitizers.py
//   ingot-stress MODULE race|leak          commits that fault, to show that it would be reported
//
// A module's kernels are not instrumented, so every outcome is compared with that of a lone thread.
// LeakSanitizer knows only the heap, so mappings, descriptors and threads are counted here.

#include "ingot/runtime.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>
#include <vector>

static std::atomic<int64_t> mappedPages = 0;

static void countPages(size_t bytes, int sign) {
  // Relaxed, as all atomics here: ordering the threads would hide the runtime's races.
  mappedPages.fetch_add(sign * int64_t((bytes + getpagesize() - 1) / getpagesize()),
                        std::memory_order_relaxed);
}

// NOLINTBEGIN(readability-identifier-naming): the linker's --wrap gives the names.
extern "C" {
decltype(mmap) __real_mmap;
decltype(munmap) __real_munmap;

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
  countPages(size, flags & MAP_FIXED ? 0 : 1);
  return __real_mmap(address, size, protection, flags, file, offset);
}

int __wrap_munmap(void *address, size_t size) {
  countPages(size, -1);
  return __real_munmap(address, size);
}
}
// NOLINTEND(readability-identifier-naming)

namespace {

constexpr int kThreads = 8;
constexpr int64_t kVocabulary = 50;
constexpr size_t kOutputRoom = 1 << 22;

using Module = std::shared_ptr<ingot_module>;
using Context = std::unique_ptr<ingot_context, void (*)(ingot_context *)>;

void require(bool condition, const std::string &complaint) {
  if (condition)
    return;
  std::fprintf(stderr, "ingot-stress: %s\n", complaint.c_str());
  std::_Exit(1);
}

void check(ingot_error *error) { require(!error, ingot_error_message(error)); }

Module load(const char *path, const char *devices) {
  ingot_load_options options{sizeof options, INGOT_LOAD_SIMULATE, devices};
  ingot_module *module = nullptr;
  check(ingot_module_load_file(path, &options, &module));
  return {module, ingot_module_free};
}

Context createContext(const Module &module, size_t threads) {
  ingot_context_options options{sizeof options, threads};
  ingot_context *context = nullptr;
  check(ingot_context_create(module.get(), &options, &context));
  return {context, ingot_context_free};
}

struct Case {
  /// All results with their shapes, or the code and the message of the failure.
  std::string run(ingot_context *context) const {
    ingot_error *error = ingot_bind_input(context, "ids", INGOT_I64, shape.data(), shape.size(),
                                          ids.data(), ids.size() * sizeof ids[0]);
    if (!error)
      error = ingot_run(context);
    std::string outcome = std::to_string(ingot_error_code(error)) + ingot_error_message(error);
    for (size_t index = 0; const auto *result = error ? nullptr : ingot_result_at(context, index);
         ++index) {
      outcome.append(reinterpret_cast<const char *>(result->shape), result->rank * sizeof(int64_t));
      outcome.append(static_cast<const char *>(result->data), result->bytes);
    }
    ingot_error_free(error);
    return outcome;
  }

  std::vector<int64_t> shape, ids;
  ingot_code code = INGOT_OK;
  std::string expected;
};

/// The last is large enough for a pool to split its launches, and for its memory to be mapped.
std::vector<Case> makeCases(const Module &module, bool isSimulated) {
  std::vector<Case> cases;
  auto add = [&](int64_t batch, int64_t length) -> Case & {
    Case &added = cases.emplace_back(Case{{batch, length}, std::vector<int64_t>(batch * length)});
    std::minstd_rand random(cases.size());
    std::ranges::generate(added.ids, [&] { return random() % kVocabulary; });
    return added;
  };
  for (int64_t size = 0; size < 13; ++size)
    add(1 + size % 3, 1 + size);
  add(2, 3).code = INGOT_INVALID_ARGUMENT;
  cases.back().shape = {6};
  add(2, 5).code = INGOT_RUN_FAILED;
  cases.back().ids.back() = kVocabulary;
  add(4, isSimulated ? 16 : 128);

  Context alone = createContext(module, 1);
  std::set<std::string> distinct;
  for (Case &each : cases) {
    each.expected = each.run(alone.get());
    require(each.expected[0] == '0' + each.code,
            "a case ends with " + each.expected.substr(0, 200));
    require(distinct.insert(each.expected).second, "two cases have the same outcome");
  }
  return cases;
}

std::atomic<int64_t> calls = 0, failures = 0, contexts = 0;

void work(int thread, Module module, const std::vector<Case> &cases, int64_t quota,
          const std::function<void()> &loadAnother) {
  std::minstd_rand random(thread + 1);
  std::vector<char> room(kOutputRoom);
  for (int64_t done = 0; done < quota;) {
    Context context = createContext(module, 1 + random() % 4);
    contexts.fetch_add(1, std::memory_order_relaxed);
    if (random() % 2)
      check(ingot_bind_output_at(context.get(), 0, room.data(), room.size()));
    if (random() % 8 == 0)
      loadAnother();
    int64_t end = std::min<int64_t>(quota, done + 1 + random() % std::min<int64_t>(quota, 200));
    // The last contexts outlive the module's handle, so whichever ends last unloads it.
    if (end == quota)
      module.reset();
    for (size_t index = 0; done < end; ++done) {
      // The same case comes several times in a row, which is what makes a GPU replay it.
      if (random() % 4 == 0)
        index = random() % cases.size();
      const Case &each = cases[index];
      require(each.run(context.get()) == each.expected,
              "case " + std::to_string(index) + " differs from a lone thread's outcome");
      calls.fetch_add(1, std::memory_order_relaxed);
      failures.fetch_add(each.code != INGOT_OK, std::memory_order_relaxed);
    }
  }
}

void stress(const char *path, const char *devices, int64_t total) {
  Module module = load(path, devices);
  std::vector<Case> cases = makeCases(module, ingot_module_device(module.get(), 1) != nullptr);
  auto loadAnother = [&] {
    require(cases[0].run(createContext(load(path, devices), 2).get()) == cases[0].expected,
            "a second copy of the module gives another result");
  };
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread)
    threads.emplace_back(work, thread, module, std::cref(cases), total / kThreads, loadAnother);
  module.reset();
}

int64_t countEntries(const char *folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

/// The kernel may list a thread for a moment after it has been joined.
bool hasNoWorkers() {
  auto isWorker = [](const std::filesystem::directory_entry &task) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    return name == "ingot-worker";
  };
  for (int attempt = 0; attempt < 100; ++attempt) {
    if (std::ranges::none_of(std::filesystem::directory_iterator("/proc/self/task"), isWorker))
      return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return false;
}

/// Both break a rule of the API, so the accesses and the allocation are the runtime's own.
void commitFault(const Module &module, bool isRace) {
  Context context = createContext(module, 1);
  auto misuse = [&] {
    if (isRace)
      ingot_context_set_allocator(context.get(), nullptr, nullptr);
    else
      require(ingot_run(context.get()), "a run without inputs succeeds");
  };
  std::jthread first(misuse);
  if (isRace)
    misuse();
}

} // namespace

int main(int argc, char **argv) {
  require(argc == 3 || argc == 4, "usage: ingot-stress MODULE CALLS|race|leak [DEVICES]");
  const char *path = argv[1], *devices = argv[3];
  std::string what = argv[2];
  if (what == "race" || what == "leak") {
    commitFault(load(path, devices), what == "race");
    return 0;
  }

  int64_t descriptors = countEntries("/proc/self/fd");
  stress(path, devices, std::stoll(what));
  require(mappedPages == 0, std::to_string(mappedPages) + " pages are still mapped");
  require(countEntries("/proc/self/fd") == descriptors, "a descriptor is still open");
  require(hasNoWorkers(), "a pool's thread still runs");
  std::printf("%ld calls, %ld refused, %ld contexts\n", calls.load(), failures.load(),
              contexts.load());
}
