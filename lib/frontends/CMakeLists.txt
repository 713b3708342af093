# protozero reports malformed input by throwing, so the readers are built with exceptions.
file(GLOB_RECURSE readers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *Reader.cpp)
add_library(IngotProtobufReaders OBJECT ${readers})
find_path(INGOT_PROTOZERO_INCLUDE protozero/pbf_reader.hpp REQUIRED)
target_include_directories(IngotProtobufReaders SYSTEM PRIVATE ${INGOT_PROTOZERO_INCLUDE})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources ${readers})
find_package(nlohmann_json REQUIRED)
ingot_library(IngotFrontends ${sources} LINK IngotGraph IngotProtobufReaders IngotSupport
              nlohmann_json::nlohmann_json)
# That parser throws too.
set_source_files_properties(Json.cpp PROPERTIES COMPILE_OPTIONS -fexceptions
                                                SKIP_PRECOMPILE_HEADERS ON)
