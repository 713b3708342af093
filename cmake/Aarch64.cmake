# A toolchain file for building the runtime for AArch64 Linux with Clang and Debian's cross libraries.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER_TARGET aarch64-linux-gnu)
set(CMAKE_CXX_COMPILER_TARGET aarch64-linux-gnu)
set(CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld)

# ingot-run's libraries. Their headers and pkg-config files are the same as this machine's.
if(NOT CMAKE_BINARY_DIR MATCHES CMakeScratch|CMakeTmp)
  set(libraries ${CMAKE_BINARY_DIR}/debian)
  execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/../scripts/unpack-arm64-libraries.sh ${libraries}
                  COMMAND_ERROR_IS_FATAL ANY)
  add_link_options(-L${libraries}/usr/lib/aarch64-linux-gnu)
endif()
