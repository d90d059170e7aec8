#include "coordinator/history/history.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include "common/base/hash.h"
#include "common/os/contents.h"
#include "common/os/files.h"
#include "common/os/host.h"
#include "common/os/process.h"
#include "common/os/signals.h"
#include "coordinator/history/history_record.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

constexpr std::int64_t kHistoryVersion = 1;
constexpr std::int64_t kApplicationId = 0x636F6F72;  // "coor"
constexpr auto kForgottenAfter = std::chrono::days(90);
// Then a warm start or company gets another chance.
constexpr auto kPlainStartsFor = std::chrono::days(30);
constexpr std::int64_t kMaxHistoryBytes = 256 << 20;

// For another's lock. Reading gains only a better order, and tests wait meanwhile.
constexpr Duration kLongestWaitToRead = std::chrono::seconds(1);
constexpr Duration kLongestWaitToWrite = std::chrono::seconds(20);
constexpr Duration kLongestSilentWait = std::chrono::seconds(2);

constexpr const char* kSchema = R"(
  CREATE TABLE IF NOT EXISTS shards(
    id BLOB PRIMARY KEY, verdicts TEXT, failed_cases BLOB, run TEXT, seen INTEGER) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS timings(
    id BLOB, model TEXT, micros INTEGER, peak_mib INTEGER, cases BLOB, run TEXT, seen INTEGER,
    UNIQUE(id, model));
  CREATE TABLE IF NOT EXISTS starts(
    id BLOB PRIMARY KEY, skips BLOB, plain_since INTEGER) WITHOUT ROWID;
)";
constexpr const char* kAddStart = R"(
  INSERT INTO starts VALUES(?1, ?2, ?3 * strftime('%s')) ON CONFLICT(id) DO UPDATE SET
    skips = ?2, plain_since = max(plain_since, excluded.plain_since)
)";
constexpr const char* kAddVerdict = R"(
  INSERT INTO shards VALUES(?, ?, ?, ?, strftime('%s') + 0) ON CONFLICT(id) DO UPDATE SET
    verdicts = substr(verdicts || excluded.verdicts, -20), failed_cases = excluded.failed_cases,
    run = excluded.run, seen = excluded.seen
  WHERE run != excluded.run
)";
// A time moves half of the way to the new one. A failure can only show that it is longer, and a run
// beside neighbours only that it is shorter.
constexpr const char* kAddTiming = R"(
  INSERT INTO timings VALUES(?1, ?2, ?3, ?4, ?5, ?6, strftime('%s') + 0) ON CONFLICT(id, model) DO UPDATE SET
    micros = CASE WHEN iif(?3 > micros, NOT ?8, ?7) THEN (micros + ?3) / 2 ELSE micros END,
    peak_mib = ?4,
    cases = CASE WHEN ?8 AND ?3 > micros * 5 / 4 THEN cases
                 WHEN ?7 OR length(?5) > length(cases) / 2 THEN ?5 ELSE cases END,
    run = ?6, seen = excluded.seen
  WHERE run != ?6
)";

// A server's time until it is ready is kept like a shard's, under a name that no suite can have.
std::string start_up_id(const std::string& service_key) { return "/service/" + service_key; }

Strings texts_in(std::string_view bytes) {
  Strings texts;
  for (const std::string_view text : split(bytes, '\0')) {
    if (!text.empty()) texts.emplace_back(text);
  }
  return texts;
}

bool has_bytes_at(const fs::path& file, std::uint64_t offset, std::string_view wanted) {
  std::string bytes;
  return read_range(file, offset, wanted.size(), bytes) && bytes == wanted;
}

// By its header, since SQLite tells nothing of a damaged file.
bool is_marked_as_history(const fs::path& file) {
  constexpr std::uint64_t kApplicationIdAt = 68;
  return has_bytes_at(file, kApplicationIdAt, "coor");
}

Result<Database> open_history(const fs::path& file, Duration patience) {
  auto database = Database::open(file);
  COORD_TRY(database);
  database->wait_for_locks(
      [file, patience, since = std::optional<Duration>(), has_said = false]() mutable {
        if (!since) since = monotonic_now();
        const Duration waited = monotonic_now() - *since;
        if (waited >= patience || Signals::is_pending({SIGINT, SIGTERM, SIGHUP})) return false;
        if (waited >= kLongestSilentWait && !std::exchange(has_said, true)) {
          (void)write_all(STDERR_FILENO,
                          fmt::format("Waiting up to {} for the history {}, which is locked\n",
                                      format_duration(patience), one_line(file.native())));
        }
        return true;
      });
  // Without syncs: the worst that a power cut can do is to lose the file.
  COORD_TRY(database->execute("PRAGMA synchronous = OFF"));
  return database;
}

