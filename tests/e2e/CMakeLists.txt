# GoogleTest binaries for coord to run. Some fail on purpose, so none is a CTest test.
function(coord_fixture name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fixtures)
endfunction()

coord_fixture(gtest_kinds fixtures/gtest_kinds.cpp)
coord_fixture(gtest_faults fixtures/gtest_faults.cpp)
coord_fixture(gtest_fifty fixtures/gtest_fifty.cpp)
coord_fixture(gtest_own_main fixtures/gtest_own_main.cpp)
coord_fixture(gtest_deadlock fixtures/gtest_deadlock.cpp)
target_compile_options(gtest_deadlock PRIVATE -g)

# A stand-in for the CUDA driver, which the tests put on LD_LIBRARY_PATH.
add_library(fake_cuda SHARED fixtures/fake_cuda.cpp)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake-cuda)

set(GTEST_SAMPLES_DIR /usr/src/googletest/googletest/samples CACHE PATH "GoogleTest's samples")
if(EXISTS ${GTEST_SAMPLES_DIR})
  add_compile_options(-w)
  add_library(gtest_sample_code STATIC
    ${GTEST_SAMPLES_DIR}/sample1.cc ${GTEST_SAMPLES_DIR}/sample2.cc ${GTEST_SAMPLES_DIR}/sample4.cc)
  foreach(number RANGE 1 9)
    coord_fixture(gtest_sample${number} ${GTEST_SAMPLES_DIR}/sample${number}_unittest.cc)
    target_link_libraries(gtest_sample${number} PRIVATE gtest_sample_code)
  endforeach()
endif()
