# The arithmetic of quantization. It knows no IR, and loops over whole tensors, so unlike the rest
# of the compiler it is optimised in full.
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)

add_library(IngotQuantize SHARED
  Budget.cpp
  Gptq.cpp
  Grid.cpp
  Observers.cpp
  Ranges.cpp
  Scheme.cpp
  Smoothing.cpp
  Weights.cpp)
set_property(GLOBAL APPEND PROPERTY INGOT_LIBRARIES IngotQuantize)
target_include_directories(IngotQuantize SYSTEM PRIVATE ${INGOT_LLVM_PREFIX}/include)
target_compile_definitions(IngotQuantize PRIVATE EIGEN_NO_DEBUG EIGEN_MPL2_ONLY)
target_link_libraries(IngotQuantize
  PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json ${INGOT_LLVM_LIBRARY})
