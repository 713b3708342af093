# The artifact writers. They need no LLVM, so the runtime's tests can pack modules with them.

add_library(IngotArtifactWriter STATIC ArtifactWriter.cpp BareMetal.cpp)
add_dependencies(IngotArtifactWriter IngotArtifactSchema)
target_link_libraries(IngotArtifactWriter PUBLIC IngotRuntime IngotSupport)
