#include "common/model/known_failures.h"

#include <algorithm>

#include "common/base/glob.h"
#include "common/base/pattern.h"
#include "common/model/attempt.h"

namespace coord {

bool KnownFailure::covers_shard(std::string_view shard_id) const {
  return shard_glob.empty() || id_matches(shard_glob, shard_id);
}

bool KnownFailure::names(std::string_view shard_id, std::string_view case_id) const {
  return covers_shard(shard_id) && id_matches(case_glob, case_id);
}

const KnownFailure* find_excuse(const KnownFailures& entries, std::string_view shard_id,
                                const Case& failed) {
  if (failed.outcome != CaseOutcome::Failed) return nullptr;
  const auto entry_for = [&](const std::string& message, bool needs_pattern) {
    return std::ranges::find_if(entries, [&](const KnownFailure& entry) {
      if (!entry.names(shard_id, failed.id)) return false;
      if (entry.message.empty()) return !needs_pattern;
      const auto pattern = Pattern::compile(entry.message);
      return pattern && pattern->found_in(message);
    });
  };
  for (const std::string& message : failed.more_messages) {
    if (entry_for(message, false) == entries.end()) return nullptr;
  }
  const auto first = entry_for(failed.message, failed.ended_process);
  return first != entries.end() ? &*first : nullptr;
}

}  // namespace coord
