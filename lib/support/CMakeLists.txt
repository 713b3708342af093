# Small utilities that depend on nothing, so that the compiler and the runner can both use them.

find_package(Threads REQUIRED)

add_library(IngotSupport STATIC AtomicFile.cpp Printable.cpp Progress.cpp Zip.cpp)
target_link_libraries(IngotSupport PUBLIC Threads::Threads)
