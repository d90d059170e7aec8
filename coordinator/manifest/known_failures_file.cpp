#include "coordinator/manifest/known_failures_file.h"

#include <algorithm>
#include <chrono>

#include "common/base/pattern.h"
#include "coordinator/manifest/limits.h"
#include "coordinator/manifest/reader.h"
#include "coordinator/manifest/yaml.h"

namespace coord::manifest {
namespace {

constexpr const char* kEntryExample =
    "write one like: - {case: tests/test_io.py::test_read, reason: bug 12}";

bool is_date(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '-');
  if (parts.size() != 3 || parts[0].size() != 4 || parts[1].size() != 2 || parts[2].size() != 2)
    return false;
  const auto year = parse_number<int>(parts[0]);
  const auto month = parse_number<unsigned>(parts[1]);
  const auto day = parse_number<unsigned>(parts[2]);
  return year && month && day &&
         (std::chrono::year(*year) / std::chrono::month(*month) / std::chrono::day(*day)).ok();
}

KnownFailure read_entry(const Value& map, Context& context) {
  KnownFailure entry{.place = file_and_line(map.at)};
  // Ids and reasons may hold any text, so nothing in them is a placeholder.
  Reader outer(context, {.takes_verbatim = true}, {});
  for (const auto& [key, value] :
       outer.members(map, {"case", "reason", "shard", "message", "until"})) {
    Reader in = outer.for_key(key->text);
    const std::string text =
        (key->text == "message" ? in.pattern(*value) : in.word(*value)).value_or("");
    if (key->text == "case") entry.case_glob = text;
    if (key->text == "reason") entry.reason = trim(text);
    if (key->text == "shard") entry.shard_glob = text;
    if (key->text == "message") entry.message = text;
    if (key->text == "until") entry.until = text;
    if (key->text == "until" && !text.empty() && !is_date(text))
      in.refuse_text(*value, text, "it takes a date, like 2027-03-31");
    if (key->text == "reason" && !text.empty() && entry.reason.empty())
      in.refuse(*value, "the reason is blank", "say why the case may fail, or name its bug");
  }
  return entry;
}

bool has_only_comments(const Source& source) {
  return std::ranges::all_of(split(source.text(), '\n'), [](std::string_view line) {
    return trim(line).empty() || trim(line).starts_with('#') || trim(line) == "---";
  });
}

void read_file_of_entries(const Source& source, Values& values, Context& context,
                          KnownFailures& entries) {
  if (has_only_comments(source)) return;  // The last entry has been taken out.
  std::size_t tree_bytes_left = kMaxTreeBytes;
  const Value* list = parse_yaml(source, values, tree_bytes_left, context.errors);
  if (list == nullptr) return;
  if (!list->is(Value::Type::List))
    return context.errors.add(list->at, "a file of known failures is a list of entries",
                              kEntryExample);
  for (const Value* element : list->elements) {
    if (!element->is(Value::Type::Map)) {
      context.errors.add(element->at, "an entry is a map of keys", kEntryExample);
      continue;
    }
    const std::size_t reports = context.errors.reports();
    entries.push_back(read_entry(*element, context));
    for (const char* key : {"case", "reason"}) {
      if (element->find(key) == nullptr && context.errors.reports() == reports)
        context.errors.add(element->at, fmt::format("this entry has no {}", quote(key)),
                           kEntryExample);
    }
  }
}

}  // namespace

KnownFailures read_known_failures(Documents& documents, Context& context) {
  KnownFailures entries;
  std::set<fs::path> seen;
  for (const Document& document : documents.list) {
    const Value* value = document.top->find("known_failures");
    if (value == nullptr) continue;
    Reader in(context, {}, "known_failures");
    const auto name = in.word(*value);
    if (!name) continue;
    fs::path path = context.root / *name;
    if (context.disk.type_of(path) == Disk::Type::Missing)
      path = document.path.parent_path() / *name;
    if (!seen.insert(context.disk.resolve(path)).second) continue;
    const auto bytes = context.disk.read(path, kMaxManifestBytes);
    if (!bytes) {
      in.refuse(*value, bytes.error().message,
                "name a YAML file; it is looked for under the root, and then beside this manifest");
      continue;
    }
    const Source& source =
        documents.sources.emplace_back(relative_if_under(path, context.root), decode_text(*bytes));
    read_file_of_entries(source, documents.values, context, entries);
  }
  return entries;
}

}  // namespace coord::manifest
