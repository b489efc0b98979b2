# A whole program around `elman import --c --updatable`. It is built as the one above it is.

cmake_minimum_required(VERSION 3.19)
project(update C)

add_executable(update ../start.c main.c flash.c)
add_subdirectory("${MODELS}" models)
target_link_libraries(update PRIVATE models)

set_target_properties(update PROPERTIES C_STANDARD 11 SUFFIX .elf)
target_compile_options(update PRIVATE ${CPU} -Os -Wall -Wextra -Wpedantic -Werror)
target_link_options(update PRIVATE ${CPU} -nostartfiles --specs=rdimon.specs
    "-T${CMAKE_CURRENT_SOURCE_DIR}/../link.x" LINKER:--gc-sections,--fatal-warnings)
