#include "coordinator/history/history.h"

#include <algorithm>
#include <ctime>

#include "common/os/contents.h"
#include "coordinator/history/failure_chance.h"
#include "coordinator/history/history_file.h"
#include "coordinator/history/history_record.h"
#include "coordinator/state/tally.h"
#include "coordinator/workspace/git.h"

namespace coord {
namespace {

// After this time, a shard that had to run fresh and alone gets another warm start or company.
constexpr auto kPlainStartsFor = std::chrono::days(30);
constexpr Duration kLongestWaitToWrite = std::chrono::seconds(20);
constexpr const char* kAddStart = R"(
  INSERT INTO starts VALUES(?1, ?2, ?3 * strftime('%s')) ON CONFLICT(id) DO UPDATE SET
    skips = ?2, plain_since = max(plain_since, excluded.plain_since)
)";
// A time moves half of the way to the new one. A failure can only show that it is longer, and a run
// beside neighbours only that it is shorter. A choice among its cases shows nothing.
constexpr const char* kAddTiming = R"(
  INSERT INTO timings VALUES(?1, ?2, ?3, ?4, ?5, ?6, strftime('%s') + 0) ON CONFLICT(id, model) DO UPDATE SET
    micros = CASE WHEN iif(?3 > micros, NOT ?8, ?7) THEN (micros + ?3) / 2 ELSE micros END,
    peak_mib = ?4,
    cases = CASE WHEN ?8 AND ?3 > micros * 5 / 4 THEN cases
                 WHEN ?7 OR length(?5) > length(cases) / 2 THEN ?5 ELSE cases END,
    run = ?6, seen = excluded.seen
  WHERE run != ?6 AND (NOT ?9 OR length(?5) >= length(cases) * 0.97)
)";

// A server's time until it is ready is kept like a shard's, under a name that no suite can have.
std::string start_up_id(const std::string& service_key) { return "/service/" + service_key; }

Result<> record_start_ups(Database& database, const State& state) {
  for (const Shard& shard : state.shards) {
    const Attempt* server = shard.attempts.empty() ? nullptr : &shard.attempts.back();
    if (server == nullptr || !server->ready_at) continue;
    const std::int64_t none = 0;
    COORD_TRY(database.insert(
        kAddTiming, {{Database::Blob{start_up_id(shard.spec.serves)}, "",
                      (*server->ready_at - server->start).count(), none, Database::Blob{""},
                      state.run.request.name, std::int64_t{1}, none, none}}));
  }
  return {};
}

// No commit has the untracked Python files, so the results of tests near them aren't logged. Other
// untracked files are mostly what a build or a test has left.
Change untracked_modules(const RunStarted& run) {
  if (run.request.commit.empty()) return {};
  const Strings arguments{"ls-files", "-z", "--others", "--exclude-standard", "--", "*.py"};
  return Change(git_names(run_git(run.rules.root, arguments).value_or("")));
}

bool may_owe_result_to(const Change& untracked, const State& state, const Shard& shard) {
  if (untracked.empty() || shard.spec.framework != Framework::Pytest) return false;
  if (!is_failure(outcome_of(shard))) return untracked.closeness_of({shard.spec.item}).is_edited;
  return untracked.closeness_of(TestSource::of(state.run.rules.root, shard.spec)).is_close();
}

// Some shards at a time, so that a million cases are never in memory twice.
Result<> record_shards(Database& database, RunLogger& logger, const State& state,
                       const Change& untracked, std::size_t first, std::size_t end) {
  const auto bit = [](bool value) { return std::int64_t{value ? 1 : 0}; };
  std::deque<HistoryRecord> records;
  std::vector<std::vector<Database::Value>> timings;
  std::vector<std::vector<Database::Value>> starts;
  for (std::size_t i = first; i < end; ++i) {
    const ShardSpec& spec = state.shards[i].spec;
    auto learnt = record_of(state, state.shards[i]);
    if (!learnt) continue;
    const HistoryRecord& record = records.emplace_back(std::move(*learnt));
    if (!may_owe_result_to(untracked, state, state.shards[i])) logger.add(record.entry);
    const Database::Blob id{spec.id};
    if (record.skips)
      starts.push_back({id, Database::Blob{*record.skips}, bit(record.needs_plain_start)});
    if (const auto& timing = record.timing) {
      timings.push_back({id, timing->model, timing->time.count(), timing->peak_mib,
                         Database::Blob{timing->cases}, state.run.request.name,
                         bit(timing->is_exact), bit(timing->is_crowded),
                         bit(timing->may_be_partial)});
    }
  }
  COORD_TRY(database.insert(kAddTiming, timings));
  return database.insert(kAddStart, starts);
}

}  // namespace

