coord_library(coord_manifest manifest coord_model coord_os yaml-cpp Iconv::Iconv)
coord_library(coord_plan plan coord_manifest)
coord_library(coord_state state coord_model)
coord_library(coord_schedule schedule coord_state)
coord_library(coord_metrics metrics coord_schedule)
coord_library(coord_core core coord_metrics)
coord_library(coord_store store coord_metrics coord_os)
coord_library(coord_nodes nodes coord_core coord_wire PkgConfig::archive)
coord_library(coord_coverage coverage coord_workspace coord_coverage_formats)
add_subdirectory(page)
coord_library(coord_repro repro coord_launch coord_state coord_os)
coord_library(coord_report report coord_page coord_launch coord_workspace pugixml::pugixml PkgConfig::archive)
coord_library(coord_console console coord_report coord_core)
coord_library(coord_history history coord_workspace)
coord_library(coord_trends trends coord_history coord_page)
coord_library(coord_bisect bisect coord_workspace)
coord_library(coord_workspace workspace coord_store coord_wire)
coord_library(coord_init init coord_manifest)
coord_library(coord_slices slices coord_store coord_history coord_workspace)
coord_library(coord_run run coord_slices coord_plan coord_history coord_nodes coord_coverage coord_console)
coord_library(coord_cli cli coord_run coord_init coord_repro coord_trends coord_bisect CLI11::CLI11)
coord_program(coord cli/main.cpp coord_cli)
coord_optimise(-O1 coord_console coord_coverage coord_manifest coord_metrics coord_plan
  coord_run coord_slices coord_workspace)
coord_optimise(-Og coord_cli coord_init coord_repro)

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
