# Not in bin/, which holds what is shipped.
add_executable(stand-ins stand_ins.cpp)
target_link_libraries(stand-ins PRIVATE coord_wire)
add_executable(dry-runs dry_runs.cpp)
target_link_libraries(dry-runs PRIVATE coord_core)
add_executable(long-history long_history.cpp)
target_link_libraries(long-history PRIVATE coord_history)
add_custom_target(benchmarks DEPENDS stand-ins dry-runs long-history fake_nvml)
