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

}  // namespace

Result<Database> Database::open(const fs::path& path, bool writable) {
  sqlite3* handle = nullptr;
  const int flags = writable ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
  const int status = sqlite3_open_v2(path.c_str(), &handle, flags, nullptr);
  Database database;
  database.path_ = path;
  database.handle_.reset(handle, sqlite3_close);
  if (status != SQLITE_OK) return database.last_error();
  return database;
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
  std::vector<std::string_view> row(sqlite3_column_count(prepared.get()));
  int status = 0;
  while ((status = sqlite3_step(prepared.get())) == SQLITE_ROW) {
    int column = 0;
    for (std::string_view& value : row) {
      const void* bytes = sqlite3_column_blob(prepared.get(), column);
      value = {static_cast<const char*>(bytes),
               static_cast<std::size_t>(sqlite3_column_bytes(prepared.get(), column++))};
    }
    on_row(row);
  }
  if (status != SQLITE_DONE) return last_error();
  return {};
}

tl::unexpected<Error> Database::last_error() const {
  return fail("{}: {}", one_line(path_.native()), sqlite3_errmsg(handle_.get()));
}

}  // namespace coord
