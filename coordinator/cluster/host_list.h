// The small languages of --ssh and --slurm.
#pragma once

#include <map>
#include <optional>

#include "common/base/duration.h"
#include "common/base/result.h"
#include "common/base/text.h"

namespace coord {

inline constexpr std::size_t kMaxHosts = 4096;

// Expands "gpu[01-04,7],me@big", which is also how Slurm writes nodes. No result can be taken for
// an option or means anything to a shell, and no host comes twice.
Result<Strings> parse_host_list(std::string_view text);

// "me@big" gives "big".
std::string host_of(std::string_view destination);

// Splits as a shell does, with quotes and backslashes, and expands nothing.
Result<Strings> split_shell_words(std::string_view text);

// Slurm's "[DAYS-][HOURS:]MINUTES:SECONDS". None for UNLIMITED and the like.
std::optional<Duration> parse_slurm_time(std::string_view text);

// How many GPUs a job has on each node, from `scontrol --details show job`.
std::map<std::string, int> parse_granted_gpus(std::string_view text);

}  // namespace coord
