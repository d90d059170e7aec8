coord_library(agent_core core coord_model)
coord_library(agent_gpu gpu coord_model coord_os ${CMAKE_DL_LIBS})
coord_library(agent_process process coord_model coord_os)
coord_library(agent_workspace workspace agent_process)
coord_library(agent_frameworks frameworks agent_process pugixml::pugixml)
coord_library(agent_launchers launchers agent_process)
coord_library(agent_coverage coverage agent_frameworks)
coord_library(agent_cli cli agent_core agent_gpu agent_workspace agent_launchers agent_coverage
  coord_wire spdlog::spdlog CLI11::CLI11)
coord_program(coord-agent cli/main.cpp agent_cli)
coord_program(coord-keeper process/keeper_main.cpp agent_process)
coord_program(coord-mpi launchers/mpi_main.cpp agent_process)

# Each script has a folder of its own, since the folder goes on a test's PYTHONPATH.
configure_file(frameworks/coord_pytest.py ${COORD_BIN_DIR}/python/pytest/coord_pytest.py COPYONLY)
configure_file(coverage/sitecustomize.py ${COORD_BIN_DIR}/python/measure/sitecustomize.py COPYONLY)
configure_file(coverage/analyse.py ${COORD_BIN_DIR}/python/analyse/analyse.py COPYONLY)
