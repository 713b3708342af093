# A stand-in for Linux's driver of the Ethos-U, which runs command streams on the CPU.

add_library(ingot-npu-simulator SHARED
  Api.cpp
  Convolution.cpp
  Elementwise.cpp
  FeatureMap.cpp
  File.cpp
  Machine.cpp
  Output.cpp
  Pooling.cpp
  WeightOrder.cpp
  WeightStream.cpp
  Window.cpp)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
set_target_properties(ingot-npu-simulator PROPERTIES LINK_DEPENDS ${exports})
target_link_libraries(ingot-npu-simulator PRIVATE IngotRuntime)
target_link_options(ingot-npu-simulator PRIVATE LINKER:--version-script=${exports})
