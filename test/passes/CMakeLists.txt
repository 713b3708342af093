find_package(GTest CONFIG REQUIRED)

add_executable(ingot-pass-tests place/AssignmentTest.cpp)
ingot_use_mlir(ingot-pass-tests)
target_link_libraries(ingot-pass-tests PRIVATE IngotPasses GTest::gtest_main)
