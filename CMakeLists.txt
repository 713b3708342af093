cmake_minimum_required(VERSION 3.25)

# The toolchain is chosen before project() so that a plain `cmake -B build` picks it too. The runtime
# alone builds with GCC as well.
find_program(INGOT_CLANG clang++-22)
if(INGOT_CLANG AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  set(CMAKE_C_COMPILER clang-22)
  set(CMAKE_CXX_COMPILER clang++-22)
endif()
project(Ingot VERSION 0.1.0 LANGUAGES C CXX)

include(CMakeDependentOption)
option(INGOT_BUILD_TOOLS "Build more than the runtime's libraries" ON)
cmake_dependent_option(INGOT_BUILD_COMPILER "Build the compiler, which needs MLIR" ON
                       INGOT_BUILD_TOOLS OFF)
cmake_dependent_option(INGOT_BUILD_TESTS "Build the unit tests" ON INGOT_BUILD_TOOLS OFF)
option(INGOT_FUZZ "Build for libFuzzer, with AddressSanitizer and UBSan" OFF)
set(INGOT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Toolchain.cmake)
include(cmake/Embed.cmake)
if(INGOT_FUZZ)
  include(cmake/Fuzzing.cmake)
endif()

add_subdirectory(runtime)

if(INGOT_BUILD_TOOLS)
  add_subdirectory(lib/support)
  add_subdirectory(lib/driver/artifact)
  add_subdirectory(tools/ingot-run)
  add_subdirectory(tools/simulators/cuda)
  add_subdirectory(tools/simulators/npu)
endif()

if(INGOT_BUILD_COMPILER)
  include(cmake/Mlir.cmake)
  add_subdirectory(dialects)
  add_subdirectory(lib/frontends)
  add_subdirectory(lib/targets)
  add_subdirectory(lib/quantize)
  add_subdirectory(passes)
  add_subdirectory(lib/exporters)
  add_subdirectory(lib/driver)
  add_subdirectory(tools/ingot)
  add_subdirectory(tools/ingot-opt)
  add_subdirectory(python)
  add_subdirectory(docs)
endif()

if(INGOT_BUILD_TESTS)
  add_subdirectory(test)
  add_subdirectory(examples/classify)
endif()

if(NOT INGOT_SANITIZE)
  include(cmake/Install.cmake)
endif()
