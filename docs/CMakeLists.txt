# `ingot-docs` rewrites the reference pages from ODS. A test fails when they are out of date.

add_custom_target(ingot-docs
  COMMAND ${CMAKE_COMMAND} -DFROM=${PROJECT_BINARY_DIR} -DTO=${CMAKE_CURRENT_SOURCE_DIR}/reference
          -P ${PROJECT_SOURCE_DIR}/cmake/Reference.cmake
  VERBATIM)
add_dependencies(ingot-docs IngotGenerated)
