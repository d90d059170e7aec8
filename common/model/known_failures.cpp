#include "common/model/known_failures.h"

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
  for (const KnownFailure& entry : entries) {
    if (!entry.names(shard_id, failed.id)) continue;
    if (entry.message.empty()) {
      if (!failed.ended_process) return &entry;
    } else if (const auto pattern = Pattern::compile(entry.message);
               pattern && pattern->found_in(failed.message)) {
      return &entry;
    }
  }
  return nullptr;
}

}  // namespace coord
