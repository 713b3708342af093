ingot_library(IngotTargets
  common/Elements.cpp
  common/Elementwise.cpp
  common/Emitter.cpp
  common/Geometry.cpp
  common/KernelWords.cpp
  common/Llvm.cpp
  common/Numbers.cpp
  common/Reductions.cpp
  LINK IngotGraph IngotPlan)

ingot_library(IngotCpu
  cpu/Attention.cpp
  cpu/ByteDot.cpp
  cpu/Contraction.cpp
  cpu/CpuTarget.cpp
  cpu/Depthwise.cpp
  cpu/HostFunction.cpp
  cpu/HostProgram.cpp
  cpu/Kernel.cpp
  cpu/Loops.cpp
  cpu/Machine.cpp
  cpu/NativeCode.cpp
  cpu/Rows.cpp
  cpu/Schedule.cpp
  cpu/Sequential.cpp
  cpu/Tile.cpp
  LINK IngotGraph IngotPlan IngotTargets)

ingot_library(IngotCuda
  cuda/Attention.cpp
  cuda/CudaTarget.cpp
  cuda/Depthwise.cpp
  cuda/Elements.cpp
  cuda/Fragments.cpp
  cuda/Gemm.cpp
  cuda/Gpu.cpp
  cuda/Kernel.cpp
  cuda/Ptx.cpp
  cuda/Rows.cpp
  cuda/Schedule.cpp
  cuda/Sequential.cpp
  cuda/Tiles.cpp
  cuda/Toolkit.cpp
  cuda/Warp.cpp
  LINK IngotGraph IngotPlan IngotTargets)
