coord_library(agent_coverage . agent_frameworks)
configure_file(coord_coverage.py ${COORD_BIN_DIR}/python/startup/coord_coverage.py COPYONLY)
configure_file(analyse.py ${COORD_BIN_DIR}/python/analyse/analyse.py COPYONLY)
