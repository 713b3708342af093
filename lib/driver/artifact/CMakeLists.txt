# The artifact writers. They need no LLVM, so the runtime's tests can pack modules with them.

ingot_embed(runtime.h.inc ${PROJECT_SOURCE_DIR}/include/ingot/runtime.h)

add_library(IngotArtifactWriter STATIC
  ArtifactWriter.cpp
  BareMetal.cpp
  CText.cpp
  HeaderEncoder.cpp
  LibraryHeader.cpp
  runtime.h.inc)
add_dependencies(IngotArtifactWriter IngotArtifactSchema)
target_link_libraries(IngotArtifactWriter PUBLIC IngotRuntime IngotSupport)