Result<std::int64_t> number_from(Database& database, const char* query) {
  std::int64_t number = 0;
  COORD_TRY(database.select(query, [&](Database::Row row) { number = row.number(0); }));
  return number;
}

// The first release wrote fewer tables, and passes over the others.
Result<bool> has_table(Database& database, std::string_view name) {
  const std::string query =
      fmt::format("SELECT count(*) FROM sqlite_master WHERE name = '{}'", name);
  return number_from(database, query.c_str()).map([](std::int64_t count) { return count > 0; });
}

Result<> record_start_ups(Database& database, const State& state) {
  for (const Shard& shard : state.shards) {
    const Attempt* server = shard.attempts.empty() ? nullptr : &shard.attempts.back();
    if (server == nullptr || !server->ready_at) continue;
    const std::int64_t none = 0;
    COORD_TRY(database.insert(
        kAddTiming, {{Database::Blob{start_up_id(shard.spec.serves)}, "",
                      (*server->ready_at - server->start).count(), none, Database::Blob{""},
                      state.run.request.name, std::int64_t{1}, none}}));
  }
  return {};
}

// False for an empty file.
Result<bool> check_format(Database& database, const fs::path& file) {
  const auto tables = number_from(database, "SELECT count(*) FROM sqlite_master");
  COORD_TRY(tables);
  const std::int64_t owner = number_from(database, "PRAGMA application_id").value_or(0);
  if (*tables == 0 && owner == 0) return false;
  if (owner != kApplicationId)
    return fail("{} is another program's database", one_line(file.native()));
  if (number_from(database, "PRAGMA user_version").value_or(0) > kHistoryVersion)
    return fail("{} is from a newer coord", one_line(file.native()));
  return true;
}

Result<> trim_history(Database& database) {
  const auto forget_before = [&](std::int64_t time) {
    return database.execute(
        fmt::format("DELETE FROM shards WHERE seen < {0}; DELETE FROM timings WHERE seen < {0};",
                    time)
            .c_str());
  };
  COORD_TRY(forget_before(std::time(nullptr) - std::chrono::seconds(kForgottenAfter).count()));
  constexpr const char* kBytes =
      "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, "
      "pragma_freelist_count, pragma_page_size";
  while (number_from(database, kBytes).value_or(0) > kMaxHistoryBytes) {
    COORD_TRY(database.execute(R"(
      DELETE FROM timings WHERE rowid IN
        (SELECT rowid FROM timings ORDER BY seen LIMIT (SELECT count(*) / 4 + 1 FROM timings));
      DELETE FROM shards WHERE id NOT IN (SELECT id FROM timings);)"));
    if (number_from(database, "SELECT count(*) FROM timings").value_or(0) == 0) break;
  }
  return database.execute(R"(
    DELETE FROM starts WHERE id NOT IN (SELECT id FROM shards)
      OR (length(skips) = 0 AND plain_since = 0))");
}

}  // namespace

Result<> History::refuse_foreign(const std::optional<std::string>& file) {
  std::string first_byte;
  if (!file || !is_file(*file) || !read_range(*file, 0, 1, first_byte) ||
      has_bytes_at(*file, 0, "SQLite format 3") || is_marked_as_history(*file))
    return {};
  return fail(
      "--history {} is not a history of coord\n  hint: name a new file, or one that --history has "
      "made; is the flag's value missing?",
      quote(*file));
}

