// The contract between the runtime and a compiled model's native code.
//
// A model's host code exports one constant, `ingot_program`. Its `run` function evaluates shapes,
// checks them and launches kernels, and reaches the outside only through the service table. It has
// no writable globals, so one copy serves any number of contexts at once.
//
// Every field is eight bytes wide, so the compiler addresses a structure as an array of words.
// Structures grow only at their end; those that may grow carry their size in bytes.

#ifndef INGOT_RUNTIME_ABI_H
#define INGOT_RUNTIME_ABI_H

#include <array>
#include <cstdint>

namespace ingot::abi {

/// Changes only when old code can no longer run; growing a structure does not change it.
inline constexpr int64_t kVersion = 1;
inline constexpr const char *kProgramSymbol = "ingot_program";
/// The alignment of arenas, scratch memory and weights. Inputs and outputs need none.
inline constexpr int64_t kAlignment = 64;
/// The logical device that runs `run` itself.
inline constexpr int64_t kHostDevice = 0;

/// Zero for success. `run` stops at the first service that fails and returns its status.
using Status = int64_t;

/// The runtime's state for one call, opaque to compiled code.
struct Context;

/// Where kernels report a fault, such as an index out of range. The first kernel to swap `message`
/// from zero owns `value`. A faulting kernel goes on with a harmless value in place of the bad one.
struct Fault {
  int64_t message; ///< One more than an index into the artifact's messages; zero for no fault.
  int64_t value;   ///< The message's only value.
};

/// A CPU kernel. Runs tasks `begin` to `end - 1`, which are independent of all other tasks.
using Kernel = void (*)(const int64_t *words, int64_t begin, int64_t end, void *scratch,
                        Fault *fault);

/// What the CUDA kernels of one context share, in the device's memory. All of it is zero before a
/// run, and a kernel that finishes leaves the counters zero.
///
/// A CUDA kernel's parameters are 64 bits each: the address of this, the address of its scratch
/// memory, and then its words. Its grid has one axis, with a block for each task.
struct CudaShared {
  static constexpr int64_t kCounters = 1024;
  Fault fault;
  /// Count the blocks that have delivered their part of a sum.
  std::array<uint32_t, kCounters> counters;
};
/// CUDA kernels take this alignment of inputs and outputs for granted.
inline constexpr int64_t kCudaAlignment = 16;

/// On an NPU, `kernel` numbers a program, which runs once unless there are no tasks. The first word
/// is unused. The others address its inputs and then its outputs, on the NPU or on the host.
struct Launch {
  int64_t size;
  int64_t device;       ///< An index into the artifact's devices.
  int64_t kernel;       ///< An index into that device's kernels.
  int64_t tasks;        ///< May be zero.
  int64_t grain;        ///< The fewest tasks that are worth handing to a thread; at least one.
  int64_t scratchBytes; ///< Undefined contents: for each CPU thread, or for a whole CUDA grid.
  int64_t wordCount;
  const int64_t *words; ///< The kernel's arguments; valid only until `launch` returns.
  /// A hint that each so many tasks share some work, if one call runs them. May be absent, or zero.
  int64_t series;
  /// One more than an index into the artifact's sites. May be absent, or zero.
  int64_t site;
};

/// Work on one device happens in the order of the calls, but may be unfinished when a call returns.
/// The runtime waits for all devices, and looks for faults, before it returns to its own caller.
struct Services {
  int64_t size;
  /// Gives at least `bytes` of the arena numbered `slot` on `device`. Contents are undefined, and
  /// the address holds until the same slot is asked for again.
  Status (*arena)(Context *, int64_t device, int64_t slot, int64_t bytes, void **address);
  /// Gives the address of `device`'s weights.
  Status (*weights)(Context *, int64_t device, const void **address);
  /// Fixes the shape of an output and gives its storage: the caller's, or else the context's own.
  /// It may be called late, so an output's size can depend on data.
  Status (*output)(Context *, int64_t index, const int64_t *shape, void **address);
  Status (*launch)(Context *, const Launch *);
  /// The ranges may overlap. The host's side is free to use when this returns, and a copy to the
  /// host reports the source's faults.
  Status (*transfer)(Context *, int64_t toDevice, void *to, int64_t fromDevice, const void *from,
                     int64_t bytes);
  /// Finishes `device`'s work and reports its faults, so that the host may read results. Code must
  /// wait for the host before it reads any data: a run that does not may be replayed without it.
  Status (*wait)(Context *, int64_t device);
  /// Records one of the artifact's messages as the reason for failing, and returns a failure.
  Status (*fail)(Context *, int64_t message, const int64_t *values, int64_t valueCount);
  /// As `arena`, with slots of its own, but the contents survive growth and last from call to call.
  /// Bytes not asked for since the context was created or reset are zero.
  Status (*variable)(Context *, int64_t device, int64_t slot, int64_t bytes, void **address);
};

/// The inputs of one call, already checked against the signature.
struct Arguments {
  int64_t size;
  const void *const *inputs; ///< Dense and row-major, in the signature's order.
  const int64_t *symbols;    ///< The value of each of the signature's symbols.
};

struct Program {
  int64_t version;
  int64_t servicesSize; ///< How much of the service table the code needs.
  Status (*run)(const Services *, Context *, const Arguments *);
  int64_t kernelCount;
  const Kernel *kernels; ///< The host device's kernels.
};

/// What a model's own library holds in place of a module's file. The compiler links it with its own
/// runtime, so this is no part of the released ABI.
struct Linked {
  const void *module; ///< One without host code.
  int64_t moduleSize;
  const Program *const *programs; ///< One for each of its variants, the best first.
};
/// The runtime's function that takes a `Linked`, and then what `ingot_module_load_file` does.
inline constexpr const char *kLoadLinkedSymbol = "ingot_load_linked";

} // namespace ingot::abi

#endif // INGOT_RUNTIME_ABI_H
