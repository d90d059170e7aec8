// Reads the values of --ssh, --ssh-args and --slurm-args.
#pragma once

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

}  // namespace coord
