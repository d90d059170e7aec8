coord_library(agent_coverage . agent_frameworks coord_coverage_formats)
configure_file(coord_coverage.py ${COORD_BIN_DIR}/python/startup/coord_coverage.py COPYONLY)
configure_file(coord_sources.py ${COORD_BIN_DIR}/python/startup/coord_sources.py COPYONLY)
configure_file(analyse.py ${COORD_BIN_DIR}/python/analyse/analyse.py COPYONLY)
