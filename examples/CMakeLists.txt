find_package(GTest REQUIRED)

add_executable(sampling_test kernels/sampling.cpp kernels/sampling_test.cpp)
target_link_libraries(sampling_test PRIVATE GTest::gtest_main)

add_custom_target(examples DEPENDS sampling_test)
