// The entries of `known_failures`: cases that may fail in a certain way.
#pragma once

#include <vector>

#include "common/base/fields.h"
#include "common/base/text.h"

namespace coord {

struct Case;

struct KnownFailure {
  std::string case_glob;
  std::string shard_glob;  // Empty: any.
  std::string message;     // A pattern. Empty: any failure that leaves the process alive.
  std::string until;       // "2027-03-01", the first day on which it excuses nothing. May be empty.
  std::string reason;
  std::string place;  // "known.yaml:12".

  [[nodiscard]] bool covers_shard(std::string_view shard_id) const;
  [[nodiscard]] bool names(std::string_view shard_id, std::string_view case_id) const;
  // `time` is in ISO 8601.
  [[nodiscard]] bool has_expired(std::string_view time) const {
    return !until.empty() && time >= until;
  }

  COORD_FIELDS(case_glob, shard_glob, message, until, reason, place)
};

using KnownFailures = std::vector<KnownFailure>;

// The entry that lists the case's first failure. Null unless each of its failures is listed.
const KnownFailure* find_excuse(const KnownFailures& entries, std::string_view shard_id,
                                const Case& failed);

}  // namespace coord
