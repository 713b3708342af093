add_executable(ingot
  Compile.cpp
  Main.cpp
  ModelOptions.cpp
  Quantize.cpp
  SampleFiles.cpp
  Verify.cpp
  verify/Blame.cpp
  verify/Compare.cpp
  verify/Diagnose.cpp
  verify/Excerpts.cpp
  verify/Expected.cpp
  verify/Lab.cpp
  verify/Reduce.cpp
  verify/Reproducer.cpp
  verify/Rewrites.cpp
  verify/Verification.cpp)
ingot_use_mlir(ingot)
target_link_libraries(ingot PRIVATE IngotDriver IngotGraph IngotPlan IngotPasses IngotQuantize
                                    IngotArtifactWriter IngotCommands)
# `--emit exe` copies the runner that lies beside the compiler.
add_dependencies(ingot ingot-run)
# Each of an NPU's command streams is tried as it is compiled.
add_dependencies(ingot ingot-npu-simulator)
