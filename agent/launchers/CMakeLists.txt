# It links no C library, so that it loads into a program that has any.
add_library(coord-hostname MODULE preload/hostname.cpp)
set_target_properties(coord-hostname PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${COORD_BIN_DIR})
target_compile_options(coord-hostname PRIVATE -fno-sanitize=all -fno-stack-protector)
target_link_options(coord-hostname PRIVATE -nostdlib -fno-sanitize=all)
add_dependencies(coord-agent coord-hostname)
