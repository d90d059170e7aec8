function(coord_fuzzer name)
  coord_program(${name}_fuzz ${name}_fuzz.cpp ${ARGN})
  target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
endfunction()

coord_fuzzer(manifest coord_manifest)
coord_fuzzer(wire coord_wire coord_core)
coord_fuzzer(frameworks agent_frameworks)
coord_fuzzer(inventory coord_model)
