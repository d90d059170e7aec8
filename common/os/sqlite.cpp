#include "common/os/sqlite.h"

#include <sqlite3.h>

#include "common/base/overloaded.h"
#include "common/base/text.h"

namespace coord {
namespace {

using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

Statement prepare(sqlite3* handle, const char* text) {
  sqlite3_stmt* statement = nullptr;
  sqlite3_prepare_v2(handle, text, -1, &statement, nullptr);
  return {statement, sqlite3_finalize};
}

void bind(sqlite3_stmt* statement, int place, const Database::Value& value) {
  std::visit(
      Overloaded{
          [&](std::int64_t number) { sqlite3_bind_int64(statement, place, number); },
          [&](std::string_view text) {
            sqlite3_bind_text64(statement, place, text.data(), text.size(), nullptr, SQLITE_UTF8);
          },
          [&](Database::Blob blob) {
            sqlite3_bind_blob64(statement, place, blob.bytes.data(), blob.bytes.size(), nullptr);
          },
      },
      value);
}

Error::Code code_of(int status) {
  switch (status) {
    case SQLITE_BUSY: return Error::Code::Locked;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR:  // Our statements are sound, so a table or a column is missing.
      return Error::Code::Damaged;
    default: return Error::Code::Other;
  }
}

}  // namespace

std::int64_t Database::Row::number(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string_view Database::Row::bytes(int column) const {
  const void* data = sqlite3_column_blob(statement_, column);
  if (data == nullptr) return "";
  return {static_cast<const char*>(data),
          static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

Result<Database> Database::connect(const char* name, std::string prefix) {
  // Its statistics would make all threads share one lock for every allocation.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  sqlite3* handle = nullptr;
  const int status = sqlite3_open_v2(
      name, &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database;
  database.error_prefix_ = std::move(prefix);
  database.handle_.reset(handle, sqlite3_close);
  if (status != SQLITE_OK) return database.last_error();
  return database;
}

Result<Database> Database::open(const fs::path& path) {
  // A relative name could be taken for a URI.
  return connect(("." / path).c_str(), one_line(path.native()) + ": ");
}

Result<Database> Database::view(std::string_view image) {
  auto database = connect(":memory:", "");
  COORD_TRY(database);
  sqlite3* handle = database->handle_.get();
  // A view in place of a table could run any query, for ever.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  const auto size = static_cast<sqlite3_int64>(image.size());
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(image.data()));
  if (sqlite3_deserialize(handle, "main", data, size, size, SQLITE_DESERIALIZE_READONLY) !=
      SQLITE_OK)
    return database->last_error();
  return database;
}

void Database::wait_for_locks(std::function<bool()> goes_on) {
  goes_on_ = std::make_shared<std::function<bool()>>(std::move(goes_on));
  const auto on_busy = [](void* ask, int /*tries*/) {
    constexpr int kPauseMillis = 10;
    if (!(*static_cast<std::function<bool()>*>(ask))()) return 0;
    sqlite3_sleep(kPauseMillis);
    return 1;
  };
  sqlite3_busy_handler(handle_.get(), on_busy, goes_on_.get());
}

Result<> Database::execute(const char* statements) {
  if (sqlite3_exec(handle_.get(), statements, nullptr, nullptr, nullptr) != SQLITE_OK) {
    return last_error();
  }
  return {};
}

Result<> Database::insert(const char* statement, const std::vector<std::vector<Value>>& rows) {
  const Statement prepared = prepare(handle_.get(), statement);
  if (!prepared) return last_error();
  for (const std::vector<Value>& row : rows) {
    int place = 0;
    for (const Value& value : row) bind(prepared.get(), ++place, value);
    if (sqlite3_step(prepared.get()) != SQLITE_DONE) return last_error();
    sqlite3_reset(prepared.get());
  }
  return {};
}

Result<> Database::select(const char* statement, const std::function<void(Row)>& on_row) {
  const Statement prepared = prepare(handle_.get(), statement);
  if (!prepared) return last_error();
  int status = 0;
  while ((status = sqlite3_step(prepared.get())) == SQLITE_ROW) on_row(Row(prepared.get()));
  if (status != SQLITE_DONE) return last_error();
  return {};
}

Result<std::int64_t> Database::number(const char* statement) {
  std::int64_t found = 0;
  COORD_TRY(select(statement, [&](Row row) { found = row.number(0); }));
  return found;
}

tl::unexpected<Error> Database::last_error() const {
  return fail(Error{.message = error_prefix_ + one_line(sqlite3_errmsg(handle_.get())),
                    .code = code_of(sqlite3_errcode(handle_.get()))});
}

}  // namespace coord
