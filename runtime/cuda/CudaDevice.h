// One context's share of a GPU: a stream, working memory, and CUDA graphs.

#ifndef INGOT_RUNTIME_CUDA_CUDADEVICE_H
#define INGOT_RUNTIME_CUDA_CUDADEVICE_H

#include "runtime/cuda/CudaProgram.h"

namespace ingot::runtime::cuda {

class CudaDevice final : public Accelerator {
public:
  CudaDevice(const CudaProgram &program, const artifact::Manifest &manifest, bool isAlone);

  void enter(bool followsCaller) override;
  void leave(bool hasFailed) noexcept override;
  bool adoptQueue(void *queue) override;
  size_t alignment() const override { return abi::kCudaAlignment; }

  std::byte *arena(size_t slot, size_t bytes) override;
  std::byte *variable(size_t slot, size_t bytes) override;
  Stage stage(size_t slot, size_t bytes, bool isMirrored) override;
  const std::byte *weights() const override { return program.weights(); }
  void reset() override;

  void launch(const abi::Launch &launch) override;
  void wait() override;

  void copy(std::byte *to, const std::byte *from, size_t bytes) override;
  void startUpload(std::byte *to, const std::byte *from, size_t bytes) override;
  void startDownload(std::byte *to, const std::byte *from, size_t bytes) override;
  void upload(std::byte *to, const std::byte *from, size_t bytes) override;
  void copyFromPeer(std::byte *to, Accelerator &source, const std::byte *from,
                    size_t bytes) override;

  bool record(size_t slot, const std::function<void()> &body) override;
  void replay(size_t slot) override;
  int64_t generation() const override { return moves; }

private:
  /// Memory that grows on demand.
  template <typename Memory>
  struct Block {
    Memory memory;
    size_t capacity = 0;
  };

  struct Variable {
    Block<DeviceMemory> block;
    size_t used = 0;
  };

  /// Whether work has been queued since the stream was last empty, and whether some of it may have
  /// left a fault that nothing is queued to fetch.
  struct Backlog {
    bool hasWork = false;
    bool mayFault = false;
  };

  void makeCurrent() const;
  /// The stream, for work that is about to be queued.
  Stream queue();
  void synchronize();
  void fetchFault();
  void zero(std::byte *memory, size_t bytes);
  Owned<Graph> capture(const std::function<void()> &body);

  Block<DeviceMemory> allocate(size_t bytes, size_t preferred, const char *purpose);
  template <typename Memory>
  void discard(Block<Memory> &block);
  std::byte *reserve(Block<DeviceMemory> &block, size_t bytes, const char *purpose);
  std::byte *reserve(Block<PinnedMemory> &block, size_t bytes);

  const CudaProgram &program;
  const Gpu &gpu;
  const Driver &driver;
  const artifact::Manifest &manifest;
  const bool isAlone;

  Owned<Stream> ownStream;
  Stream callerStream = nullptr;
  Stream stream = nullptr; ///< Where the run in progress queues its work.
  Backlog backlog;
  bool isCapturing = false;

  DeviceMemory shared; ///< An `abi::CudaShared`.
  PinnedMemory fault;  ///< The host's copy of its `abi::Fault`.
  bool isSharedZero = false;

  std::vector<Block<DeviceMemory>> arenas, stages;
  std::vector<Block<PinnedMemory>> mirrors;
  std::vector<Variable> variables;
  Block<DeviceMemory> scratch;
  /// Holds small uploads until the stream has taken them.
  Block<PinnedMemory> outbox;
  size_t outboxUsed = 0;
  int64_t moves = 0;

  std::vector<void *> parameters;
  std::vector<Owned<GraphExec>> graphs;
};

} // namespace ingot::runtime::cuda

#endif // INGOT_RUNTIME_CUDA_CUDADEVICE_H
