find_library(INGOT_LLD_ELF lldELF PATHS ${INGOT_LLVM_PREFIX}/lib NO_DEFAULT_PATH REQUIRED)
find_library(INGOT_LLD_COMMON lldCommon PATHS ${INGOT_LLVM_PREFIX}/lib NO_DEFAULT_PATH REQUIRED)

# LLD is large and static, so it has a library of its own that is rarely linked again.
ingot_library(IngotLinker Linker.cpp LINK IngotSupport ${INGOT_LLD_ELF} ${INGOT_LLD_COMMON} z zstd)
target_link_options(IngotLinker PRIVATE LINKER:--exclude-libs,ALL)

ingot_library(IngotDriver
  AuditedNpu.cpp
  Backends.cpp
  Batching.cpp
  Code.cpp
  Compilation.cpp
  Compiler.cpp
  Diagnostics.cpp
  Handovers.cpp
  LoadedModel.cpp
  NativeEvaluator.cpp
  Package.cpp
  Pipeline.cpp
  quantize/Calibration.cpp
  quantize/Judge.cpp
  quantize/Moments.cpp
  quantize/Parts.cpp
  quantize/Quantizer.cpp
  quantize/Report.cpp
  quantize/Workbench.cpp
  LINK IngotGraph IngotPlan IngotPasses IngotFrontends IngotTargets IngotCpu IngotCuda IngotNpu
       IngotQuantize IngotExporters IngotLinker IngotArtifactWriter)
