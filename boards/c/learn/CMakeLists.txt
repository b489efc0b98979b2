# A whole program around `elman import --c --trainable`. It is built as the one above it is.

cmake_minimum_required(VERSION 3.19)
project(learn C)

add_executable(learn ../start.c main.c flash.c recordings.c)
add_subdirectory("${MODELS}" models)
target_link_libraries(learn PRIVATE models)

set_target_properties(learn PROPERTIES C_STANDARD 11 SUFFIX .elf)
target_compile_options(learn PRIVATE ${CPU} -Os -Wall -Wextra -Wpedantic -Werror)
target_link_options(learn PRIVATE ${CPU} -nostartfiles --specs=rdimon.specs
    LINKER:--defsym=ram_bytes=512K "-T${CMAKE_CURRENT_SOURCE_DIR}/../link.x"
    LINKER:--gc-sections,--fatal-warnings)
