# The commands that work on a module, as a library that `ingot` shares, and the program `ingot-run`.

# ingot-run is copied into every standalone executable, so it links its dependencies statically.
# Debian's CMake package for abseil knows only the shared libraries, but pkg-config lists the
# archives too. They suit any executable, though not a shared library.
find_package(PkgConfig REQUIRED)
pkg_check_modules(runner REQUIRED QUIET absl_statusor absl_str_format minizip zlib)
find_package(nlohmann_json REQUIRED)
set(archives ${runner_STATIC_LIBRARIES})
list(REMOVE_DUPLICATES archives)
list(FILTER archives INCLUDE REGEX "^(absl_.*|minizip|z)$")
list(TRANSFORM archives REPLACE "(.+)" "-l:lib\\1.a")
if(NOT CMAKE_CROSSCOMPILING)
  # As plain flags, these folders stay out of the program's run-time search path.
  list(TRANSFORM runner_STATIC_LIBRARY_DIRS PREPEND -L)
  list(PREPEND archives ${runner_STATIC_LIBRARY_DIRS})
endif()

add_library(IngotCommands STATIC
  Array.cpp
  Bench.cpp
  CommandLine.cpp
  DeviceArrays.cpp
  Inputs.cpp
  Inspect.cpp
  Model.cpp
  Npy.cpp
  Npz.cpp
  Profile.cpp
  ProfileLimits.cpp
  ProfileTable.cpp
  ProfileTrace.cpp
  Run.cpp
  Summary.cpp
  ZipReader.cpp)
# Its loops measure the machine only if their sums stay in registers.
set_source_files_properties(ProfileLimits.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_compile_options(IngotCommands PRIVATE ${INGOT_NO_PATHS} -ffunction-sections)
target_link_libraries(IngotCommands
  PUBLIC IngotRuntime IngotSupport ${archives}
  PRIVATE nlohmann_json::nlohmann_json)

add_executable(ingot-run Main.cpp)
target_link_libraries(ingot-run PRIVATE IngotCommands)
target_compile_options(ingot-run PRIVATE ${INGOT_NO_PATHS})
target_link_options(ingot-run PRIVATE LINKER:--gc-sections,--as-needed)
if(NOT CMAKE_BUILD_TYPE AND NOT INGOT_SANITIZE)
  target_link_options(ingot-run PRIVATE LINKER:--strip-all)
endif()
