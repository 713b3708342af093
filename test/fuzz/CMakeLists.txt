# The fuzz targets. With INGOT_FUZZ they are libFuzzer's programs, and otherwise they replay inputs.

find_package(ZLIB REQUIRED)
add_library(IngotFuzzing OBJECT Input.cpp Mutator.cpp)
target_include_directories(IngotFuzzing SYSTEM PRIVATE ${INGOT_PROTOZERO_INCLUDE})
target_link_libraries(IngotFuzzing PUBLIC ZLIB::ZLIB)
if(INGOT_FUZZ)
  target_sources(IngotFuzzing PRIVATE LibFuzzer.cpp)
  # Coverage of the mutator would only mislead and slow the fuzzer.
  target_compile_options(IngotFuzzing PRIVATE -fno-sanitize=all)
  target_link_options(IngotFuzzing PUBLIC -fsanitize=fuzzer)
else()
  target_sources(IngotFuzzing PRIVATE Replay.cpp)
  target_compile_options(IngotFuzzing PRIVATE -O0)
  # Nothing links it here, but it must still compile, and clang-tidy must see it.
  add_library(IngotLibFuzzerCheck OBJECT LibFuzzer.cpp)
endif()

function(add_fuzz_target name source)
  add_executable(ingot-fuzz-${name} targets/${source})
  target_link_libraries(ingot-fuzz-${name} PRIVATE IngotFuzzing ${ARGN})
endfunction()

add_fuzz_target(artifact Artifact.cpp IngotCommands)
add_fuzz_target(checkpoint Checkpoint.cpp IngotFrontends IngotGraph)
add_fuzz_target(model Model.cpp IngotFrontends IngotGraph)
add_fuzz_target(numpy Numpy.cpp IngotCommands)
add_fuzz_target(ranges Ranges.cpp ${INGOT_LLVM_LIBRARY})
ingot_use_mlir(ingot-fuzz-checkpoint)
ingot_use_mlir(ingot-fuzz-model)

target_include_directories(ingot-fuzz-ranges SYSTEM PRIVATE ${INGOT_LLVM_PREFIX}/include)
if(INGOT_FUZZ)
  # The rest of that library is Eigen's, which takes minutes to instrument.
  target_sources(ingot-fuzz-ranges PRIVATE ${PROJECT_SOURCE_DIR}/lib/quantize/Ranges.cpp
                                           ${PROJECT_SOURCE_DIR}/lib/quantize/Scheme.cpp)
else()
  target_link_libraries(ingot-fuzz-ranges PRIVATE IngotQuantize)
endif()
