// The failures that `known_failures` doesn't excuse, each with the attempt in which it happened.
#pragma once

#include "coordinator/state/state.h"

namespace coord {

struct FailedCase {
  Case result;
  const Attempt* attempt = nullptr;  // Null if the shard failed without one.
  // True if it stands for the process or the shard, and not for a case that a framework reported.
  bool is_whole = false;
};

// Also true for an attempt that was cancelled after a case had failed.
bool has_failed(const Attempt& attempt);

// The failures that stand after all retries.
std::vector<FailedCase> failed_cases_of(const Shard& shard);
// The failures of one failed attempt.
std::vector<FailedCase> failed_cases_in(const Shard& shard, const Attempt& attempt);

// The attempt that explains the shard's failure. Null if none failed.
const Attempt* telling_attempt(const Shard& shard);
// The last attempt in which the case failed, or else ran. May be null.
const Attempt* attempt_with_case(const Shard& shard, std::string_view id);

// False for what stands for a whole file or command.
bool is_single_case(const ShardSpec& spec, std::string_view id);
// "unit/test_io.py::test_read", "Io.Read in unit/io_test", or the shard's id. Not escaped.
std::string case_name(const ShardSpec& spec, std::string_view id);

}  // namespace coord
