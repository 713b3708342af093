# The tests that are programs. The others are scripts, and need no building.

add_subdirectory(runtime)
if(INGOT_BUILD_COMPILER)
  add_subdirectory(dialects)
  add_subdirectory(fuzz)
  add_subdirectory(passes)
  add_subdirectory(tools/verify)
endif()
