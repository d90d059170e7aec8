#include "common/coverage/python_data.h"

#include <algorithm>
#include <unordered_map>

#include "common/os/sqlite.h"

namespace coord {
namespace {

constexpr std::int64_t kSchemaVersion = 7;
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
)";

using Row = Database::Row;
using Rows = std::vector<std::vector<Database::Value>>;

// SQLite notices only the damage in the pages that a query reads.
Result<> check_length(std::string_view bytes) {
  constexpr std::size_t kHeaderBytes = 100;
  if (bytes.empty()) return fail("it is empty");
  if (!kSqliteMagic.starts_with(bytes.substr(0, kSqliteMagic.size())))
    return fail("it is not a data file of coverage.py");
  if (bytes.size() < kHeaderBytes) return fail("it is cut short");
  const auto number = [&](std::size_t at, std::size_t size) {
    std::size_t value = 0;
    for (const unsigned char byte : bytes.substr(at, size)) value = value << 8 | byte;
    return value;
  };
  const std::size_t whole = (number(16, 2) == 1 ? 1 << 16 : number(16, 2)) * number(28, 4);
  if (bytes.size() < whole) return fail("it is cut short: {} of {} bytes", bytes.size(), whole);
  return {};
}

class DataReader {
 public:
  explicit DataReader(Database& database) : database_(database) {}

  Result<Executed> read() {
    std::int64_t version = 0;
    COORD_TRY(database_.select("select version from coverage_schema",
                               [&](Row row) { version = row.number(0); }));
    if (version != kSchemaVersion)
      return fail("its schema is {}, and coord reads {}", version, kSchemaVersion);
    COORD_TRY(read_names());
    COORD_TRY(read_traces());
    if (is_dangling_) return fail("it is damaged: a row names a file or context that it lacks");
    return std::move(executed_);
  }

 private:
  Result<> read_names() {
    COORD_TRY(database_.select("select value from meta where key = 'has_arcs'",
                               [&](Row row) { executed_.has_lines_only = row.bytes(0) == "0"; }));
    COORD_TRY(database_.select("select id, path from file", [&](Row row) {
      files_[row.number(0)] = &executed_.files[std::string(row.bytes(1))];
    }));
    COORD_TRY(database_.select("select id, context from context",
                               [&](Row row) { contexts_[row.number(0)] = row.bytes(1); }));
    return database_.select("select file_id, tracer from tracer", [&](Row row) {
      if (files_.contains(row.number(0))) files_[row.number(0)]->tracer = row.bytes(1);
    });
  }

  Result<> read_traces() {
    COORD_TRY(database_.select("select file_id, context_id, numbits from line_bits", [&](Row row) {
      const std::string_view bits = row.bytes(2);
      const std::size_t size = bits.find_last_not_of('\0') + 1;
      if (size > 0) trace_of(row).merge({std::string(bits.substr(0, size))});
    }));
    // The order is that of the table's index, and so costs nothing.
    return database_.select(
        "select file_id, context_id, fromno, tono from arc order by 1, 2, 3, 4", [&](Row row) {
          const Arc arc{static_cast<int>(row.number(2)), static_cast<int>(row.number(3))};
          Trace& trace = trace_of(row);
          if (trace.arcs.empty() || trace.arcs.back() < arc) return trace.arcs.push_back(arc);
          trace.merge({.arcs = {arc}});
        });
  }

  Trace& trace_of(Row row) {
    const std::pair ids{row.number(0), row.number(1)};
    if (last_ != nullptr && ids == last_ids_) return *last_;
    const auto file = files_.find(ids.first);
    const auto context = contexts_.find(ids.second);
    const bool is_known = file != files_.end() && context != contexts_.end();
    is_dangling_ |= !is_known;
    last_ids_ = ids;
    last_ = is_known ? &file->second->contexts[context->second] : &dangling_;
    return *last_;
  }

  Database& database_;
  Executed executed_;
  std::unordered_map<std::int64_t, ExecutedFile*> files_;
  std::unordered_map<std::int64_t, std::string> contexts_;
  std::pair<std::int64_t, std::int64_t> last_ids_;
  Trace* last_ = nullptr;
  Trace dangling_;
  bool is_dangling_ = false;
};

Result<> insert_trace(Database& database, std::int64_t file, std::int64_t context,
                      const Trace& trace, bool as_arcs) {
  if (!as_arcs) {
    const std::string bits = trace.as_lines().line_bits;
    if (bits.empty()) return {};
    return database.insert("insert into line_bits values (?, ?, ?)",
                           {{file, context, Database::Blob{bits}}});
  }
  Rows rows;
  rows.reserve(trace.arcs.size());
  for (const auto& [from, to] : trace.arcs)
    rows.push_back({file, context, std::int64_t{from}, std::int64_t{to}});
  return database.insert("insert into arc values (?, ?, ?, ?)", rows);
}

Result<> insert_all(Database& database, const Executed& executed) {
  const bool as_arcs = !executed.has_lines_only;
  COORD_TRY(database.insert("insert into meta values ('has_arcs', ?)",
                            {{std::int64_t{as_arcs ? 1 : 0}}}));
  std::map<std::string_view, std::int64_t> contexts{{"", 1}};
  std::int64_t id = 0;
  for (const auto& [path, file] : executed.files) {
    COORD_TRY(database.insert("insert into file values (?, ?)", {{++id, std::string_view(path)}}));
    if (!file.tracer.empty()) {
      COORD_TRY(database.insert("insert into tracer values (?, ?)",
                                {{id, std::string_view(file.tracer)}}));
    }
    for (const auto& [name, trace] : file.contexts) {
      const std::int64_t context = contexts.emplace(name, contexts.size() + 1).first->second;
      COORD_TRY(insert_trace(database, id, context, trace, as_arcs));
    }
  }
  Rows rows;
  for (const auto& [name, context] : contexts) rows.push_back({context, name});
  return database.insert("insert into context values (?, ?)", rows);
}

}  // namespace

Result<Executed> parse_python_data(std::string_view bytes) {
  COORD_TRY(check_length(bytes));
  auto database = Database::view(bytes);
  COORD_TRY(database);
  return DataReader(*database).read();
}

Result<> write_python_data(const fs::path& file, const Executed& executed) {
  return replace_file(file, [&](const fs::path& draft) -> Result<> {
    auto database = Database::open(draft);
    COORD_TRY(database);
    COORD_TRY(database->execute(kSchema));
    COORD_TRY(insert_all(*database, executed));
    return database->execute("commit");
  });
}

}  // namespace coord
