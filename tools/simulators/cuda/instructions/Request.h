// One request of a warp to memory: checks each lane's address, finds its bytes, and counts it.

#ifndef INGOT_TOOLS_SIMULATORS_CUDA_INSTRUCTIONS_REQUEST_H
#define INGOT_TOOLS_SIMULATORS_CUDA_INSTRUCTIONS_REQUEST_H

#include "tools/simulators/cuda/instructions/Lanes.h"

namespace ingot::sim {

enum class Use : uint8_t {
  Load,
  NonCoherentLoad, ///< Promises that the kernel does not write what it reads.
  Store,
  Atomic
};

class Request {
public:
  /// Takes the addresses from an operand.
  Request(Warp &warp, const Instruction &inst, Space space, unsigned operand, Mask active,
          unsigned bytes, Use use);

  /// Points `places` at each lane's bytes. A store passes its `values`, `bytes` for each lane, and
  /// is then complete.
  void resolve(const uint8_t *values = nullptr);
  /// For cp.async, which may read fewer bytes than it is aligned to.
  void resolveGlobal(const Lanes<uint32_t> &lengths);
  /// Checks the alignment and counts the wavefronts, for a caller that goes to shared memory
  /// itself.
  void prepareShared();

  Addresses addresses;
  Lanes<uint8_t *> places;

private:
  template <unsigned kBytes>
  void resolveSized(const uint8_t *values);
  template <unsigned kBytes>
  void resolveIn(Space space, Mask lanes, const uint8_t *values);
  void checkAlignment() const;
  uint8_t *inGlobal(unsigned lane, unsigned length, SectorSet &sectors);
  Allocation *findAllocation(unsigned lane, unsigned length);
  void checkShadow(unsigned lane, const uint8_t *shadow, unsigned length) const;
  uint8_t *inBuffer(unsigned lane, uint8_t *buffer, uint32_t size, const char *name) const;
  std::string describe(unsigned lane) const;

  Warp &warp;
  const Instruction &inst;
  Space space;
  Mask active;
  unsigned bytes;
  Use use;
  Allocation *allocation = nullptr; ///< That of the previous lane.
};

} // namespace ingot::sim

#endif // INGOT_TOOLS_SIMULATORS_CUDA_INSTRUCTIONS_REQUEST_H
