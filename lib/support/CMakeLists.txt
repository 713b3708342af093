# Small utilities that depend on nothing, so that the compiler and the runner can both use them.

find_package(Threads REQUIRED)

add_library(IngotSupport STATIC AtomicFile.cpp Printable.cpp Progress.cpp Spelling.cpp Zip.cpp)
target_compile_options(IngotSupport PRIVATE ${INGOT_NO_PATHS})
target_link_libraries(IngotSupport PUBLIC Threads::Threads)
