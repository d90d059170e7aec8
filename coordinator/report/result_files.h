#pragma once

#include "coordinator/store/layout.h"

namespace coord {

// So that no file of an earlier run is taken for this one's.
Result<> remove_old_outputs(const RunRules& rules);

// Whether the last run that wrote `failed_files` there wrote this text. The list has no mark of its
// own, so a note in the user's cache tells.
bool wrote_failed_files(const fs::path& file, std::string_view text);

// Writes every report, and the copies that `outputs` asks for. One that fails doesn't stop the
// rest.
std::vector<Error> write_result_files(const State& state, const fs::path& run_folder);

// Writes the reports of a run that isn't live again, and nothing outside its directory. Those of a
// run that broke off are never green.
std::vector<Error> rewrite_result_files(State state, const fs::path& run_folder);

}  // namespace coord
