# cmake -B build -DCMAKE_PREFIX_PATH=<where Ingot is installed> && cmake --build build

cmake_minimum_required(VERSION 3.18)
project(Classify CXX)

if(NOT TARGET Ingot::runtime)
  find_package(Ingot REQUIRED)
endif()
find_package(PkgConfig REQUIRED)
pkg_check_modules(stb REQUIRED QUIET IMPORTED_TARGET stb) # Debian's libstb-dev decodes the JPEGs.

add_executable(classify classify.cpp)
target_compile_features(classify PRIVATE cxx_std_17)
target_link_libraries(classify PRIVATE Ingot::runtime PkgConfig::stb)
