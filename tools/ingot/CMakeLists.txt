add_library(IngotMain OBJECT
  Compile.cpp
  Main.cpp
  ModelOptions.cpp
  Outputs.cpp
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
ingot_use_mlir(IngotMain)
add_dependencies(IngotMain IngotArtifactSchema)

# The program on the shared libraries, whose functions a test can replace.
function(ingot_add_dynamic_compiler name)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE IngotMain IngotDriver IngotGraph IngotPlan IngotPasses
                                        IngotQuantize IngotArtifactWriter IngotCommands)
endfunction()

if(INGOT_SANITIZE)
  ingot_add_dynamic_compiler(ingot)
else()
  # The same objects with only the parts of LLVM that they use, so it starts at once, and installs.
  get_property(objects GLOBAL PROPERTY INGOT_LIBRARIES)
  list(TRANSFORM objects REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
  file(GLOB archives ${INGOT_LLVM_PREFIX}/lib/libMLIR*.a ${INGOT_LLVM_PREFIX}/lib/libLLVM*.a)

  # For link-time optimisation, which is never used here, LLD names Polly and starts every one of
  # LLVM's back ends. Empty functions in their place halve the program.
  file(STRINGS ${INGOT_LLVM_PREFIX}/include/llvm/Config/Targets.def unused REGEX "^LLVM_TARGET\\(")
  list(TRANSFORM unused REPLACE "^LLVM_TARGET\\((.*)\\).*" "LLVMInitialize\\1")
  list(FILTER unused EXCLUDE REGEX "(X86|AArch64|NVPTX)$")
  set(empty "void _Z18getPollyPluginInfov(void) { __builtin_trap(); }\n")
  foreach(prefix IN LISTS unused)
    foreach(part Target TargetInfo TargetMC AsmPrinter AsmParser)
      string(APPEND empty "void ${prefix}${part}(void) {}\n")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT Unused.c CONTENT "${empty}")

  add_executable(ingot Unused.c $<TARGET_OBJECTS:IngotMain> ${objects})
  target_link_libraries(ingot PRIVATE IngotProtobufReaders IngotOnnxWriter
                        IngotArtifactWriter IngotCommands ${INGOT_LLD_ELF} ${INGOT_LLD_COMMON}
                        ${archives} -l:libz.a -l:libzstd.a)
  # At a fixed address, LLVM's tables need no relocating at each start.
  target_link_options(ingot PRIVATE -no-pie LINKER:--gc-sections,--as-needed)
endif()
# Executables and libraries are made of the runtime that lies beside the compiler. Each of an NPU's
# command streams is tried as it is compiled.
add_dependencies(ingot ingot-run IngotRuntimeShared ingot-npu-simulator)
