# protozero's headers throw, so the writer alone is built with exceptions.
add_library(IngotOnnxWriter OBJECT onnx/Writer.cpp)
target_include_directories(IngotOnnxWriter SYSTEM PRIVATE ${INGOT_PROTOZERO_INCLUDE})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources onnx/Writer.cpp)
ingot_library(IngotExporters ${sources} LINK IngotGraph IngotPasses IngotOnnxWriter IngotSupport)
