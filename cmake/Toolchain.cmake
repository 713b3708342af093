# Flags shared by everything in the project: language, warnings, ccache and LLD.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
# A shared library whose headers did not change does not make its users link again.
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
endif()
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers)
# No path of this machine may reach the runtime, which is copied into users' binaries.
set(INGOT_NO_PATHS -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -ffile-prefix-map=${PROJECT_BINARY_DIR}/=)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-attributes -Wno-unknown-pragmas) # Hints for Clang's optimiser.
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=lld INGOT_HAS_LLD)
endif()
if(INGOT_HAS_LLD)
  add_link_options(-fuse-ld=lld)
endif()
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}) # Generated code.

if(INGOT_SANITIZE)
  # A report needs only lines, and these builds are made afresh far more often than they are run.
  add_compile_options(-O1 -gline-tables-only -fsanitize=${INGOT_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${INGOT_SANITIZE})
endif()

find_program(INGOT_CCACHE ccache)
if(INGOT_CCACHE)
  # The sloppiness is what ccache asks for to cache users of a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${INGOT_CCACHE})
endif()
