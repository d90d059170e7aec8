#include "coordinator/history/history_file.h"

#include <unistd.h>

#include <csignal>
#include <ctime>

#include "common/base/hash.h"
#include "common/os/contents.h"
#include "common/os/host.h"
#include "common/os/process.h"
#include "common/os/signals.h"
#include "coordinator/history/migration.h"
#include "coordinator/history/run_log.h"

namespace coord {
namespace {

constexpr std::int64_t kHistoryVersion = 2;
constexpr std::int64_t kApplicationId = 0x636F6F72;  // "coor"
constexpr std::int64_t kMaxHistoryBytes = 250 << 20;
constexpr Duration kLongestSilentWait = std::chrono::seconds(2);

constexpr const char* kSchema = R"(
  CREATE TABLE IF NOT EXISTS timings(
    id BLOB, model TEXT, micros INTEGER, peak_mib INTEGER, cases BLOB, run TEXT, seen INTEGER,
    UNIQUE(id, model));
  CREATE TABLE IF NOT EXISTS starts(
    id BLOB PRIMARY KEY, skips BLOB, plain_since INTEGER) WITHOUT ROWID;
)";

bool has_bytes_at(const fs::path& file, std::uint64_t offset, std::string_view wanted) {
  std::string bytes;
  return read_range(file, offset, wanted.size(), bytes) && bytes == wanted;
}

// 0 for an empty file.
Result<std::int64_t> version_of(Database& database, const fs::path& file) {
  const auto tables = database.number("SELECT count(*) FROM sqlite_master");
  COORD_TRY(tables);
  const std::int64_t owner = database.number("PRAGMA application_id").value_or(0);
  if (*tables == 0 && owner == 0) return 0;
  if (owner != kApplicationId)
    return fail("{} is another program's database", one_line(file.native()));
  const std::int64_t version = database.number("PRAGMA user_version").value_or(0);
  if (version > kHistoryVersion) return fail("{} is from a newer coord", one_line(file.native()));
  return std::max<std::int64_t>(version, 1);
}

}  // namespace

fs::path history_path(const std::optional<std::string>& given, const std::string& root) {
  std::error_code error;
  if (given) return fs::absolute(*given, error);
  const fs::path cache = user_cache_folder();
  return cache.empty() ? cache : cache / "history" / (short_hash(root, 16) + ".db");
}

bool is_marked_as_history(const fs::path& file) {
  constexpr std::uint64_t kApplicationIdAt = 68;
  return has_bytes_at(file, kApplicationIdAt, "coor");
}

bool is_database(const fs::path& file) { return has_bytes_at(file, 0, "SQLite format 3"); }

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

Result<std::optional<Database>> begin_reading(const fs::path& file, Duration patience) {
  if (!is_file(file)) return fail("{} is not a regular file", one_line(file.native()));
  auto database = open_history(file, patience);
  COORD_TRY(database);
  COORD_TRY(database->execute("PRAGMA temp_store = MEMORY; BEGIN"));
  const auto version = version_of(*database, file);
  COORD_TRY(version);
  if (*version == 0) return std::nullopt;
  if (*version == 1) {
    COORD_TRY(create_run_log(*database, /*is_temporary=*/true));
    COORD_TRY(log_old_verdicts(*database));
  }
  return std::move(*database);
}

Result<Database> begin_writing(const fs::path& file, Duration patience) {
  COORD_TRY(make_folders(file.parent_path()));
  auto database = open_history(file, patience);
  COORD_TRY(database);
  COORD_TRY(database->execute("PRAGMA auto_vacuum = FULL; BEGIN IMMEDIATE;"));
  const auto version = version_of(*database, file);
  COORD_TRY(version);
  COORD_TRY(
      database->execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                    kApplicationId, kHistoryVersion, kSchema)
                            .c_str()));
  COORD_TRY(create_run_log(*database, /*is_temporary=*/false));
  if (*version == 1) {
    COORD_TRY(log_old_verdicts(*database));
    COORD_TRY(database->execute("DROP TABLE shards"));
  }
  return database;
}

bool has_table(Database& database, std::string_view name) {
  const std::string query =
      fmt::format("SELECT count(*) FROM sqlite_master WHERE name = '{}'", name);
  return database.number(query.c_str()).value_or(0) > 0;
}

Result<> trim_history(Database& database) {
  const std::int64_t oldest = std::time(nullptr) - std::chrono::seconds(kForgottenAfter).count();
  COORD_TRY(database.execute(fmt::format("DELETE FROM timings WHERE seen < {}", oldest).c_str()));
  COORD_TRY(trim_run_log(database));
  constexpr const char* kBytes =
      "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, "
      "pragma_freelist_count, pragma_page_size";
  while (database.number(kBytes).value_or(0) > kMaxHistoryBytes) {
    const auto had_runs = forget_some_runs(database);
    COORD_TRY(had_runs);
    if (*had_runs) continue;
    if (database.number("SELECT count(*) FROM timings").value_or(0) == 0) break;
    COORD_TRY(database.execute(R"(
      DELETE FROM timings WHERE rowid IN
        (SELECT rowid FROM timings ORDER BY seen LIMIT (SELECT count(*) / 4 + 1 FROM timings)))"));
  }
  return database.execute(R"(
    DELETE FROM starts WHERE id NOT IN (SELECT id FROM timings)
      OR (length(skips) = 0 AND plain_since = 0))");
}

}  // namespace coord
