# protozero reports malformed input by throwing, so the reader alone is built with exceptions.
add_library(IngotOnnxReader OBJECT onnx/Reader.cpp)
find_path(INGOT_PROTOZERO_INCLUDE protozero/pbf_reader.hpp REQUIRED)
target_include_directories(IngotOnnxReader SYSTEM PRIVATE ${INGOT_PROTOZERO_INCLUDE})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources onnx/Reader.cpp)
ingot_library(IngotFrontends ${sources} LINK IngotGraph IngotOnnxReader IngotSupport)
