# What `cmake --install` and the wheel hold. The layout is fixed, since the compiler finds the
# runtime by it, and nothing in it names its own prefix, so it can be moved.

include(CMakePackageConfigHelpers)

set_target_properties(IngotRuntimeShared PROPERTIES EXPORT_NAME runtime)
set_target_properties(IngotRuntime PROPERTIES EXPORT_NAME runtime_static)
foreach(library IngotRuntime IngotRuntimeShared)
  target_include_directories(${library} INTERFACE $<INSTALL_INTERFACE:include>)
endforeach()
# For a project that has only C.
target_link_libraries(IngotRuntime INTERFACE $<INSTALL_INTERFACE:stdc++> $<INSTALL_INTERFACE:m>)

install(TARGETS IngotRuntime IngotRuntimeShared EXPORT Ingot DESTINATION lib COMPONENT runtime)
install(DIRECTORY include/ingot DESTINATION include COMPONENT runtime)
install(EXPORT Ingot FILE IngotTargets.cmake NAMESPACE Ingot:: DESTINATION lib/cmake/Ingot
        COMPONENT runtime)
# Every release keeps the programs of those before it working.
write_basic_package_version_file(IngotConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/package/IngotConfig.cmake ${PROJECT_BINARY_DIR}/IngotConfigVersion.cmake
        DESTINATION lib/cmake/Ingot COMPONENT runtime)
configure_file(cmake/package/ingot.pc.in ingot.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ingot.pc DESTINATION lib/pkgconfig COMPONENT runtime)
install(FILES LICENSE NOTICE DESTINATION share/doc/ingot COMPONENT runtime)
# The licences of what NOTICE lists, as Debian ships them.
foreach(package libflatbuffers-dev libxxhash-dev libabsl-dev nlohmann-json3-dev zlib1g-dev
                libminizip-dev llvm-22-dev libeigen3-dev libprotozero-dev libzstd-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION share/doc/ingot/licences
          RENAME ${package} COMPONENT runtime OPTIONAL)
endforeach()

if(INGOT_BUILD_TOOLS)
  install(TARGETS ingot-run DESTINATION bin COMPONENT runtime)
  install(TARGETS ingot-cuda-simulator ingot-npu-simulator DESTINATION lib COMPONENT simulators)
endif()

if(NOT INGOT_BUILD_COMPILER)
  return()
endif()
install(TARGETS ingot DESTINATION bin COMPONENT compiler)

# Executables and libraries for AArch64 are made from a runtime for it.
set(INGOT_CROSS_RUNTIME AUTO CACHE STRING "Whether to build the AArch64 runtime: ON, OFF or AUTO")
set(crosses ${INGOT_CROSS_RUNTIME})
if(crosses STREQUAL AUTO)
  set(crosses OFF)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND EXISTS /usr/aarch64-linux-gnu/include/c++)
    execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/unpack-arm64-libraries.sh
                            ${PROJECT_BINARY_DIR}/aarch64/debian
                    RESULT_VARIABLE status)
    if(status EQUAL 0)
      set(crosses ON)
    else()
      message(WARNING "The AArch64 libraries did not download; run cmake again to try once more")
    endif()
  endif()
endif()
if(NOT crosses)
  message(STATUS "The AArch64 runtime is left out, so only modules can be cross-compiled")
  return()
endif()
include(ExternalProject)
set(kit ${PROJECT_BINARY_DIR}/lib/ingot/aarch64)
ExternalProject_Add(runtime-aarch64
  PREFIX aarch64-steps
  SOURCE_DIR ${PROJECT_SOURCE_DIR}
  BINARY_DIR aarch64
  CMAKE_ARGS --toolchain ${PROJECT_SOURCE_DIR}/cmake/Aarch64.cmake -DCMAKE_INSTALL_MESSAGE=NEVER
             -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} -DINGOT_BUILD_COMPILER=OFF
             -DINGOT_BUILD_TESTS=OFF
             # The environment's CC, CXX and flags are for this machine.
             -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
             -DCMAKE_C_FLAGS= -DCMAKE_CXX_FLAGS=
  BUILD_COMMAND ${CMAKE_COMMAND} --build . --target IngotRuntimeShared ingot-run
  BUILD_ALWAYS ON
  INSTALL_COMMAND ${CMAKE_COMMAND} --install . --component runtime --prefix ${kit}
  LOG_CONFIGURE ON
  LOG_BUILD ON
  LOG_INSTALL ON
  LOG_OUTPUT_ON_FAILURE ON)
install(DIRECTORY ${kit} DESTINATION lib/ingot USE_SOURCE_PERMISSIONS COMPONENT compiler)
