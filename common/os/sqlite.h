#pragma once

#include <functional>
#include <memory>
#include <span>
#include <variant>

#include "common/os/files.h"

struct sqlite3;

namespace coord {

class Database {
 public:
  struct Blob {
    std::string_view bytes;
  };
  using Value = std::variant<std::int64_t, std::string_view, Blob>;
  // Each column as text, or as its bytes.
  using Row = std::span<const std::string_view>;

  static Result<Database> open(const fs::path& path, bool writable);

  Result<> execute(const char* statements);
  // Runs one statement for each list of values.
  Result<> insert(const char* statement, const std::vector<std::vector<Value>>& rows);
  Result<> select(const char* statement, const std::function<void(Row)>& on_row);

 private:
  [[nodiscard]] tl::unexpected<Error> last_error() const;

  fs::path path_;
  std::shared_ptr<sqlite3> handle_;
};

}  // namespace coord
