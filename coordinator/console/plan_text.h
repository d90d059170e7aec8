// The output of `coord plan`, from the state of a dry run.
#pragma once

#include "coordinator/state/state.h"

namespace coord {

std::string plan_as_text(const State& state);
std::string plan_as_json(const State& state);

}  // namespace coord
