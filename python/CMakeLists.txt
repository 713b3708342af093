# The Python package: its extension, and the programs and libraries that lie inside it.
#
# `pip install` makes a wheel of it. Any other build links the same layout together in
# build/python/ingot, once `make setup` has put nanobind into .venv.

if(NOT SKBUILD)
  file(GLOB nanobind_config CONFIGURE_DEPENDS
       ${PROJECT_SOURCE_DIR}/.venv/lib/python3*/site-packages/nanobind/cmake/nanobind-config.cmake)
  if(NOT nanobind_config)
    message(STATUS "The Python package is left out until `make setup` has run")
    return()
  endif()
  list(GET nanobind_config 0 nanobind_config)
  cmake_path(GET nanobind_config PARENT_PATH nanobind_DIR)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(IngotPython NB_SUPPRESS_WARNINGS NOMINSIZE
  native/Arrays.cpp
  native/Binding.cpp
  native/Context.cpp
  native/Module.cpp)
target_link_libraries(IngotPython PRIVATE IngotRuntime)
# Loading the system's C++ library would shut out the newer one that a conda's PyTorch needs.
target_link_options(IngotPython PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
set(package ${CMAKE_CURRENT_BINARY_DIR}/ingot)
set_target_properties(IngotPython PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
add_dependencies(IngotPython ingot ingot-cuda-simulator ingot-npu-simulator)

if(SKBUILD)
  # The package's folder is the prefix of a whole installation.
  install(TARGETS IngotPython DESTINATION .)
  file(GLOB licence ${nanobind_DIR}/../../nanobind-*.dist-info/licenses/LICENSE)
  install(FILES ${licence} DESTINATION share/doc/ingot/licences RENAME nanobind)
else()
  file(MAKE_DIRECTORY ${package})
  file(GLOB sources CONFIGURE_DEPENDS ingot/*.py*)
  foreach(path ${sources} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
    cmake_path(GET path FILENAME name)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${package})
    file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
  endforeach()
  # What pip would write from pyproject.toml, so that torch.compile finds the back end.
  set(info ${CMAKE_CURRENT_BINARY_DIR}/ingot.dist-info)
  file(WRITE ${info}/METADATA "Metadata-Version: 2.1\nName: ingot\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE ${info}/entry_points.txt "[torch_dynamo_backends]\ningot = ingot._backend:backend\n")
endif()
