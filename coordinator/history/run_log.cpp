#include "coordinator/history/run_log.h"

#include <algorithm>
#include <unordered_set>

namespace coord {
namespace {

// `seen` is the time of the last run that had the name.
constexpr const char* kRunLogSchema = R"(
  CREATE {0} TABLE IF NOT EXISTS runs(
    number INTEGER PRIMARY KEY, name TEXT UNIQUE, commit_hash TEXT, branch BLOB, fork TEXT,
    manifest BLOB, commit_time INTEGER, time INTEGER, dirty INTEGER, complete INTEGER,
    on_base INTEGER, simulated INTEGER, settings TEXT, outcomes BLOB, measures BLOB);
  CREATE {0} TABLE IF NOT EXISTS shard_names(
    number INTEGER PRIMARY KEY, id BLOB, seen INTEGER, last_case INTEGER, cases BLOB);
  CREATE {0} TABLE IF NOT EXISTS series_names(
    number INTEGER PRIMARY KEY, shard INTEGER, metric BLOB, model BLOB, unit BLOB,
    higher_is_better INTEGER, curve BLOB, over_key BLOB, size BLOB, seen INTEGER);
)";

// Numbers index arrays, so a damaged one must not be taken for real.
constexpr std::int64_t kMostNames = 1 << 26;

std::string series_key(std::uint32_t shard, const SeriesName& name) {
  return fmt::format("{} {}{}{}", shard, name.metric, '\0', name.model);
}

std::int64_t flag(bool value) { return value ? 1 : 0; }

template <class Packed>
Result<Packed> read_packed(Database& database, std::string_view column, const LoggedRun& run) {
  Packed packed;
  COORD_TRY(database.select(
      fmt::format("SELECT {} FROM runs WHERE number = {}", column, run.number).c_str(),
      [&](Database::Row row) { packed = Packed::unpack(row.bytes(0)); }));
  return packed;
}

// Ids that hold a random value would pile up for ever. The oldest that the run lacks go.
void drop_stale_names(const ShardEntry& entry, LoggedShard& shard, std::size_t count) {
  const std::size_t most = 4 * entry.cases.size() + 1000;
  if (!entry.whole || entry.whole == CaseResult::Kind::Unreached || count <= most) return;
  std::unordered_set<std::string_view> present;
  for (const ShardEntry::CaseEntry& one : entry.cases) present.insert(one.id);
  std::string kept;
  for (const auto& [id, number] : unpack_case_names(shard.cases)) {
    if (count > most && !present.contains(id)) {
      --count;
    } else {
      append_case_name(kept, id, number);
    }
  }
  shard.cases = std::move(kept);
}

}  // namespace

Result<> create_run_log(Database& database, bool is_temporary) {
  return database.execute(
      fmt::format(fmt::runtime(kRunLogSchema), is_temporary ? "TEMP" : "").c_str());
}

Result<std::vector<LoggedRun>> read_runs(Database& database) {
  std::vector<LoggedRun> runs;
  COORD_TRY(database.select(
      "SELECT number, name, commit_hash, branch, fork, manifest, commit_time, time, dirty, "
      "complete, on_base, simulated, settings FROM runs ORDER BY number",
      [&](Database::Row row) {
        const auto text = [&](int column) { return std::string(row.bytes(column)); };
        runs.push_back({row.number(0), text(1), text(2), text(3), text(4), text(5), row.number(6),
                        row.number(7), row.number(8) != 0, row.number(9) != 0, row.number(10) != 0,
                        row.number(11) != 0, text(12)});
      }));
  return runs;
}

Result<LoggedShards> read_shards(Database& database) {
  LoggedShards shards;
  COORD_TRY(database.select("SELECT number, id, cases FROM shard_names", [&](Database::Row row) {
    if (row.number(0) < 0 || row.number(0) > kMostNames) return;
    shards.emplace(row.bytes(1), LoggedShard{static_cast<std::uint32_t>(row.number(0)),
                                             std::string(row.bytes(2))});
  }));
  return shards;
}

Result<std::vector<LoggedSeries>> read_series(Database& database) {
  std::vector<LoggedSeries> series;
  COORD_TRY(database.select(
      "SELECT number, shard, metric, model, unit, higher_is_better, curve, over_key, size "
      "FROM series_names ORDER BY number",
      [&](Database::Row row) {
        if (row.number(0) < 0 || row.number(0) > kMostNames) return;
        const auto text = [&](int column) { return std::string(row.bytes(column)); };
        const Better better = row.number(5) != 0 ? Better::Higher : Better::Lower;
        series.push_back({{text(2), text(3), text(4), better, text(6), text(7), text(8)},
                          static_cast<std::uint32_t>(row.number(0)),
                          static_cast<std::uint32_t>(row.number(1))});
      }));
  return series;
}

Result<RunOutcomes> read_outcomes(Database& database, const LoggedRun& run) {
  return read_packed<RunOutcomes>(database, "outcomes", run);
}

Result<RunMeasures> read_measures(Database& database, const LoggedRun& run) {
  return read_packed<RunMeasures>(database, "measures", run);
}

