#include "coordinator/plan/items.h"

#include <algorithm>

#include "common/os/find.h"
#include "coordinator/plan/json_line.h"

namespace coord::manifest {
namespace {

constexpr std::string_view kAllowEmptyHint = "if that is fine, add expect: {allow_empty: true}";

std::string hint_for_glob(const Suite& suite, bool saw_file, bool saw_folder,
                          const fs::path& root) {
  if (saw_file) return "it matches files, but none of them is executable";
  if (saw_folder) return "it matches a folder; add /* or /** for the files in it";
  return fmt::format(
      "globs are relative to the root, {}{}", root.native(),
      row_of(suite.kind).items_are_programs || !suite.needs.empty() ? "; is it built?" : "");
}

}  // namespace

Items glob_items(const Suite& suite, const std::vector<Placed>& globs, const Context& context) {
  Items items;
  std::set<std::string> paths;
  for (const Placed& glob : globs) {
    bool matched = false;
    bool saw_file = false;
    bool saw_folder = false;
    const auto compiled = PathGlob::compile(glob.text);
    for (std::string& path : compiled ? context.disk.find(context.root, *compiled) : Strings()) {
      if (is_coord_state(path)) continue;
      const Disk::Type type = context.disk.type_of(context.root / path);
      saw_file = saw_file || type == Disk::Type::File;
      saw_folder = saw_folder || type == Disk::Type::Folder;
      if (type == Disk::Type::Missing ||
          (type == Disk::Type::LockedProgram && row_of(suite.kind).items_are_programs)) {
        matched = true;
        items.gaps.push_back({glob.at, fmt::format("{} can't be run", quote(path)),
                              type == Disk::Type::Missing
                                  ? "it is a broken link, or no regular file"
                                  : "it is not executable; chmod +x it"});
      } else if (type == Disk::Type::Program ||
                 (type != Disk::Type::Folder && suite.kind == Kind::Files)) {
        matched = true;
        paths.insert(std::move(path));
      }
    }
    if (matched) continue;
    items.gaps.push_back({glob.at,
                          fmt::format("{} matches no {}", quote(glob.text),
                                      row_of(suite.kind).items_are_programs ? "program" : "file"),
                          hint_for_glob(suite, saw_file, saw_folder, context.root)});
  }
  items.found.reserve(paths.size());
  for (const std::string& path : paths) items.found.push_back({path});
  return items;
}

Items discovered_items(const Suite& suite, const std::vector<Placed>& targets,
                       const Findings& findings) {
  Items items;
  std::unordered_set<std::string_view> files;
  for (const FoundItem& item : findings.items) {
    // Targets may overlap. Two tests of one name are another matter, and are reported later.
    const bool is_file = kWithFiles.has(suite.kind);
    if (is_file && (is_coord_state(item.name) || !files.insert(item.name).second)) continue;
    items.found.push_back(item);
  }
  std::unordered_map<std::string_view, Position> places;
  for (const Placed& target : targets) places.emplace(target.text, target.at);
  const auto place_of_target = [&](const std::string& target) {
    return places.try_emplace(target, suite.kind_at).first->second;
  };
  for (const std::string& target : findings.missing) {
    items.gaps.push_back({place_of_target(target), fmt::format("{} matches nothing", quote(target)),
                          suite.kind == Kind::Ctest
                              ? "name a folder that CMake has configured, relative to the root"
                              : "paths are relative to the root; was it moved or renamed?"});
  }
  if (suite.rules.allow_empty) return items;
  for (const std::string& target : findings.barren) {
    items.gaps.push_back({place_of_target(target), fmt::format("{} holds no tests", quote(target)),
                          std::string(kAllowEmptyHint)});
  }
  if (items.found.empty() && items.gaps.empty()) {
    items.gaps.push_back({suite.kind_at, fmt::format("{} found no tests", name_of(suite.kind)),
                          std::string(kAllowEmptyHint)});
  }
  return items;
}

void add_listed_cases(Items& items, const Findings& findings) {
  std::unordered_map<std::string_view, const FoundItem*> listed;
  for (const FoundItem& item : findings.items) listed.emplace(item.name, &item);
  for (FoundItem& item : items.found) {
    if (const auto found = listed.find(item.name); found != listed.end()) item = *found->second;
  }
}

Items listed_items(const Suite& suite, const Source& listing, Context& context) {
  Items items;
  for (std::size_t number = 1; number <= listing.line_count(); ++number) {
    if (trim(listing.line_text(number)).empty()) continue;
    if (items.found.size() > context.max_shards) break;  // Enough to trip the limit.
    const std::size_t reports = context.errors.reports();
    const Value* line = parse_json_line(listing, number, items.values, context.errors);
    if (line == nullptr) continue;
    const Value* name = line->find("name");
    if (name == nullptr || name->text.empty()) {
      context.errors.add(
          line->at, "this line has no \"name\"",
          "print one object for each shard, like {\"name\": \"resnet\", \"gpus\": 2}");
      continue;
    }
    Layer layer = read_layer(*line, Precedence::Line, context, "name");
    check_kind(layer, Kind::List, context);
    if (context.errors.reports() > reports) continue;
    items.found.push_back({name->text});
    items.lines.push_back(std::move(layer));
  }
  if (trim(listing.text()).empty() && !suite.rules.allow_empty) {
    items.gaps.push_back(
        {suite.kind_at, "the \"list\" command printed no items", std::string(kAllowEmptyHint)});
  }
  return items;
}

}  // namespace coord::manifest
