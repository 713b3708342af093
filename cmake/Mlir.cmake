# Finds MLIR and defines how the compiler's libraries and TableGen files are built.

set(INGOT_LLVM_PREFIX /usr/lib/llvm-22 CACHE PATH "Where LLVM, MLIR and LLD 22 are installed")
find_library(INGOT_LLVM_LIBRARY LLVM PATHS ${INGOT_LLVM_PREFIX}/lib NO_DEFAULT_PATH REQUIRED)
find_library(INGOT_MLIR_LIBRARY MLIR PATHS ${INGOT_LLVM_PREFIX}/lib NO_DEFAULT_PATH REQUIRED)
find_program(INGOT_TABLEGEN mlir-tblgen PATHS ${INGOT_LLVM_PREFIX}/bin NO_DEFAULT_PATH REQUIRED)

add_library(IngotMlir INTERFACE)
target_include_directories(IngotMlir SYSTEM INTERFACE ${INGOT_LLVM_PREFIX}/include)
target_link_libraries(IngotMlir INTERFACE ${INGOT_MLIR_LIBRARY} ${INGOT_LLVM_LIBRARY})
# The compiler spends its time in LLVM, so its own code is built for a quick edit and test cycle.
target_compile_options(IngotMlir INTERFACE -O1 -fno-exceptions -fPIC -fvisibility-inlines-hidden
                       "SHELL:-Xclang -fno-pch-timestamp")

add_custom_target(IngotGenerated)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(IngotPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(IngotPrecompiled PRIVATE IngotMlir)
target_precompile_headers(IngotPrecompiled PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
add_dependencies(IngotPrecompiled IngotGenerated)

# Builds `target` against MLIR, with the precompiled header.
function(ingot_use_mlir target)
  target_link_libraries(${target} PRIVATE IngotMlir)
  target_precompile_headers(${target} REUSE_FROM IngotPrecompiled)
  # Without -fPIE or an export macro, the flags are those of the precompiled header.
  set_target_properties(${target} PROPERTIES DEFINE_SYMBOL "")
  get_target_property(kind ${target} TYPE)
  if(kind STREQUAL EXECUTABLE)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  endif()
  add_dependencies(${target} IngotGenerated)
endfunction()

# ingot_library(NAME SOURCES... [LINK LIBRARIES...])
# Shared and without undefined symbols, so that the linker enforces what may depend on what.
function(ingot_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" LINK)
  add_library(${name} SHARED ${ARG_UNPARSED_ARGUMENTS})
  ingot_use_mlir(${name})
  set_property(GLOBAL APPEND PROPERTY INGOT_LIBRARIES ${name})
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  if(NOT INGOT_SANITIZE)
    target_link_options(${name} PRIVATE LINKER:-z,defs)
  endif()
endfunction()

# ingot_tablegen(SOURCE OUTPUT FLAGS...)
function(ingot_tablegen source output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${INGOT_TABLEGEN} ${ARGN} -I ${PROJECT_SOURCE_DIR} -I ${INGOT_LLVM_PREFIX}/include
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${source}
    DEPFILE ${path}.d
    COMMENT "Generating ${output}")
  add_custom_target(Ingot-${output} DEPENDS ${path})
  add_dependencies(IngotGenerated Ingot-${output})
endfunction()
