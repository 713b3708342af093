# The artifact writer. It needs no LLVM, so the runtime's tests can pack modules with it.

add_library(IngotArtifactWriter STATIC ArtifactWriter.cpp)
add_dependencies(IngotArtifactWriter IngotArtifactSchema)
target_link_libraries(IngotArtifactWriter PUBLIC IngotRuntime IngotSupport)
