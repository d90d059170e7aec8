#include "coordinator/coverage/python_data.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/os/sqlite.h"

namespace coord {
namespace {

constexpr const char* kSchema = R"(
  pragma journal_mode = off;
  pragma synchronous = off;
  begin;
  create table coverage_schema (version integer);
  create table meta (key text, value text, unique (key));
  create table file (id integer primary key, path text, unique (path));
  create table context (id integer primary key, context text, unique (context));
  create table line_bits (file_id integer, context_id integer, numbits blob,
                          unique (file_id, context_id));
  create table arc (file_id integer, context_id integer, fromno integer, tono integer,
                    unique (file_id, context_id, fromno, tono));
  create table tracer (file_id integer primary key, tracer text);
  insert into coverage_schema values (7);
  insert into context values (1, '');
)";

// Line n is bit n % 8 of byte n / 8.
std::string line_bits(const std::vector<int>& lines) {
  constexpr int kLastPlausibleLine = 1 << 26;
  std::string bits;
  for (const int line : lines) {
    if (line < 0 || line > kLastPlausibleLine) continue;
    bits.resize(std::max<std::size_t>(bits.size(), line / 8 + 1));
    bits[line / 8] = static_cast<char>(bits[line / 8] | (1 << (line % 8)));
  }
  return bits;
}

Result<> add_file(Database& database, std::int64_t id, const std::string& path,
                  const ExecutedFile& file, bool as_arcs) {
  COORD_TRY(database.insert("insert into file values (?, ?)", {{id, std::string_view(path)}}));
  if (!as_arcs) {
    const std::string bits = line_bits(file.lines);
    if (bits.empty()) return {};
    return database.insert("insert into line_bits values (?, 1, ?)", {{id, Database::Blob{bits}}});
  }
  std::vector<std::vector<Database::Value>> rows;
  rows.reserve(file.arcs.size());
  for (const auto& [from, to] : file.arcs)
    rows.push_back({id, std::int64_t{from}, std::int64_t{to}});
  return database.insert("insert into arc values (?, 1, ?, ?)", rows);
}

}  // namespace

Result<> write_python_data(const fs::path& file, const Executed& executed, const fs::path& root) {
  return replace_file(file, [&](const fs::path& draft) -> Result<> {
    auto database = Database::open(draft, true);
    COORD_TRY(database);
    COORD_TRY(database->execute(kSchema));
    const bool as_arcs = !executed.has_lines_only;
    COORD_TRY(database->insert("insert into meta values ('has_arcs', ?)",
                               {{std::int64_t{as_arcs ? 1 : 0}}}));
    std::int64_t id = 0;
    for (const auto& [path, lines] : executed.files) {
      const std::string stored = executed.relative_paths ? path : (root / path).native();
      COORD_TRY(add_file(*database, ++id, stored, lines, as_arcs));
    }
    return database->execute("commit");
  });
}

}  // namespace coord
