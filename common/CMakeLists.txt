coord_library(coord_base base
  fmt::fmt tl::expected nlohmann_json::nlohmann_json PkgConfig::re2 PkgConfig::sodium)
set_source_files_properties(base/version.cpp PROPERTIES
  COMPILE_DEFINITIONS COORD_VERSION="${PROJECT_VERSION}")
coord_library(coord_model model coord_base)
coord_library(coord_launch launch coord_model)
coord_library(coord_os os coord_base Threads::Threads SQLite::SQLite3)
coord_library(coord_coverage_formats coverage coord_os)
coord_library(coord_wire wire coord_model coord_os PkgConfig::zmq PkgConfig::zstd)
