// Reads what squeue and scontrol print.
#pragma once

#include <map>
#include <optional>

#include "common/base/duration.h"
#include "common/base/text.h"

namespace coord {

// Slurm's "[DAYS-][HOURS:]MINUTES:SECONDS". None for UNLIMITED and the like.
std::optional<Duration> parse_slurm_time(std::string_view text);

// How many GPUs a job has on each node, from `scontrol --details show job`.
std::map<std::string, int> parse_granted_gpus(std::string_view text);

}  // namespace coord
