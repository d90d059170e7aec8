// The file of --baseline and --save-baseline: JSON with a value a line, in a fixed order.
#pragma once

#include "common/model/metrics.h"
#include "common/os/files.h"

namespace coord {

Result<Baseline> parse_baseline(std::string_view text);
std::string baseline_text(const Baseline& baseline);

Result<Baseline> read_baseline(const fs::path& file);
// As read_baseline, but a file that is absent or empty is yet to be made.
Result<Baseline> read_baseline_to_update(const fs::path& file);
// Replaces what the file has for each shard and model of `news`, and keeps the rest.
Result<> update_baseline(const fs::path& file, const Baseline& news);

}  // namespace coord
