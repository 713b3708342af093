# What find_package(Ingot) gives:
#
#   Ingot::runtime, Ingot::runtime_static   the libraries of ingot/runtime.h and ingot/runtime.hpp
#   Ingot::ingot                            the compiler, if it was installed
#   ingot_add_model                         see below

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/IngotTargets.cmake")

# The runtime of another architecture lies inside the compiler's installation.
find_program(INGOT_COMPILER ingot NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
             PATHS "${CMAKE_CURRENT_LIST_DIR}/../../../bin"
                   "${CMAKE_CURRENT_LIST_DIR}/../../../../../../bin")
if(INGOT_COMPILER AND NOT TARGET Ingot::ingot)
  add_executable(Ingot::ingot IMPORTED)
  set_target_properties(Ingot::ingot PROPERTIES IMPORTED_LOCATION "${INGOT_COMPILER}")
endif()

# ingot_add_model(NAME MODEL [OPTIONS options...] [DEPENDS files...])
#
# Compiles MODEL as part of the build. A target that links NAME can include NAME.h. OPTIONS are those
# of `ingot compile`, with paths from the current source folder.
function(ingot_add_model name model)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" "" "OPTIONS;DEPENDS")
  if(ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "ingot_add_model: put OPTIONS before ${ARG_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT INGOT_COMPILER)
    message(FATAL_ERROR "ingot_add_model: this Ingot has only the runtime; set INGOT_COMPILER")
  endif()
  if(CMAKE_CROSSCOMPILING AND NOT "${ARG_OPTIONS}" MATCHES "--triple")
    list(APPEND ARG_OPTIONS --triple ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
  endif()
  get_filename_component(model "${model}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}-model")
  set(library "${folder}/lib${name}.a")
  string(MAKE_C_IDENTIFIER ${name} prefix)
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(
    OUTPUT "${library}" "${folder}/${prefix}.h"
    COMMAND "${INGOT_COMPILER}" compile "${model}" --emit static -o "${library}" ${ARG_OPTIONS}
    DEPENDS "${model}" "${INGOT_COMPILER}" ${ARG_DEPENDS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${name}"
    VERBATIM)
  add_custom_target(${name}-compile DEPENDS "${library}")
  add_library(${name} INTERFACE)
  add_dependencies(${name} ${name}-compile)
  target_include_directories(${name} INTERFACE "${folder}")
  target_link_libraries(${name} INTERFACE "${library}" stdc++ m)
endfunction()
