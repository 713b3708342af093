find_library(INGOT_LLD_ELF lldELF PATHS ${INGOT_LLVM_PREFIX}/lib NO_DEFAULT_PATH REQUIRED)
find_library(INGOT_LLD_COMMON lldCommon PATHS ${INGOT_LLVM_PREFIX}/lib NO_DEFAULT_PATH REQUIRED)

# LLD is large and static, so it has a library of its own that is rarely linked again.
ingot_library(IngotLinker link/Lld.cpp LINK ${INGOT_LLD_ELF} ${INGOT_LLD_COMMON} z zstd)
target_link_options(IngotLinker PRIVATE LINKER:--exclude-libs,ALL)

ingot_embed(report/page.html.inc report/page/page.html)
ingot_embed(report/page.css.inc report/page/page.css)
# They become one script, so each follows those that it needs as it loads.
set(scripts format dom data search charts layout painter graph details decisions quantization memory
            time summary main)
list(TRANSFORM scripts REPLACE ".+" "report/page/\\0.js")
ingot_embed(report/page.js.inc ${scripts})

ingot_library(IngotDriver
  AuditedNpu.cpp
  Backends.cpp
  Batching.cpp
  Code.cpp
  Compilation.cpp
  Compiler.cpp
  Deployable.cpp
  Diagnostics.cpp
  Handovers.cpp
  LoadedModel.cpp
  NativeEvaluator.cpp
  Package.cpp
  Pipeline.cpp
  Sites.cpp
  link/Library.cpp
  link/Linker.cpp
  link/RuntimeKit.cpp
  quantize/Calibration.cpp
  quantize/Judge.cpp
  quantize/Moments.cpp
  quantize/Parts.cpp
  quantize/Quantizer.cpp
  quantize/Report.cpp
  quantize/Workbench.cpp
  report/Casts.cpp
  report/Page.cpp
  report/Program.cpp
  report/Report.cpp
  report/Trace.cpp
  report/page.css.inc
  report/page.html.inc
  report/page.js.inc
  LINK IngotGraph IngotPlan IngotPasses IngotFrontends IngotTargets IngotCpu IngotCuda IngotNpu
       IngotQuantize IngotExporters IngotLinker IngotArtifactWriter)