Result<> History::refuse_foreign(const std::optional<std::string>& file) {
  std::string first_byte;
  if (!file || !is_file(*file) || !read_range(*file, 0, 1, first_byte) || is_database(*file) ||
      is_marked_as_history(*file))
    return {};
  return fail(
      "--history {} is not a history of coord\n  hint: name a new file, or one that --history has "
      "made; is the flag's value missing?",
      quote(*file));
}

History History::load(const RunStarted& run, bool may_repair) {
  const std::optional<std::string>& file = run.request.history;
  History history;
  history.is_default_ = !file;
  history.seeks_failures_ = run.options.order == OrderGoal::Failures;
  history.footprints_ = Footprints(run.rules.root);
  history.file_ = history_path(file, run.rules.root);
  history.base_ = BaseRuns::read(nullptr, run).value();
  const std::string name = one_line(history.file_.native());
  if (!path_exists(history.file_)) {
    if (file)
      history.warning_ =
          fmt::format("there is no history in {} yet, so the order may be poor", name);
    return history;
  }
  const Result<> read = history.read(run);
  if (read) return history;
  history.forecasts_.clear();
  history.plain_.clear();
  history.warning_ = "the history can't be used, so the order may be poor: " + read.error().message;
  if (read.error().code == Error::Code::Locked) return history;
  if (may_repair && read.error().code == Error::Code::Damaged && history.set_aside()) {
    history.warning_ += fmt::format("; it is now {}.damaged", name);
  } else {
    history.file_.clear();
  }
  return history;
}

bool History::set_aside() const {
  const fs::path aside = file_.native() + ".damaged";
  const bool are_own = is_default_ || (is_marked_as_history(file_) &&
                                       (!path_exists(aside) || is_marked_as_history(aside)));
  return are_own && rename(file_.c_str(), aside.c_str()) == 0;
}

Result<> History::read(const RunStarted& run) {
  auto opened = begin_reading(file_, kLongestWaitToRead);
  COORD_TRY(opened);
  if (!opened->has_value()) return {};
  Database& database = **opened;
  if (has_table(database, "starts")) COORD_TRY(read_starts(database));
  if (has_table(database, "footprints")) COORD_TRY(footprints_.read(database));
  COORD_TRY(database.select("SELECT id, model, micros FROM timings", [&](Database::Row row) {
    forecasts_[std::string(row.bytes(0))].times[std::string(row.bytes(1))] =
        std::clamp(Duration(row.number(2)), Duration{}, kLongestDuration);
  }));
  return BaseRuns::read(&database, run).map([&](auto base) { base_ = std::move(base); });
}

Result<> History::read_starts(Database& database) {
  const std::int64_t oldest = std::time(nullptr) - std::chrono::seconds(kPlainStartsFor).count();
  return database.select("SELECT id, skips, plain_since FROM starts", [&](Database::Row row) {
    const std::string id(row.bytes(0));
    forecasts_[id].skips = texts_in(row.bytes(1));
    if (row.number(2) > oldest) plain_.insert(id);
  });
}

UnitTimes History::units_of(const ShardSpec& spec) const {
  UnitTimes units;
  if (*was_locked_) return units;
  std::string id;
  for (const char c : spec.id) id += fmt::format("{:02x}", static_cast<unsigned char>(c));
  const std::string query =
      fmt::format("SELECT cases FROM timings WHERE id = x'{}' ORDER BY seen DESC LIMIT 1", id);
  const Result<> found = open_history(file_, kLongestWaitToRead).and_then([&](Database database) {
    return database.select(query.c_str(), [&](Database::Row row) {
      units = units_from(spec.framework, row.bytes(0));
    });
  });
  if (!found && found.error().code == Error::Code::Locked) *was_locked_ = true;
  return units;
}

