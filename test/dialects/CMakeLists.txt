find_package(GTest CONFIG REQUIRED)

add_executable(ingot-dialect-tests DimTest.cpp)
ingot_use_mlir(ingot-dialect-tests)
target_link_libraries(ingot-dialect-tests PRIVATE IngotGraph GTest::gtest_main)
