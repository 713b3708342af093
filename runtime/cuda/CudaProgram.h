// A module's kernels and weights, resident on one GPU.

#ifndef INGOT_RUNTIME_CUDA_CUDAPROGRAM_H
#define INGOT_RUNTIME_CUDA_CUDAPROGRAM_H

#include "runtime/Reader.h"
#include "runtime/cuda/Gpu.h"

namespace ingot::runtime::cuda {

class CudaProgram final : public DeviceProgram {
public:
  struct Kernel {
    const artifact::DeviceKernel *declared;
    Function function;
  };

  /// `device` must outlive this, but `payload` need not. Throws `Error`.
  CudaProgram(const Driver &driver, int ordinal, const artifact::Device &device,
              const Payload &payload);

  const DeviceIdentity &identity() const override { return gpu.identity(); }
  Whereabouts locate(const void *address) const override;
  std::unique_ptr<Accelerator> open(const artifact::Manifest &manifest,
                                    bool isAlone) const override;

  const Kernel &kernel(int64_t index) const;
  /// Null if there are none.
  const std::byte *weights() const { return weightMemory.get(); }

  const Gpu gpu;
  /// The most blocks in a launch.
  const int64_t gridLimit;

private:
  void checkArchitecture(const std::string &architecture) const;
  Owned<CudaModule> loadCubin(Bytes cubin) const;
  Owned<CudaModule> loadPtx(Bytes ptx) const;
  Function prepare(const artifact::DeviceKernel &kernel) const;

  std::vector<Owned<CudaModule>> units;
  std::vector<Kernel> kernels;
  DeviceMemory weightMemory;
};

} // namespace ingot::runtime::cuda

#endif // INGOT_RUNTIME_CUDA_CUDAPROGRAM_H
