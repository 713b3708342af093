# The runtime: a static library for programs that embed it, and a shared one that exports only the
# C API. Both need nothing but the system's C and C++ libraries.

find_package(Threads REQUIRED)
find_program(INGOT_FLATC flatc REQUIRED)

set(schema_header ${CMAKE_CURRENT_BINARY_DIR}/Artifact_generated.h)
add_custom_command(
  OUTPUT ${schema_header}
  COMMAND ${INGOT_FLATC} --cpp --scoped-enums -o ${CMAKE_CURRENT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/Artifact.fbs
  DEPENDS Artifact.fbs
  VERBATIM)
add_custom_target(IngotArtifactSchema DEPENDS ${schema_header})

add_library(IngotRuntime STATIC
  Api.cpp
  Bindings.cpp
  Checksum.cpp
  Context.cpp
  Cores.cpp
  CpuFeatures.cpp
  Decoding.cpp
  Device.cpp
  DeviceList.cpp
  Devices.cpp
  ElfImage.cpp
  Gathering.cpp
  HostCode.cpp
  Manifest.cpp
  Memory.cpp
  Module.cpp
  Paths.cpp
  Reader.cpp
  Replays.cpp
  Replicas.cpp
  Simulators.cpp
  Staging.cpp
  ThreadPool.cpp
  Timeline.cpp
  cuda/CudaDevice.cpp
  cuda/CudaProgram.cpp
  cuda/Driver.cpp
  cuda/Gpu.cpp
  cuda/Versions.cpp
  npu/Driver.cpp
  npu/Extents.cpp
  npu/NpuDevice.cpp
  npu/NpuModule.cpp
  npu/Stream.cpp)
add_dependencies(IngotRuntime IngotArtifactSchema)
set_target_properties(IngotRuntime PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
# Most of it runs once or words an error, and is built for size. These run in every call.
if(NOT INGOT_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  target_compile_options(IngotRuntime PRIVATE -Oz -DNDEBUG)
  set_source_files_properties(Checksum.cpp ThreadPool.cpp PROPERTIES COMPILE_OPTIONS -O2)
  set_source_files_properties(Bindings.cpp Context.cpp Gathering.cpp PROPERTIES COMPILE_OPTIONS -Os)
endif()
target_compile_options(IngotRuntime PRIVATE -ffunction-sections -fdata-sections ${INGOT_NO_PATHS})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # Their helpers are in libgcc.a, which the compiler does not have when it links a model's library.
  target_compile_options(IngotRuntime PRIVATE -mno-outline-atomics)
endif()
set_source_files_properties(Api.cpp PROPERTIES
  COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(IngotRuntime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
add_library(IngotRuntimeShared SHARED $<TARGET_OBJECTS:IngotRuntime>)
add_library(Ingot::runtime ALIAS IngotRuntimeShared)
set_target_properties(IngotRuntimeShared PROPERTIES
  OUTPUT_NAME ingot_runtime
  SOVERSION 1
  LINK_DEPENDS ${exports})
target_link_libraries(IngotRuntimeShared PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# A model's library imports what this one does, so this keeps the code that only those use.
target_link_options(IngotRuntimeShared PRIVATE
  LINKER:--version-script=${exports},--gc-sections,--undefined=ingot_load_linked
  $<$<BOOL:${INGOT_HAS_LLD}>:LINKER:--icf=all>)
