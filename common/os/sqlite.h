// A thin wrapper around SQLite, whose failures are values.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "common/os/files.h"

struct sqlite3;
struct sqlite3_stmt;

namespace coord {

class Database {
 public:
  struct Blob {
    std::string_view bytes;
  };
  using Value = std::variant<std::int64_t, std::string_view, Blob>;
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    [[nodiscard]] std::int64_t number(int column) const;
    // Text or a blob. It lasts until the next row.
    [[nodiscard]] std::string_view bytes(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  // Makes the file if it isn't there.
  static Result<Database> open(const fs::path& path);
  // Reads the bytes of a file from anywhere. They must outlive it.
  static Result<Database> view(std::string_view image);

  // While another process has a lock, `goes_on` is asked again and again whether to wait for it.
  void wait_for_locks(std::function<bool()> goes_on);

  Result<> execute(const char* statements);
  // Runs one statement for each list of values.
  Result<> insert(const char* statement, const std::vector<std::vector<Value>>& rows);
  Result<> select(const char* statement, const std::function<void(Row)>& on_row);

  // The first column of the last row, or 0.
  Result<std::int64_t> number(const char* statement);

 private:
  static Result<Database> connect(const char* name, std::string prefix);
  [[nodiscard]] tl::unexpected<Error> last_error() const;

  std::string error_prefix_;
  std::shared_ptr<std::function<bool()>> goes_on_;  // Outlives the handle, which points to it.
  std::shared_ptr<sqlite3> handle_;
};

}  // namespace coord
