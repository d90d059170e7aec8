// The ways in which a case, an attempt, a shard and a run can end.
#pragma once

#include "common/base/fields.h"

namespace coord {

// How a shard or an attempt ended, from best to worst. Only a shard is flaky; only an attempt is
// lost or cancelled.
enum class Outcome { Skipped, Passed, Flaky, NotRun, Lost, Cancelled, Failed, Crashed, TimedOut };
COORD_ENUM_NAMES(Outcome, "skipped", "passed", "flaky", "not_run", "lost", "cancelled", "failed",
                 "crashed", "timed_out")

constexpr bool is_green(Outcome outcome) { return outcome <= Outcome::Flaky; }
constexpr bool is_failure(Outcome outcome) { return outcome >= Outcome::Failed; }

// From best to worst.
enum class CaseOutcome { Skipped, Passed, NotRun, Failed };
COORD_ENUM_NAMES(CaseOutcome, "skipped", "passed", "not_run", "failed")

// From best to worst: where several hold, the last one counts.
enum class RunOutcome { Passed, Empty, Incomplete, Failed, Cancelled };
COORD_ENUM_NAMES(RunOutcome, "passed", "empty", "incomplete", "failed", "cancelled")

}  // namespace coord
