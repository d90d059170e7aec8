find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_subdirectory(support)
add_subdirectory(e2e)

# One program for each folder of unit/. Unoptimised, because they take longer to build than to run.
add_custom_target(unit_tests)
function(coord_unit_tests folder)
  string(REPLACE "/" "_" name ${folder}_test)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${COORD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE COORD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock_main rapidcheck)
  add_dependencies(unit_tests ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=200")
endfunction()

coord_unit_tests(unit/common coord_wire)
coord_unit_tests(unit/manifest coord_plan)
coord_unit_tests(unit/coordinator coord_workspace coord_nodes coord_console coord_coverage)
coord_unit_tests(unit/history coord_trends coord_bisect coord_slices)
coord_unit_tests(unit/agent agent_core agent_frameworks agent_gpu agent_metrics)

# Optimised like the product, since its worth is in the number of seeds.
file(GLOB sim_sources CONFIGURE_DEPENDS sim/*.cpp)
add_executable(sim_test ${sim_sources})
# The two sides' cores use some of the same names, so no unit may see both.
set_target_properties(sim_test PROPERTIES UNITY_BUILD ${COORD_UNITY} UNITY_BUILD_MODE GROUP)
set_source_files_properties(${sim_sources} PROPERTIES UNITY_GROUP coordinator)
set_source_files_properties(sim/pretend_agent.cpp sim/pretend_attempt.cpp sim/pretend_leases.cpp
  sim/pretend_session.cpp PROPERTIES UNITY_GROUP agent)
target_link_libraries(sim_test PRIVATE coord_nodes coord_store coord_history agent_core GTest::gmock_main)
add_test(NAME sim_test COMMAND sim_test)
