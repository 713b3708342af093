# A stand-in for NVIDIA's driver library, which runs PTX on the CPU. It needs no CUDA toolkit.

find_package(Threads REQUIRED)

add_library(ingot-cuda-simulator SHARED
  driver/Contexts.cpp
  driver/Driver.cpp
  driver/Graphs.cpp
  driver/Memory.cpp
  driver/Modules.cpp
  driver/Statistics.cpp
  driver/Streams.cpp
  instructions/Access.cpp
  instructions/Bits.cpp
  instructions/Collective.cpp
  instructions/Conversion.cpp
  instructions/Float.cpp
  instructions/Formats.cpp
  instructions/Integer.cpp
  instructions/Matrix.cpp
  instructions/Request.cpp
  instructions/Selection.cpp
  machine/Block.cpp
  machine/Counters.cpp
  machine/GlobalMemory.cpp
  machine/Grid.cpp
  machine/SharedMemory.cpp
  ptx/Decoder.cpp
  ptx/Flow.cpp
  ptx/KernelBuilder.cpp
  ptx/Module.cpp
  ptx/Registers.cpp
  ptx/Tokens.cpp)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
set_target_properties(ingot-cuda-simulator PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  LINK_DEPENDS ${exports})
# The host must not fuse a product and a sum that the PTX rounds separately.
target_compile_options(ingot-cuda-simulator PRIVATE -ffp-contract=off -fno-math-errno)
if(INGOT_SANITIZE)
  # Its callers declare the driver's C interface for themselves, with other names for its types.
  target_compile_options(ingot-cuda-simulator PRIVATE -fno-sanitize=function)
endif()
target_link_libraries(ingot-cuda-simulator PRIVATE Threads::Threads)
# Like the real driver, it stays loaded. Its calls to itself must not reach a real driver.
target_link_options(ingot-cuda-simulator PRIVATE
  LINKER:--version-script=${exports} LINKER:-z,nodelete LINKER:-Bsymbolic)
