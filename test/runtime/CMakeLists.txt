# One GoogleTest program for the runtime, the artifact writer, lib/support and ingot-run.

find_package(GTest CONFIG REQUIRED)

# These need neither the commands nor a simulator, and so are cheap to build for each sanitizer.
add_library(IngotCoreTests OBJECT ApiTest.cpp Fixtures.cpp FromC.c ThreadPoolTest.cpp)
set_target_properties(IngotCoreTests PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
# Optimising GoogleTest's macros takes longer than running the tests.
target_compile_options(IngotCoreTests PUBLIC -O0)
target_link_libraries(IngotCoreTests PUBLIC IngotArtifactWriter GTest::gmock GTest::gtest_main)
target_link_options(IngotCoreTests INTERFACE LINKER:--wrap=aligned_alloc,--wrap=mmap)
add_executable(ingot-core-tests EXCLUDE_FROM_ALL)
target_link_libraries(ingot-core-tests PRIVATE IngotCoreTests)

add_executable(ingot-stress Stress.cpp)
target_link_libraries(ingot-stress PRIVATE IngotRuntime)
target_link_options(ingot-stress PRIVATE LINKER:--wrap=mmap,--wrap=munmap)

add_executable(ingot-runtime-tests
  ArtifactTest.cpp
  CommandLineTest.cpp
  CommandsTest.cpp
  CoresTest.cpp
  CppApiTest.cpp
  CudaBindingTest.cpp
  CudaFixtures.cpp
  CudaGraphTest.cpp
  CudaLoadTest.cpp
  CudaServicesTest.cpp
  NpuTest.cpp
  NumpyTest.cpp
  ReplicasTest.cpp
  SupportTest.cpp
  TimelineTest.cpp)
target_link_libraries(ingot-runtime-tests PRIVATE IngotCoreTests IngotCommands)
target_link_options(ingot-runtime-tests PRIVATE LINKER:--wrap=ioctl,--wrap=open)
add_dependencies(ingot-runtime-tests ingot-run IngotRuntimeShared ingot-cuda-simulator
                 ingot-npu-simulator)

# A library for the tests to load, or to pack into modules as host code, as NAME.so.
function(add_test_library name source)
  add_library(IngotTest${name} MODULE ${source})
  set_target_properties(IngotTest${name} PROPERTIES
    PREFIX ""
    OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_definitions(IngotTest${name} PRIVATE ${ARGN})
  add_dependencies(ingot-runtime-tests IngotTest${name})
endfunction()

add_test_library(Lookup LookupProgram.cpp SCALE=1 ABI_STEP=0)
add_test_library(Doubled LookupProgram.cpp SCALE=2 ABI_STEP=0)
add_test_library(Future LookupProgram.cpp SCALE=1 ABI_STEP=1)
add_test_library(Resident LookupProgram.cpp SCALE=3 ABI_STEP=0)
target_link_options(IngotTestResident PRIVATE LINKER:-z,nodelete)
add_test_library(Gpu GpuProgram.cpp)
add_test_library(Spy Spy.cpp)
# It gives all of the driver's functions one type.
target_compile_options(IngotTestSpy PRIVATE -fno-sanitize=function)
add_dependencies(ingot-core-tests IngotRuntimeShared IngotTestLookup IngotTestDoubled
                 IngotTestResident)

# cuda-header.test insists on this check. Building it too lets clang-tidy see the file.
file(GLOB cuda_header CONFIGURE_DEPENDS
     ${PROJECT_SOURCE_DIR}/.venv/lib/python3*/site-packages/nvidia/cu13/include/cuda.h)
if(cuda_header)
  list(GET cuda_header 0 cuda_header)
  cmake_path(GET cuda_header PARENT_PATH cuda_include)
  add_library(IngotCudaHeaderCheck OBJECT Inputs/CudaHeader.cpp)
  target_include_directories(IngotCudaHeaderCheck SYSTEM PRIVATE ${cuda_include})
endif()
