# Flags for the build that `make fuzz` makes.

set(INGOT_SANITIZE address,undefined,fuzzer-no-link)
# Lines are enough for a report, and the checks of callees' and dynamic types cost more than they
# find. With recovery compiled in, one run can list all undefined behaviour.
add_compile_options(-O1 -gline-tables-only -fsanitize=${INGOT_SANITIZE} -fno-sanitize=function,vptr
                    -fsanitize-recover=undefined -D_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=${INGOT_SANITIZE} LINKER:--wrap=madvise,--wrap=mmap,--wrap=munmap)