Result<RunLogger> RunLogger::open(Database& database) {
  RunLogger logger(database);
  auto shards = read_shards(database);
  COORD_TRY(shards);
  logger.shards_ = std::move(*shards);
  COORD_TRY(database.select("SELECT max(number), max(last_case) FROM shard_names",
                            [&](Database::Row row) {
                              logger.last_shard_ = row.number(0);
                              logger.last_case_ = row.number(1);
                            }));
  const auto series = read_series(database);
  COORD_TRY(series);
  for (const LoggedSeries& one : *series) {
    logger.series_.emplace(series_key(one.shard, one), one.number);
    logger.last_series_ = one.number;
  }
  return logger;
}

void RunLogger::add(const ShardEntry& entry) {
  const auto [place, is_new] = shards_.try_emplace(entry.id);
  LoggedShard& shard = place->second;
  if (is_new) shard.number = ++last_shard_;
  seen_.push_back(&*place);
  if (entry.whole) outcomes_.shards.add(shard.number, {*entry.whole});
  add_cases(entry, shard);
  for (const auto& [name, value] : entry.measures)
    measures_.add(number_of(shard.number, name), value, name.metric.empty());
}

void RunLogger::add_cases(const ShardEntry& entry, LoggedShard& shard) {
  const CaseNames names = unpack_case_names(shard.cases);
  std::unordered_map<std::string_view, std::uint32_t> numbers(names.begin(), names.end());
  std::string more;
  for (const ShardEntry::CaseEntry& one : entry.cases) {
    const auto [place, is_new] = numbers.try_emplace(one.id, last_case_ + 1);
    if (is_new) append_case_name(more, one.id, ++last_case_);
    outcomes_.cases.add(place->second, one.result);
    if (const double millis = std::min(one.wasted_gpu_seconds * 1000, 4e9); millis >= 1)
      outcomes_.wasted.push_back({place->second, static_cast<std::uint32_t>(millis)});
  }
  shard.cases += more;
  drop_stale_names(entry, shard, numbers.size());
}

std::uint32_t RunLogger::number_of(std::uint32_t shard, const SeriesName& name) {
  const auto [place, is_new] = series_.try_emplace(series_key(shard, name), last_series_ + 1);
  last_series_ += is_new ? 1 : 0;
  measured_.push_back({name, place->second, shard});
  return place->second;
}

Result<> RunLogger::store_names() {
  using Blob = Database::Blob;
  std::vector<std::vector<Database::Value>> rows;
  for (const auto* shard : seen_) {
    rows.push_back({std::int64_t{shard->second.number}, Blob{shard->first},
                    std::int64_t{last_case_}, Blob{shard->second.cases}});
  }
  COORD_TRY(
      database_->insert("REPLACE INTO shard_names VALUES(?, ?, strftime('%s') + 0, ?, ?)", rows));
  rows.clear();
  for (const LoggedSeries& one : measured_) {
    rows.push_back({std::int64_t{one.number}, std::int64_t{one.shard}, Blob{one.metric},
                    Blob{one.model}, Blob{one.unit}, flag(one.better == Better::Higher),
                    Blob{one.curve}, Blob{one.over}, Blob{one.size}});
  }
  return database_->insert(
      "REPLACE INTO series_names VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, strftime('%s') + 0)", rows);
}

Result<> RunLogger::finish(const LoggedRun& run) {
  using Blob = Database::Blob;
  if (seen_.empty()) return {};
  COORD_TRY(store_names());
  seen_.clear();
  measured_.clear();
  const std::string outcomes = std::exchange(outcomes_, {}).pack();
  const std::string measures = std::exchange(measures_, {}).pack();
  return database_->insert(
      "REPLACE INTO runs VALUES(NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {{run.name, run.commit, Blob{run.branch}, run.fork, Blob{run.manifest}, run.commit_time,
        run.time, flag(run.is_dirty), flag(run.is_complete), flag(run.is_on_base),
        flag(run.is_simulated), run.settings, Blob{outcomes}, Blob{measures}}});
}

Result<> trim_run_log(Database& database) {
  return database.execute(R"(
    DELETE FROM runs WHERE time < strftime('%s', 'now', iif(on_base, '-400 days', '-90 days')) + 0;
    DELETE FROM runs WHERE number IN
      (SELECT number FROM runs WHERE on_base ORDER BY number DESC LIMIT -1 OFFSET 1000);
    DELETE FROM runs WHERE number IN
      (SELECT number FROM runs WHERE NOT on_base ORDER BY number DESC LIMIT -1 OFFSET 500);
    DELETE FROM shard_names WHERE seen < (SELECT min(time) FROM runs);
    DELETE FROM series_names WHERE seen < (SELECT min(time) FROM runs);)");
}

Result<bool> forget_some_runs(Database& database) {
  COORD_TRY(database.execute(R"(
    DELETE FROM runs WHERE number IN (
      SELECT number FROM runs WHERE number < (SELECT max(number) FROM runs)
      ORDER BY on_base, number LIMIT (SELECT count(*) / 10 + 1 FROM runs)))"));
  const auto count = database.number("SELECT changes()");
  COORD_TRY(count);
  COORD_TRY(trim_run_log(database));
  return *count > 0;
}

}  // namespace coord
