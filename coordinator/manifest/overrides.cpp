#include "coordinator/manifest/overrides.h"

#include <algorithm>

#include "coordinator/manifest/limits.h"
#include "coordinator/manifest/other_keys.h"

namespace coord::manifest {
namespace {

std::optional<double> as_number(const std::string& text) {
  if (text.empty() || text.front() < '0' || text.front() > '9') return std::nullopt;
  return parse_number<double>(text);
}

// For each group its largest number, or else the first text that it captured.
std::optional<Strings> capture(const Pattern& pattern, std::string_view text) {
  if (!pattern.found_in(text)) return std::nullopt;
  Strings best(static_cast<std::size_t>(pattern.group_count()));
  if (best.empty()) return best;
  for (const Strings& match : pattern.all_matches(text)) {
    for (std::size_t i = 0; i < best.size(); ++i) {
      const std::string& found = match[i + 1];
      if (best[i].empty() || as_number(found) > as_number(best[i])) best[i] = found;
    }
  }
  return best;
}

bool mentions(const Value& value, const std::string& text) {
  return contains(value.text, text) ||
         std::ranges::any_of(value.elements, [&](auto* one) { return mentions(*one, text); }) ||
         std::ranges::any_of(value.members, [&](auto& one) { return mentions(*one.value, text); });
}

void refuse_keys_of_whole_shard(const Layer& layer, Context& context) {
  const Strings keys{"coverage",  "expect.output", "if_changed", "metrics",
                     "soft_fail", "split",         "tags"};
  for (const KeyValue& assignment : layer.assignments) {
    const std::string_view name = assignment.key->name;
    if (!contains(keys, name) && !contains(keys, name.substr(0, name.find('.')))) continue;
    context.errors.add(
        assignment.name->at,
        fmt::format("{} holds for a whole file, so an override for cases can't set it",
                    quote(name)),
        name == "soft_fail" ? "list the cases in a file of \"known_failures\""
                            : "set it in an override that matches on \"path\"");
  }
}

}  // namespace

std::optional<MarkerArguments> Override::match_case(const FoundCase& one) const {
  if (!case_globs.empty() && !any_id_glob_matches(case_globs, one.id)) return std::nullopt;
  for (const std::string& name : case_markers) {
    const auto marker = one.markers.find(name);
    if (marker == one.markers.end()) continue;
    // Cases that differ only in the others then share a process.
    MarkerArguments used = marker->second;
    std::erase_if(used,
                  [&](const auto& given) { return !mentions(*written, "match." + given.first); });
    return used;
  }
  return case_markers.empty() ? std::optional(MarkerArguments{}) : std::nullopt;
}

BoundLayer Override::bound() const {
  return {.layer = &layer,
          .groups = contents ? std::optional(contents->group_count()) : std::nullopt,
          .has_marker = !case_markers.empty()};
}

std::string_view Override::unmatchable_key(Kind kind) const {
  if (path != nullptr && !kWithItems.has(kind)) return "path";
  if (contents && kind != Kind::Pytest && kind != Kind::Files) return "contents";
  if (!markers.empty() && kind != Kind::Pytest) return "marker";
  if (!case_globs.empty() && !kWithCases.has(kind)) return "case";
  if (!case_markers.empty() && kind != Kind::Pytest) return "case_marker";
  return {};
}

Overrides::Overrides(const Value& list, Context& context) {
  for (const Value* written : elements_of(list)) {
    if (Reader(context, {}, "overrides").expect(*written, Value::Type::Map)) add(*written, context);
  }
}

void Overrides::add(const Value& written, Context& context) {
  const std::size_t reports = context.errors.reports();
  Override rule{&written, read_layer(written, Precedence::Override, context, "match")};
  const bool keys_known = context.errors.reports() == reports;
  if (const Value* match = written.find("match")) {
    read_match(*match, rule, context);
    if (rule.is_for_cases()) refuse_keys_of_whole_shard(rule.layer, context);
    if (keys_known && rule.layer.assignments.empty()) {
      context.errors.add(written.at, "this override sets nothing",
                         "put suite keys such as \"gpus\" beside \"match\", not inside it");
    }
  } else {
    context.errors.add(written.at, "this override has no \"match\"",
                       "say which shards it is for, like match: {path: tests/e2e}");
  }
  if (rule.path == nullptr && rule.id == nullptr) without_globs_.push_back(rules_.size());
  note_keys(rule.layer);
  rules_.push_back(std::move(rule));
}

void Overrides::read_match(const Value& match, Override& rule, Context& context) {
  Reader outer(context, {}, "match");
  const std::vector<Member> members = outer.members(match, other_key_names("match"));
  if (members.empty()) {
    outer.refuse(match, "\"match\" has no condition",
                 "give it path, id, contents, marker, case or case_marker");
  }
  for (const auto& [key, value] : members) {
    Reader in = outer.for_key(key->text);
    if (elements_of(*value).empty()) {
      in.refuse(*value, fmt::format("{} is an empty list", quote(key->text)), "remove it");
    } else if (key->text == "path") {
      rule.path = value;
      for (const std::string& glob : in.list(*value, &Reader::glob)) {
        files_.add(glob, rules_.size());
        names_.add(glob, rules_.size());
      }
    } else if (key->text == "id") {
      rule.id = value;
      for (const std::string& glob : in.list(*value, &Reader::word)) ids_.add(glob, rules_.size());
    } else if (key->text == "marker") {
      rule.markers = in.list(*value, &Reader::word);
      uses_markers_ = true;
    } else if (key->text == "case") {
      rule.case_globs = in.list(*value, &Reader::word);
    } else if (key->text == "case_marker") {
      rule.case_markers = in.list(*value, &Reader::word);
    } else if (const auto source = in.pattern(*value)) {
      rule.contents = *Pattern::compile(*source);
    }
  }
}

void Overrides::note_keys(const Layer& layer) {
  for (const KeyValue& assignment : layer.assignments) keys_.insert(assignment.key->name);
  if (const KeyValue* tags = layer.find("tags")) {
    for (const Value* tag : elements_of(*tags->value)) {
      tags_.insert(tag->text);
      computes_tags_ = computes_tags_ || contains(tag->text, "${{");
    }
  }
  if (const KeyValue* skip = layer.find("skip")) {
    const std::string& text = skip->value->text;
    may_unskip_ = may_unskip_ || trim(text).empty() || !parse_flag(text).value_or(true) ||
                  contains(text, "${{");
  }
}

CaseQuery Overrides::case_query(Kind kind) const {
  CaseQuery query;
  for (const Override& rule : rules_) {
    if (!rule.unmatchable_key(kind).empty()) continue;
    query.globs.insert(query.globs.end(), rule.case_globs.begin(), rule.case_globs.end());
    query.markers.insert(query.markers.end(), rule.case_markers.begin(), rule.case_markers.end());
  }
  return query;
}

std::vector<Match> Overrides::match(const Candidate& shard, Context& context) const {
  const std::vector<std::size_t> by_id = ids_.matches(shard.id);
  std::vector<std::size_t> indices =
      (kWithFiles.has(shard.kind) ? files_ : names_).matches(shard.item);
  std::erase_if(indices, [&](std::size_t index) {
    return rules_[index].id != nullptr && !std::binary_search(by_id.begin(), by_id.end(), index);
  });
  for (const std::size_t index : by_id) {
    if (rules_[index].path == nullptr) indices.push_back(index);
  }
  indices.insert(indices.end(), without_globs_.begin(), without_globs_.end());
  std::sort(indices.begin(), indices.end());

  std::vector<Match> matches;
  std::optional<Result<std::string>> text;
  for (const std::size_t index : indices) {
    const Override& rule = rules_[index];
    const auto is_marked = [&](const std::string& name) { return contains(shard.markers, name); };
    if (!rule.unmatchable_key(shard.kind).empty()) continue;
    if (!rule.markers.empty() &&
        std::none_of(rule.markers.begin(), rule.markers.end(), is_marked)) {
      continue;
    }
    if (!rule.contents) {
      matches.push_back({&rule});
      continue;
    }
    if (!text) text = context.disk.read(context.root / shard.item, kMaxContentsBytes);
    if (!*text) {
      context.errors.add(
          rule.written->at, text->error().message,
          "\"contents\" reads the file on this machine; add a \"path\" to leave it out");
    } else if (auto captures = capture(*rule.contents, **text)) {
      matches.push_back({&rule, std::move(*captures)});
    }
  }
  return matches;
}

}  // namespace coord::manifest
