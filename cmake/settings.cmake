set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# -O3 lengthens the build and gains nothing in a program that waits for others.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# The programs, their helpers and their scripts form one folder that can be copied anywhere.
set(COORD_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(COORD_SHARE_DIR ${PROJECT_BINARY_DIR}/share)
set(CMAKE_BUILD_RPATH "$ORIGIN")

add_compile_options(-Wall -Wextra -Wshadow -Werror=switch -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these inside std::string and std::optional (GCC bugs 105329 and 80635).
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
  # By default GCC collects its garbage from 128 MiB on, which takes a sixth of its time.
  add_compile_options(--param=ggc-min-heapsize=786432)
endif()
if(COORD_WERROR)
  add_compile_options(-Werror)
endif()
if(COORD_FUZZ)
  add_compile_options(-g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
add_link_options(LINKER:--as-needed)

# Makes the library of one folder from its .cpp files. A main.cpp or *_main.cpp is a program.
function(coord_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "[/_]main\\.cpp$")
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${COORD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARGN})
  if(name STREQUAL "coord_base")
    target_precompile_headers(${name} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.h)
  else()
    target_precompile_headers(${name} REUSE_FROM coord_base)
  endif()
endfunction()

# Less than -O2, for the build's sake: -O1 takes four fifths of the time, and suits code that mostly
# waits for the kernel; -Og takes half, and suits code that seldom runs.
function(coord_optimise level)
  foreach(target ${ARGN})
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:${level}>)
  endforeach()
endfunction()

# A library for the tests' own processes. It links no C library, so it loads beside any.
function(coord_loadable name source)
  add_library(${name} MODULE ${source})
  set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${COORD_BIN_DIR})
  target_compile_options(${name} PRIVATE -fno-sanitize=all -fno-stack-protector)
  target_link_options(${name} PRIVATE -nostdlib -fno-sanitize=all)
  add_dependencies(coord-agent ${name})
endfunction()

function(coord_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${COORD_BIN_DIR})
  target_precompile_headers(${name} REUSE_FROM coord_base)
  coord_optimise(-O1 ${name})
  # RPATH, unlike RUNPATH, also finds the libraries' own libraries in a copy of the folder. But it
  # overrides LD_LIBRARY_PATH, by which a site chooses the probe's MPI and CUDA.
  if(NOT name MATCHES "^coord-probe")
    target_link_options(${name} PRIVATE LINKER:--disable-new-dtags)
  endif()
endfunction()
