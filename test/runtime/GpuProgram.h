// What GpuProgram.cpp and the tests that use it agree on.

#ifndef INGOT_TEST_RUNTIME_GPUPROGRAM_H
#define INGOT_TEST_RUNTIME_GPUPROGRAM_H

#include "runtime/Abi.h"

#include <bit>
#include <initializer_list>
#include <iterator>

namespace ingot::test {

inline constexpr int64_t kGpu = 1;

/// The GPU's kernels, each with a task for each element. CudaFixtures.cpp has their PTX.
enum GpuKernel : int64_t {
  kGather, ///< (ids, table, out): out = table[ids]. An id outside the table is a fault.
  kAdd,    ///< (a, b, out): out = a + b, by way of four bytes of scratch for each task.
  kCount,  ///< (out): out = the first counter, which it then raises.
  kWide,   ///< (out): out = 7, by way of the end of 100,000 bytes of shared memory.
};
/// The host's kernel. (data): data *= 2.
inline constexpr int64_t kDouble = 0;

/// One run of host code. After a service has failed, the others do nothing.
struct Plan {
  const abi::Services *services;
  abi::Context *context;
  const abi::Arguments *arguments;
  abi::Status status = 0;

  template <typename Service, typename... Arguments>
  void call(Service service, Arguments... values) {
    if (status == 0)
      status = (services->*service)(context, values...);
  }

  /// For the services that give an address.
  template <typename Address = void *, typename Service, typename... Arguments>
  int64_t ask(Service service, Arguments... values) {
    Address address = nullptr;
    call(service, values..., &address);
    return std::bit_cast<int64_t>(address);
  }

  int64_t length() const { return arguments->symbols[0]; }
  int64_t bytes() const { return 4 * length(); }
  int64_t ids() const { return std::bit_cast<int64_t>(arguments->inputs[0]); }
  int64_t bias() const { return std::bit_cast<int64_t>(arguments->inputs[1]); }
  int64_t sum() { return ask(&abi::Services::output, 0, arguments->symbols); }
  int64_t weights(int64_t device) { return ask<const void *>(&abi::Services::weights, device); }
  int64_t arena(int64_t device, int64_t size, int64_t slot = 0) {
    return ask(&abi::Services::arena, device, slot, size);
  }
  int64_t variable(int64_t size) { return ask(&abi::Services::variable, kGpu, 0, size); }
  void wait(int64_t device) { call(&abi::Services::wait, device); }

  void transfer(int64_t toDevice, int64_t to, int64_t fromDevice, int64_t from) {
    call(&abi::Services::transfer, toDevice, std::bit_cast<void *>(to), fromDevice,
         std::bit_cast<const void *>(from), bytes());
  }

  void launch(int64_t device, int64_t kernel, int64_t tasks, std::initializer_list<int64_t> words) {
    // As code does that was compiled before the structure grew.
    abi::Launch request{offsetof(abi::Launch, series),
                        device,
                        kernel,
                        tasks,
                        1,
                        kernel == kAdd ? 4 * tasks : 0,
                        std::ssize(words),
                        words.begin()};
    call(&abi::Services::launch, &request);
  }

  /// sum = table[ids] + bias, all on the GPU.
  void lookUp() {
    int64_t gathered = arena(kGpu, bytes());
    launch(kGpu, kGather, length(), {ids(), weights(kGpu), gathered});
    launch(kGpu, kAdd, length(), {gathered, bias(), sum()});
  }
};

/// A module whose host weights hold the address of one of these runs it in place of `lookUp`.
struct Script {
  virtual ~Script() = default;
  virtual void run(Plan &plan) = 0;
};

} // namespace ingot::test

#endif // INGOT_TEST_RUNTIME_GPUPROGRAM_H