History History::load(const std::optional<std::string>& file, const std::string& root,
                      bool may_repair) {
  History history;
  std::error_code error;
  history.is_default_ = !file;
  history.footprints_ = Footprints(root);
  if (file) {
    history.file_ = fs::absolute(*file, error);
  } else if (const std::string cache = user_cache_folder(); !cache.empty()) {
    history.file_ = fs::path(cache) / "history" / (short_hash(root, 16) + ".db");
  }
  const std::string name = one_line(history.file_.native());
  if (!path_exists(history.file_)) {
    if (file)
      history.warning_ =
          fmt::format("there is no history in {} yet, so the order may be poor", name);
    return history;
  }
  const Result<> read = history.read();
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

Result<> History::read() {
  if (!is_file(file_)) return fail("{} is not a regular file", one_line(file_.native()));
  auto database = open_history(file_, kLongestWaitToRead);
  COORD_TRY(database);
  COORD_TRY(database->execute("BEGIN"));
  const auto has_tables = check_format(*database, file_);
  COORD_TRY(has_tables);
  if (!*has_tables) return {};
  COORD_TRY(
      database->select("SELECT id, verdicts, failed_cases FROM shards", [&](Database::Row row) {
        Forecast& forecast =
            forecasts_.try_emplace(forecasts_.end(), std::string(row.bytes(0)))->second;
        forecast.verdicts = row.bytes(1);
        forecast.failed_cases = texts_in(row.bytes(2));
      }));
  const Result<bool> has_starts = has_table(*database, "starts");
  COORD_TRY(has_starts);
  if (*has_starts) COORD_TRY(read_starts(*database));
  if (has_table(*database, "footprints").value_or(false)) COORD_TRY(footprints_.read(*database));
  return database->select("SELECT id, model, micros FROM timings", [&](Database::Row row) {
    forecasts_[std::string(row.bytes(0))].times[std::string(row.bytes(1))] =
        std::clamp(Duration(row.number(2)), Duration{}, kLongestDuration);
  });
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
  if (forecasts_.empty()) return;
  for (ShardSpec& spec : batch.shards) {
    if (const auto found = forecasts_.find(spec.id);
        spec.role == Role::Test && found != forecasts_.end()) {
      spec.forecast = found->second;
      if (spec.split != 1) spec.forecast.units = units_of(spec);
      footprints_.inform(spec);
    }
    if (const auto server =
            spec.service ? forecasts_.find(start_up_id(spec.service->key)) : forecasts_.end();
        server != forecasts_.end() && !server->second.times.empty())
      spec.forecast.service_start = server->second.times.begin()->second;
    if (spec.role == Role::Test && plain_.contains(spec.id)) {
      spec.forecast.starts_plain = true;
      make_plain(spec);
      for (ShardSpec& part : spec.apart) make_plain(part);
    }
    if (!finds_shards(spec)) continue;
    const std::string prefix = spec.id + "/";
    for (auto item = forecasts_.lower_bound(prefix);
         item != forecasts_.end() && item->first.starts_with(prefix); ++item) {
      for (const auto& [model, time] : item->second.times)
        spec.forecast.times[model] = std::max(spec.forecast.times[model], time);
    }
  }
}

Result<> History::record(const State& state) const {
  if (file_.empty()) return {};
  // A run that is resumed has the same name, and adds only what it hadn't.
  const std::string run = state.run.request.name;
  const auto write = [&]() -> Result<> {
    COORD_TRY(make_folders(file_.parent_path()));
    auto database =
        open_history(file_, std::clamp(state.time_left(), kLongestWaitToRead, kLongestWaitToWrite));
    COORD_TRY(database);
    COORD_TRY(database->execute("PRAGMA auto_vacuum = FULL; BEGIN IMMEDIATE;"));
    COORD_TRY(check_format(*database, file_));
    COORD_TRY(
        database->execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                      kApplicationId, kHistoryVersion, kSchema)
                              .c_str()));
    // In batches, so that a million cases are never in memory twice.
    constexpr std::size_t kBatch = 1000;
    for (std::size_t first = 0; first < state.shards.size(); first += kBatch) {
      std::deque<HistoryRecord> records;
      std::vector<std::vector<Database::Value>> verdicts;
      std::vector<std::vector<Database::Value>> timings;
      std::vector<std::vector<Database::Value>> starts;
      for (std::size_t i = first; i < std::min(first + kBatch, state.shards.size()); ++i) {
        auto learnt = record_of(state, state.shards[i]);
        if (!learnt) continue;
        const HistoryRecord& record = records.emplace_back(std::move(*learnt));
        const Database::Blob id{state.shards[i].spec.id};
        verdicts.push_back(
            {id, std::string_view(&record.verdict, 1), Database::Blob{record.failed_cases}, run});
        if (record.skips) {
          starts.push_back(
              {id, Database::Blob{*record.skips}, std::int64_t{record.needs_plain_start ? 1 : 0}});
        }
        if (const auto& timing = record.timing) {
          timings.push_back({id, timing->model, timing->time.count(), timing->peak_mib,
                             Database::Blob{timing->cases}, run,
                             std::int64_t{timing->is_exact ? 1 : 0},
                             std::int64_t{timing->is_crowded ? 1 : 0}});
        }
      }
      COORD_TRY(database->insert(kAddVerdict, verdicts));
      COORD_TRY(database->insert(kAddTiming, timings));
      COORD_TRY(database->insert(kAddStart, starts));
    }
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
