coord_library(agent_core core coord_model)
coord_library(agent_gpu gpu coord_model coord_os ${CMAKE_DL_LIBS})
coord_library(agent_process process coord_launch coord_os)
coord_library(agent_leases leases agent_core agent_gpu agent_process)
coord_library(agent_workspace workspace agent_process coord_wire)
coord_library(agent_frameworks frameworks agent_workspace pugixml::pugixml)
coord_library(agent_launchers launchers agent_process)
coord_library(agent_preload preload agent_process)
add_subdirectory(coverage)
add_subdirectory(probe)
coord_library(agent_metrics metrics agent_process)
coord_library(agent_hangs hangs agent_process)
coord_library(agent_doctor doctor agent_gpu agent_hangs ${CMAKE_DL_LIBS})
coord_library(agent_attempt attempt agent_launchers agent_coverage agent_metrics agent_preload
  agent_leases agent_hangs)
coord_library(agent_session session agent_attempt spdlog::spdlog)
coord_library(agent_cli cli agent_session agent_doctor CLI11::CLI11)
coord_program(coord-agent cli/main.cpp agent_cli)
coord_program(coord-keeper process/keeper_main.cpp agent_process)
coord_program(coord-inspect hangs/inspect_main.cpp agent_hangs)
coord_program(coord-mpi launchers/mpi_main.cpp agent_process)
add_dependencies(coord-agent coord-inspect)
add_subdirectory(containers)
coord_loadable(coord-hostname launchers/preload/hostname.cpp)
coord_loadable(coord-heap preload/heap/heap.cpp)
coord_optimise(-O1 agent_attempt agent_core agent_frameworks agent_gpu agent_leases agent_session
  agent_workspace)
coord_optimise(-Og agent_cli agent_containers agent_coverage agent_doctor agent_hangs agent_launchers
  agent_metrics agent_preload)

# Each use has a folder of its own, since the folder goes on a test's PYTHONPATH.
foreach(script frameworks/coord_pytest.py frameworks/coord_pytest_cases.py
    frameworks/coord_pytest_dependencies.py frameworks/coord_pytest_discovery.py
    frameworks/coord_pytest_events.py frameworks/coord_pytest_options.py
    frameworks/coord_pytest_selection.py frameworks/coord_pytest_session.py frameworks/coord_wire.py
    preload/coord_preload.py preload/coord_exit.py preload/coord_forking.py
    preload/coord_learning.py preload/coord_meddling.py
    preload/coord_premises.py preload/coord_shelf.py
    preload/coord_wishes.py)
  cmake_path(GET script FILENAME name)
  configure_file(${script} ${COORD_BIN_DIR}/python/pytest/${name} COPYONLY)
endforeach()
foreach(script hangs/sitecustomize.py hangs/coord_flight.py hangs/coord_stacks.py)
  cmake_path(GET script FILENAME name)
  configure_file(${script} ${COORD_BIN_DIR}/python/startup/${name} COPYONLY)
endforeach()
