#include "coordinator/history/migration.h"

#include <set>

#include "coordinator/history/history_record.h"
#include "coordinator/history/run_log.h"

namespace coord {
namespace {

struct OldShard {
  std::string id;
  std::string verdicts;  // The latest last.
  std::string failed_cases;
  std::string timed_cases;  // As in HistoryRecord::Timing.
};

ShardEntry entry_at(const OldShard& shard, std::size_t age) {
  using enum CaseResult::Kind;
  const char verdict = shard.verdicts[shard.verdicts.size() - 1 - age];
  ShardEntry entry{shard.id, verdict == 'f' ? Failed : verdict == 'k' ? Flaky : Passed};
  const Strings failed = texts_in(shard.failed_cases);
  const Strings timed = texts_in(shard.timed_cases);
  // A command is its one case.
  if (timed.empty() && failed.size() <= 1 && (!failed.empty() || !contains(shard.id, "/")))
    entry.cases.push_back({failed.empty() ? shard.id : failed.front(), {*entry.whole}});
  // Which cases ran is known of the last run alone, and only if they were timed.
  if (verdict == 'f' && (age > 0 || timed.empty() || failed.size() >= kFailedCasesKept))
    entry.whole = Unreached;
  if (age > 0 || !entry.cases.empty()) return entry;

  for (const std::string& id : failed) entry.cases.push_back({id, {Failed}});
  for (const std::string& line : timed) {
    std::string id = line.substr(line.find(' ') + 1);
    if (line.starts_with('p') && !contains(failed, id)) entry.cases.push_back({std::move(id)});
  }
  return entry;
}

}  // namespace

Result<> log_old_verdicts(Database& database) {
  constexpr std::size_t kVerdictsKept = 20;
  std::vector<OldShard> shards;
  std::int64_t time = 0;
  COORD_TRY(database.select(
      "SELECT id, verdicts, failed_cases, seen, (SELECT cases FROM timings "
      "WHERE timings.id = shards.id ORDER BY timings.seen DESC LIMIT 1) FROM shards",
      [&](Database::Row row) {
        const auto text = [&](int column) { return std::string(row.bytes(column)); };
        shards.push_back({text(0), text(1), text(2), text(4)});
        time = std::max(time, row.number(3));
      }));

  auto logger = RunLogger::open(database);
  COORD_TRY(logger);
  for (std::size_t age = kVerdictsKept; age-- > 0;) {
    for (const OldShard& shard : shards) {
      if (age < shard.verdicts.size()) logger->add(entry_at(shard, age));
    }
    COORD_TRY(logger->finish({.name = fmt::format("version 1, {} before the last", age),
                              .time = time,
                              .is_on_base = true}));
  }
  return {};
}

}  // namespace coord
