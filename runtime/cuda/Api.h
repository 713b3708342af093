// The part of CUDA's driver API that the runtime uses, so that building needs no toolkit.
// test/runtime/cuda-header.test holds every line of it against cuda.h.

#ifndef INGOT_RUNTIME_CUDA_API_H
#define INGOT_RUNTIME_CUDA_API_H

#include <cstddef>

// NOLINTBEGIN(readability-identifier-naming): these are the types behind cuda.h's handles.
struct CUctx_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUmod_st;
struct CUstream_st;
// NOLINTEND(readability-identifier-naming)

namespace ingot::runtime::cuda {

using Result = int;
using Address = unsigned long long;
using CudaContext = CUctx_st *;
using Function = CUfunc_st *;
using Graph = CUgraph_st *;
using GraphExec = CUgraphExec_st *;
using CudaModule = CUmod_st *;
using Stream = CUstream_st *;

// clang-format off

/// X(our name, cuda.h's name, value)
#define INGOT_CUDA_CONSTANTS(X)                                                                    \
  X(kSuccess, CUDA_SUCCESS, 0)                                                                     \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                                     \
  X(kNotInitialized, CUDA_ERROR_NOT_INITIALIZED, 3)                                                \
  X(kStubLibrary, CUDA_ERROR_STUB_LIBRARY, 34)                                                     \
  X(kNoDevice, CUDA_ERROR_NO_DEVICE, 100)                                                          \
  X(kJitNotFound, CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221)                                          \
  X(kUnsupportedPtxVersion, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                               \
  X(kJitDisabled, CUDA_ERROR_JIT_COMPILATION_DISABLED, 223)                                        \
  X(kNotFound, CUDA_ERROR_NOT_FOUND, 500)                                                          \
  X(kIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                              \
  X(kLaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT, 702)                                                \
  X(kAssert, CUDA_ERROR_ASSERT, 710)                                                               \
  X(kHardwareStackError, CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                     \
  X(kLaunchFailed, CUDA_ERROR_LAUNCH_FAILED, 719)                                                  \
  X(kDriverMismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)                                       \
  X(kCompatNotSupported, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804)                           \
  X(kCaptureInvalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901)                               \
  X(kDeviceMaxGridX, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                                        \
  X(kDeviceMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                \
  X(kDeviceMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                \
  X(kDeviceMaxShared, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                   \
  X(kFunctionMaxThreads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                               \
  X(kFunctionStaticShared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                 \
  X(kFunctionMaxDynamicShared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                 \
  X(kJitErrorLog, CU_JIT_ERROR_LOG_BUFFER, 5)                                                      \
  X(kJitErrorLogSize, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                                       \
  X(kPointerMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                       \
  X(kPointerIsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                         \
  X(kPointerOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                       \
  X(kPointerRangeStart, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)                                 \
  X(kPointerRangeSize, CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                                        \
  X(kMemoryTypeDevice, CU_MEMORYTYPE_DEVICE, 2)                                                    \
  X(kStreamNonBlocking, CU_STREAM_NON_BLOCKING, 1)                                                 \
  X(kCaptureThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)                                   \
  X(kNotCapturing, CU_STREAM_CAPTURE_STATUS_NONE, 0)

/// X(our name, cuda.h's name, what the symbol adds to that, parameters...). Enumerations are ints.
#define INGOT_CUDA_FUNCTIONS(X)                                                                    \
  X(init, cuInit, "", unsigned)                                                                    \
  X(driverGetVersion, cuDriverGetVersion, "", int *)                                               \
  X(getErrorName, cuGetErrorName, "", Result, const char **)                                       \
  X(getErrorString, cuGetErrorString, "", Result, const char **)                                   \
  X(deviceGetCount, cuDeviceGetCount, "", int *)                                                   \
  X(deviceGet, cuDeviceGet, "", int *, int)                                                        \
  X(deviceGetName, cuDeviceGetName, "", char *, int, int)                                          \
  X(deviceGetAttribute, cuDeviceGetAttribute, "", int *, int, int)                                 \
  X(primaryCtxRetain, cuDevicePrimaryCtxRetain, "", CudaContext *, int)                          \
  X(primaryCtxRelease, cuDevicePrimaryCtxRelease, "_v2", int)                                      \
  X(ctxPushCurrent, cuCtxPushCurrent, "_v2", CudaContext)                                        \
  X(ctxPopCurrent, cuCtxPopCurrent, "_v2", CudaContext *)                                        \
  X(ctxSetCurrent, cuCtxSetCurrent, "", CudaContext)                                             \
  X(memGetInfo, cuMemGetInfo, "_v2", size_t *, size_t *)                                           \
  X(memAlloc, cuMemAlloc, "_v2", Address *, size_t)                                                \
  X(memFree, cuMemFree, "_v2", Address)                                                            \
  X(memAllocHost, cuMemAllocHost, "_v2", void **, size_t)                                          \
  X(memFreeHost, cuMemFreeHost, "", void *)                                                        \
  X(memcpyHtoDAsync, cuMemcpyHtoDAsync, "_v2", Address, const void *, size_t, Stream)              \
  X(memcpyDtoHAsync, cuMemcpyDtoHAsync, "_v2", void *, Address, size_t, Stream)                    \
  X(memcpyDtoDAsync, cuMemcpyDtoDAsync, "_v2", Address, Address, size_t, Stream)                   \
  X(memcpyPeerAsync, cuMemcpyPeerAsync, "", Address, CudaContext, Address, CudaContext,        \
    size_t, Stream)                                                                                \
  X(memsetD8Async, cuMemsetD8Async, "", Address, unsigned char, size_t, Stream)                    \
  X(pointerGetAttributes, cuPointerGetAttributes, "", unsigned, int *, void **, Address)           \
  X(moduleLoadData, cuModuleLoadData, "", CudaModule *, const void *)                            \
  X(moduleLoadDataEx, cuModuleLoadDataEx, "", CudaModule *, const void *, unsigned, int *,       \
    void **)                                                                                       \
  X(moduleUnload, cuModuleUnload, "", CudaModule)                                                \
  X(moduleGetFunction, cuModuleGetFunction, "", Function *, CudaModule, const char *)            \
  X(funcGetAttribute, cuFuncGetAttribute, "", int *, int, Function)                                \
  X(funcSetAttribute, cuFuncSetAttribute, "", Function, int, int)                                  \
  X(launchKernel, cuLaunchKernel, "", Function, unsigned, unsigned, unsigned, unsigned, unsigned,  \
    unsigned, unsigned, Stream, void **, void **)                                                  \
  X(streamCreate, cuStreamCreate, "", Stream *, unsigned)                                          \
  X(streamDestroy, cuStreamDestroy, "_v2", Stream)                                                 \
  X(streamSynchronize, cuStreamSynchronize, "", Stream)                                            \
  X(streamGetCtx, cuStreamGetCtx, "", Stream, CudaContext *)                                     \
  X(streamIsCapturing, cuStreamIsCapturing, "", Stream, int *)                                     \
  X(streamBeginCapture, cuStreamBeginCapture, "_v2", Stream, int)                                  \
  X(streamEndCapture, cuStreamEndCapture, "", Stream, Graph *)                                     \
  X(graphInstantiate, cuGraphInstantiateWithFlags, "", GraphExec *, Graph, unsigned long long)     \
  X(graphLaunch, cuGraphLaunch, "", GraphExec, Stream)                                             \
  X(graphDestroy, cuGraphDestroy, "", Graph)                                                       \
  X(graphExecDestroy, cuGraphExecDestroy, "", GraphExec)

// clang-format on

#define INGOT_DECLARE(name, original, value) inline constexpr int name = value;
INGOT_CUDA_CONSTANTS(INGOT_DECLARE)
#undef INGOT_DECLARE

/// The first driver that has all these functions, as cuDriverGetVersion counts.
inline constexpr int kOldestDriver = 11040;

} // namespace ingot::runtime::cuda

#endif // INGOT_RUNTIME_CUDA_API_H
