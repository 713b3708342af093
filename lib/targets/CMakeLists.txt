ingot_library(IngotTargets
  common/Approximations.cpp
  common/Elements.cpp
  common/Elementwise.cpp
  common/Emitter.cpp
  common/Geometry.cpp
  common/KernelWords.cpp
  common/Llvm.cpp
  common/Numbers.cpp
  common/Permutes.cpp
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
  cpu/LoneQuery.cpp
  cpu/Loops.cpp
  cpu/Machine.cpp
  cpu/NativeCode.cpp
  cpu/Rows.cpp
  cpu/ScaledRow.cpp
  cpu/Schedule.cpp
  cpu/Sequential.cpp
  cpu/Tile.cpp
  cpu/Winograd.cpp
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

set(tosa_header ${CMAKE_CURRENT_BINARY_DIR}/npu/Tosa_generated.h)
add_custom_command(
  OUTPUT ${tosa_header}
  COMMAND ${INGOT_FLATC} --cpp --scoped-enums -o ${CMAKE_CURRENT_BINARY_DIR}/npu
          ${CMAKE_CURRENT_SOURCE_DIR}/npu/Tosa.fbs
  DEPENDS npu/Tosa.fbs
  VERBATIM)
add_custom_target(IngotTosaSchema DEPENDS ${tosa_header})

ingot_library(IngotNpu
  npu/Lowering.cpp
  npu/Npu.cpp
  npu/NpuTarget.cpp
  npu/Tosa.cpp
  npu/TosaFile.cpp
  npu/Vela.cpp
  npu/Windows.cpp
  LINK IngotGraph IngotPlan IngotTargets IngotSupport)
add_dependencies(IngotNpu IngotTosaSchema)
