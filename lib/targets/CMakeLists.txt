ingot_library(IngotTargets
  common/Elements.cpp
  common/Elementwise.cpp
  common/Emitter.cpp
  common/Numbers.cpp
  common/Reductions.cpp
  LINK IngotGraph IngotPlan)

ingot_library(IngotCpu
  cpu/Attention.cpp
  cpu/Contraction.cpp
  cpu/CpuTarget.cpp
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