void History::inform(Batch& batch) const {
  if (!base_) return;
  for (ShardSpec& spec : batch.shards) inform(spec);
  if (seeks_failures_) estimate_failure_chances(batch.shards, *base_);
}

void History::inform(ShardSpec& spec) const {
  if (const auto found = forecasts_.find(spec.id);
      spec.role == Role::Test && found != forecasts_.end()) {
    spec.forecast = found->second;
    if (spec.split != 1) spec.forecast.units = units_of(spec);
    footprints_.inform(spec);
  }
  base_->inform(spec);
  if (const auto server =
          spec.service ? forecasts_.find(start_up_id(spec.service->key)) : forecasts_.end();
      server != forecasts_.end() && !server->second.times.empty())
    spec.forecast.service_start = server->second.times.begin()->second;
  if (spec.role == Role::Test && plain_.contains(spec.id)) {
    spec.forecast.starts_plain = true;
    make_plain(spec);
    for (ShardSpec& part : spec.apart) make_plain(part);
  }
  if (!finds_shards(spec)) return;
  const std::string prefix = spec.id + "/";
  for (auto item = forecasts_.lower_bound(prefix);
       item != forecasts_.end() && item->first.starts_with(prefix); ++item) {
    for (const auto& [model, time] : item->second.times)
      spec.forecast.times[model] = std::max(spec.forecast.times[model], time);
  }
}

LoggedRun History::describe(const State& state) const {
  const Request& request = state.run.request;
  const Lineage& lineage = base_->checkout().lineage();
  const bool is_filtered = !request.suites.empty() || !request.tags.empty() ||
                           !request.only.empty() || request.failed || request.changed ||
                           !request.skip_tags.empty() || !request.cases.empty() ||
                           !request.args.empty();
  const auto has_run = [](const Shard& shard) {
    return !is_reported(shard) || (shard.spec.role == Role::Test && !shard.attempts.empty() &&
                                   outcome_of(shard) != Outcome::NotRun);
  };
  return {.name = request.name,
          .commit = request.commit,
          .branch = request.branch,
          .fork = lineage.fork,
          .manifest = state.run.manifest,
          .commit_time = request.commit.empty()
                             ? 0
                             : commit_time(state.run.rules.root, request.commit).value_or(0),
          .time = std::time(nullptr),
          .is_dirty = state.was_ever_edited,
          .is_complete = !is_filtered && std::ranges::all_of(state.shards, has_run),
          .is_on_base = lineage.is_on_base && !state.was_ever_edited &&
                        (request.base.empty() || request.branch == lineage.base_name),
          .is_simulated = state.simulates_gpus(),
          .settings = settings_of(request)};
}

Result<> History::record(const State& state) const {
  if (file_.empty()) return {};
  // Before the lock, for which others may wait.
  const LoggedRun run = describe(state);
  const Change untracked = untracked_modules(state.run);
  const auto write = [&]() -> Result<> {
    auto database = begin_writing(
        file_, std::clamp(state.time_left(), kLongestWaitToRead, kLongestWaitToWrite));
    COORD_TRY(database);
    auto logger = RunLogger::open(*database);
    COORD_TRY(logger);
    constexpr std::size_t kBatch = 1000;
    for (std::size_t first = 0; first < state.shards.size(); first += kBatch) {
      COORD_TRY(record_shards(*database, *logger, state, untracked, first,
                              std::min(first + kBatch, state.shards.size())));
    }
    COORD_TRY(logger->finish(run));
    COORD_TRY(record_start_ups(*database, state));
    COORD_TRY(trim_history(*database));
    COORD_TRY(Footprints::record(*database, state));
    return database->execute("COMMIT");
  };
  Result<> written = write();
  if (is_default_) remove_files_older_than(file_.parent_path(), kForgottenAfter);
  return written;
}

}  // namespace coord
