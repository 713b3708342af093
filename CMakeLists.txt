cmake_minimum_required(VERSION 3.25)

# The toolchain is chosen before project() so that a plain `cmake -B build` picks it too.
if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  set(CMAKE_C_COMPILER clang-22)
  set(CMAKE_CXX_COMPILER clang++-22)
endif()
project(Ingot VERSION 0.1.0 LANGUAGES C CXX)

option(INGOT_BUILD_COMPILER "Build the compiler, which needs MLIR, beside the runtime" ON)
option(INGOT_BUILD_TESTS "Build the unit tests" ON)
set(INGOT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Toolchain.cmake)

add_subdirectory(runtime)
add_subdirectory(lib/support)
add_subdirectory(lib/driver/artifact)
add_subdirectory(tools/ingot-run)
add_subdirectory(tools/simulators/cuda)
add_subdirectory(tools/simulators/npu)

if(INGOT_BUILD_COMPILER)
  include(cmake/Mlir.cmake)
  add_subdirectory(dialects)
  add_subdirectory(lib/frontends)
  add_subdirectory(lib/targets)
  add_subdirectory(lib/quantize)
  add_subdirectory(passes)
  add_subdirectory(lib/driver)
  add_subdirectory(tools/ingot)
  add_subdirectory(tools/ingot-opt)
  add_subdirectory(python)
  add_subdirectory(docs)
endif()

if(INGOT_BUILD_TESTS)
  add_subdirectory(test)
endif()
