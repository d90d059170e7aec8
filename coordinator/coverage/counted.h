// Which of a shard's attempts its coverage is made of.
#pragma once

#include "coordinator/state/state.h"

namespace coord {

// Those of the last round of each part, so that what was retried, lost or resumed counts once.
std::vector<const Attempt*> counted_attempts(const Shard& shard);

// Why some of the shard's tests never ran, or not to their end. Empty if all did.
std::string why_unfinished(const Shard& shard);

}  // namespace coord
