find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_subdirectory(support)
add_subdirectory(e2e)

# One program for each folder of unit/. Unoptimised, because they take longer to build than to run.
function(coord_unit_tests folder)
  string(REPLACE "/" "_" name ${folder}_test)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${COORD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE COORD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock_main rapidcheck)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=200")
endfunction()

coord_unit_tests(unit/common coord_wire)
coord_unit_tests(unit/manifest coord_manifest)
coord_unit_tests(unit/coordinator coord_workspace coord_cluster coord_report coord_coverage)
coord_unit_tests(unit/agent agent_core agent_frameworks agent_metrics)
