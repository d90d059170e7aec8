// report.html: the run as JSON, inside the page of coordinator/page.
#pragma once

#include "coordinator/store/layout.h"

namespace coord {

// For `coord report`, which has time: a cancelled run may be killed within seconds.
inline constexpr Duration kAmpleReadingTime = std::chrono::seconds(30);

struct PageOptions {
  bool is_live = false;
  // After so long, no further attempt gets parts of its logs in the page.
  Duration reading_time = std::chrono::milliseconds(500);
};

// The page's size is bounded. It says what it leaves out, and leaves out failures last.
Result<> write_page(const State& state, const fs::path& run_folder,
                    const PageOptions& options = {});

}  // namespace coord
