coord_library(coord_manifest manifest coord_model coord_os yaml-cpp)
coord_library(coord_core core coord_model)
coord_library(coord_store store coord_core coord_os)
coord_library(coord_cluster cluster coord_core coord_wire PkgConfig::archive)
coord_library(coord_coverage coverage coord_workspace coord_coverage_formats)
add_subdirectory(page)
coord_library(coord_repro repro coord_core coord_os)
coord_library(coord_report report coord_page coord_store pugixml::pugixml PkgConfig::archive)
coord_library(coord_history history coord_core coord_os)
coord_library(coord_workspace workspace coord_store coord_wire)
coord_library(coord_starter starter coord_manifest)
coord_library(coord_cli cli coord_starter coord_history coord_workspace
  coord_cluster coord_coverage coord_report coord_repro CLI11::CLI11)
coord_program(coord cli/main.cpp coord_cli)

# What coord says about itself, laid out as under a prefix's share/.
if(NOT COORD_FUZZ)
  foreach(entry "schema=coord/schema.json" "man=man/man1/coord.1"
      "completions bash=bash-completion/completions/coord"
      "completions fish=fish/vendor_completions.d/coord.fish"
      "completions zsh=zsh/site-functions/_coord")
    string(REGEX MATCH "(.*)=((.*)/.*)" entry ${entry})
    separate_arguments(words UNIX_COMMAND ${CMAKE_MATCH_1})
    add_custom_command(TARGET coord POST_BUILD VERBATIM
      COMMAND ${CMAKE_COMMAND} -E make_directory ${COORD_SHARE_DIR}/${CMAKE_MATCH_3}
      COMMAND coord ${words} > ${COORD_SHARE_DIR}/${CMAKE_MATCH_2})
  endforeach()
endif()
