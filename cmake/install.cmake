# pip puts a wheel's data under the environment's prefix.
if(SKBUILD)
  install(DIRECTORY ${COORD_BIN_DIR}/ DESTINATION ${SKBUILD_DATA_DIR}/lib/coord
    USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
  install(DIRECTORY ${COORD_SHARE_DIR}/ DESTINATION ${SKBUILD_DATA_DIR}/share)
  install(PROGRAMS packaging/coord.sh DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME coord)
  return()
endif()

include(GNUInstallDirs)

# The folder stays whole, since --ssh copies it and containers mount it. It is copied as it was
# built: install(TARGETS) would pad each RPATH with an empty entry, which means the current folder.
set(folder lib/coord)
install(DIRECTORY ${COORD_BIN_DIR}/ DESTINATION ${folder} USE_SOURCE_PERMISSIONS
  PATTERN __pycache__ EXCLUDE)

cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/link)
file(CREATE_LINK ${folder}/coord ${PROJECT_BINARY_DIR}/link/coord SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/link/coord TYPE BIN)

install(DIRECTORY ${COORD_SHARE_DIR}/ TYPE DATA)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs manifests TYPE DOC)
