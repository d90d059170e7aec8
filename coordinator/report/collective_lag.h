// Which rank of a hang has fallen behind, by the collectives that PyTorch's flight recorder saw.
#pragma once

#include "common/base/text.h"
#include "common/model/rank_stacks.h"

namespace coord {

// A line for each process group whose ranks disagree, or else one for the default group.
Strings lag_lines(const std::vector<RankStacks>& nodes);

}  // namespace coord
