// The variables of a batch job from which launchers and frameworks take their nodes and ranks. A
// test that saw those of its agent would leave the node and the GPUs that it was given.
#pragma once

#include <map>

#include "common/base/text.h"

namespace coord {

// Their names, as globs on ids.
const Strings& batch_variable_globs();
bool is_batch_variable(std::string_view name);

void drop_batch_variables(std::map<std::string, std::string>& env);

// What a test still gets of them: the job's id as COORD_JOB_ID, and those that `pass_env` names.
std::map<std::string, std::string> kept_of_batch_job(const std::map<std::string, std::string>& env,
                                                     const Strings& pass_env);

}  // namespace coord
