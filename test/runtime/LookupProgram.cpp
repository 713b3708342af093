// Host code as the compiler would emit it, written against Abi.h. With a table of eight weights:
//
//   sum      = SCALE * table[ids] + bias     two kernels, with an arena between them
//   positive = the indices where sum > 0     an output whose size depends on data
//
// An id outside the table is a kernel's fault, and a length of 13 fails a check.

#include "runtime/Abi.h"

#include <array>
#include <bit>
#include <cstring>

using namespace ingot::abi;

namespace {

constexpr int64_t kTableSize = 8;
constexpr int64_t kBadIndexMessage = 0;
constexpr int64_t kBadLengthMessage = 1;

int64_t word(const void *address) { return std::bit_cast<int64_t>(address); }

template <typename Element>
Element load(int64_t base, int64_t index) {
  Element value;
  std::memcpy(&value, std::bit_cast<const char *>(base) + index * sizeof value, sizeof value);
  return value;
}

template <typename Element>
void store(int64_t base, int64_t index, Element value) {
  std::memcpy(std::bit_cast<char *>(base) + index * sizeof value, &value, sizeof value);
}

void gather(const int64_t *words, int64_t begin, int64_t end, void *, Fault *fault) {
  for (int64_t task = begin; task < end; ++task) {
    auto id = load<int64_t>(words[0], task);
    if (id < 0 || id >= kTableSize) {
      if (__sync_bool_compare_and_swap(&fault->message, 0, kBadIndexMessage + 1))
        fault->value = id;
      id = 0;
    }
    store(words[2], task, SCALE * load<float>(words[1], id));
  }
}

void add(const int64_t *words, int64_t begin, int64_t end, void *scratch, Fault *) {
  for (int64_t task = begin; task < end; ++task) {
    store(word(scratch), 0, load<float>(words[0], task));
    store(words[2], task, load<float>(word(scratch), 0) + load<float>(words[1], task));
  }
}

Status listPositive(const Services *services, Context *context, int64_t sum, int64_t length) {
  int64_t count = 0;
  for (int64_t index = 0; index < length; ++index)
    count += load<float>(sum, index) > 0;
  void *positive;
  if (Status status = services->output(context, 1, &count, &positive))
    return status;
  for (int64_t index = 0, next = 0; index < length; ++index)
    if (load<float>(sum, index) > 0)
      store(word(positive), next++, index);
  return 0;
}

Status run(const Services *services, Context *context, const Arguments *arguments) {
  int64_t length = arguments->symbols[0];
  if (length == 13)
    return services->fail(context, kBadLengthMessage, &length, 1);

  const void *table;
  void *gathered, *sum;
  if (Status status = services->weights(context, kHostDevice, &table))
    return status;
  if (Status status = services->arena(context, kHostDevice, 0, length * 4, &gathered))
    return status;
  if (word(table) % kAlignment != 0 || word(gathered) % kAlignment != 0)
    return -1;
  if (Status status = services->output(context, 0, &length, &sum))
    return status;

  auto launch = [&](int64_t kernel, int64_t scratchBytes, std::array<int64_t, 3> words) {
    Launch request{sizeof request, kHostDevice, kernel, length, 4, scratchBytes, 3, words.data()};
    return services->launch(context, &request);
  };
  if (Status status = launch(0, 0, {word(arguments->inputs[0]), word(table), word(gathered)}))
    return status;
  if (Status status = launch(1, 4, {word(gathered), word(arguments->inputs[1]), word(sum)}))
    return status;
  if (Status status = services->wait(context, kHostDevice))
    return status;
  return listPositive(services, context, word(sum), length);
}

constexpr std::array<Kernel, 2> kKernels = {gather, add};

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the ABI gives the name.
extern "C" const Program ingot_program = {kVersion + ABI_STEP, sizeof(Services), run,
                                          kKernels.size(), kKernels.data()};
