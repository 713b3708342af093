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
  Device.cpp
  DeviceList.cpp
  Devices.cpp
  Gathering.cpp
  HostCode.cpp
  Manifest.cpp
  Memory.cpp
  Module.cpp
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
set_source_files_properties(Api.cpp PROPERTIES
  COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(IngotRuntime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
add_library(IngotRuntimeShared SHARED $<TARGET_OBJECTS:IngotRuntime>)
set_target_properties(IngotRuntimeShared PROPERTIES
  OUTPUT_NAME ingot_runtime
  SOVERSION 1
  LINK_DEPENDS ${exports})
target_link_libraries(IngotRuntimeShared PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(IngotRuntimeShared PRIVATE LINKER:--version-script=${exports})
