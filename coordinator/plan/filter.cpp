#include "coordinator/plan/filter.h"

#include <algorithm>

namespace coord::manifest {
namespace {

constexpr std::size_t kMaxNamedIds = 10;

// Whether `glob` matches some longer id that starts with `prefix`.
bool may_match_after(std::string_view glob, const std::string& prefix) {
  for (std::size_t i = 0; i < prefix.size(); glob.remove_prefix(1)) {
    if (glob.starts_with('*')) return true;
    if (glob.empty() || (glob.front() != '?' && glob.front() != prefix[i])) return false;
    const std::size_t character = utf8_length(std::string_view(prefix).substr(i));
    i += glob.front() == '?' ? std::max<std::size_t>(character, 1) : 1;
  }
  return !glob.empty();
}

// Whether `glob` matches some id that a shard of the entry could have.
bool may_match_within(std::string_view glob, const Unexpanded& entry) {
  return may_match_after(glob, entry.id + "/") ||
         (!entry.pinned_prefix.empty() &&
          (id_matches(glob, entry.id) || may_match_after(glob, entry.pinned_prefix)));
}

bool names_entry(std::string_view glob, const Unexpanded& entry) {
  const std::string& entry_id = entry.id;
  if (!entry.pinned_prefix.empty() && glob.starts_with(entry.pinned_prefix)) return true;
  const std::string_view head = glob.substr(0, glob.find('/'));
  return id_matches(glob, entry_id) || id_matches(glob, entry_id + "/") ||
         glob.starts_with(entry_id + "/") ||
         (head.find_first_not_of('*') != std::string_view::npos && id_matches(head, entry_id));
}

// Marks the values that `holds` for. True if there is one, or if there are no values.
template <class Holds>
bool mark(const Strings& values, std::vector<bool>& matched, Holds holds) {
  bool any = values.empty();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (holds(values[i])) matched[i] = any = true;
  }
  return any;
}

template <class Holds>
bool none_or_any(const Strings& values, Holds holds) {
  return values.empty() || std::any_of(values.begin(), values.end(), holds);
}

Problem matched_nothing(std::string text, const std::string& hint) {
  if (!hint.empty()) text += "\n  hint: " + hint;
  return {Problem::Kind::Empty, {}, std::move(text)};
}

}  // namespace

Filter::Filter(Selection selection)
    : selection_(std::move(selection)),
      nothing_failed_(selection_.failed && selection_.failed->empty()),
      only_(GlobIndex::Style::Id, selection_.only),
      only_matched_(selection_.only.size()),
      tag_matched_(selection_.tags.size()),
      case_matched_(selection_.cases.size()),
      skip_tag_matched_(selection_.skip_tags.size()),
      edited_(selection_.edited.begin(), selection_.edited.end()) {
  if (nothing_failed_) selection_.failed.reset();
  if (selection_.failed) failed_unseen_ = *selection_.failed;
}

bool Filter::takes_suite(const std::string& suite) const {
  if (!selection_.suites.empty()) return contains(selection_.suites, suite);
  // A tag must still match, and so must the failures of the earlier run.
  return !optional_.contains(suite) || !selection_.tags.empty() || selection_.failed;
}

bool Filter::takes_case(std::string_view id) {
  return mark(selection_.cases, case_matched_,
              [&](const std::string& glob) { return id_matches(glob, id); });
}

bool Filter::has_skipped_tag(const Strings& tags) {
  return !selection_.skip_tags.empty() &&
         mark(selection_.skip_tags, skip_tag_matched_,
              [&](const std::string& tag) { return contains(tags, tag); });
}

bool Filter::failed_within(const Unexpanded& entry) const {
  if (!selection_.failed || selection_.failed->contains(entry.id) ||
      selection_.failed->contains(entry.suite))
    return true;
  const auto failed_after = [&](const std::string& prefix) {
    const auto first = selection_.failed->lower_bound(prefix);
    return !prefix.empty() && first != selection_.failed->end() && first->starts_with(prefix);
  };
  return failed_after(entry.id + "/") || failed_after(entry.pinned_prefix);
}

void Filter::account_for_failed(const Unexpanded& entry) {
  failed_unseen_.erase(entry.suite);
  failed_unseen_.erase(entry.id);
  for (const std::string& prefix : {entry.id + "/", entry.pinned_prefix}) {
    auto id = failed_unseen_.lower_bound(prefix);
    while (!prefix.empty() && id != failed_unseen_.end() && id->starts_with(prefix)) {
      id = failed_unseen_.erase(id);
    }
  }
}

bool Filter::takes(const ShardSpec& shard, const std::string& entry_id) {
  // An `each` shard that found no node in the earlier run has an id without a place. That id
  // selects the shard on every node.
  const std::string unpinned = shard.item.empty() ? entry_id : entry_id + "/" + shard.item;
  failed_unseen_.erase(unpinned);
  failed_unseen_.erase(shard.id);
  failed_unseen_.erase(entry_id);
  failed_unseen_.erase(shard.suite);
  // A folder that pytest could not collect stood for the files in it.
  bool folder_failed = false;
  for (std::size_t end = shard.id.rfind('/');
       selection_.failed && shard.item_is_file && end != std::string::npos && end > entry_id.size();
       end = shard.id.rfind('/', end - 1)) {
    const std::string folder = shard.id.substr(0, end);
    folder_failed |= selection_.failed->contains(folder);
    failed_unseen_.erase(folder);
  }
  if (!takes_suite(shard.suite)) return false;
  if (!selection_.tags.empty()) seen_tags_.insert(shard.tags.begin(), shard.tags.end());
  const bool by_tag = mark(selection_.tags, tag_matched_,
                           [&](const std::string& tag) { return contains(shard.tags, tag); });
  const std::vector<std::size_t> globs = only_.matches(shard.id);
  for (const std::size_t index : globs) only_matched_[index] = true;
  const auto& failed = selection_.failed;
  const bool by_case = !is_one_case(shard) || takes_case(own_case_id(shard));
  const bool taken = !has_skipped_tag(shard.tags) && by_tag && by_case &&
                     (selection_.only.empty() || !globs.empty()) &&
                     (!failed || failed->contains(shard.id) || failed->contains(unpinned) ||
                      failed->contains(entry_id) || failed->contains(shard.suite) || folder_failed);
  took_any_ = took_any_ || taken;
  return taken;
}

bool Filter::may_take(const Unexpanded& entry) const {
  const auto fits = [&](const std::string& glob) { return may_match_within(glob, entry); };
  const auto is_skipped = [&](const std::string& tag) { return contains(entry.sure_tags, tag); };
  return takes_suite(entry.suite) && std::ranges::none_of(selection_.skip_tags, is_skipped) &&
         failed_within(entry) && none_or_any(selection_.only, fits) &&
         (entry.items_bring_tags || none_or_any(selection_.tags, entry.declares_tag));
}

bool Filter::takes_whole(const Unexpanded& entry, bool is_skipped) {
  account_for_failed(entry);
  if (!takes_suite(entry.suite)) return false;
  const bool by_tag = mark(selection_.tags, tag_matched_, entry.declares_tag);
  const bool by_id = mark(selection_.only, only_matched_, [&](const std::string& glob) {
    return names_entry(glob, entry) && (is_skipped || may_match_within(glob, entry));
  });
  const bool taken = !has_skipped_tag(entry.sure_tags) && by_tag && by_id && failed_within(entry);
  took_any_ = took_any_ || taken;
  return taken;
}

void Filter::excuse(const Unexpanded& entry) {
  account_for_failed(entry);
  if (!takes_suite(entry.suite)) return;
  took_any_ = took_any_ || may_take(entry);
  excuse_cases();
  mark(selection_.tags, tag_matched_,
       [&](const std::string& tag) { return entry.items_bring_tags || entry.declares_tag(tag); });
  mark(selection_.only, only_matched_,
       [&](const std::string& glob) { return may_match_within(glob, entry); });
}

bool Filter::is_unchanged(const Strings& globs, const std::string& suite,
                          const std::string& entry_id) {
  if (!selection_.changed || globs.empty()) return false;
  const auto [known, fresh] = unchanged_.try_emplace(globs);
  if (fresh) {
    const auto is_negated = [](const std::string& glob) { return glob.starts_with('!'); };
    GlobIndex index(GlobIndex::Style::Path);
    for (std::size_t i = 0; i < globs.size(); ++i)
      index.add(globs[i].substr(is_negated(globs[i]) ? 1 : 0), i);
    const bool takes_the_rest = std::ranges::all_of(globs, is_negated);
    known->second = std::ranges::none_of(*selection_.changed, [&](const std::string& path) {
      const std::vector<std::size_t> matches = index.matches(path);
      return matches.empty() ? takes_the_rest : !is_negated(globs[matches.back()]);
    });
  }
  return known->second && !edited_.contains(suite) && !edited_.contains(entry_id);
}

std::set<std::string> Filter::idle_globs() const {
  std::set<std::string> globs;
  for (const auto& [list, unchanged] : unchanged_) {
    if (unchanged) globs.insert(list.begin(), list.end());
  }
  std::erase_if(globs, [](const std::string& glob) { return glob.starts_with('!'); });
  return globs;
}

std::vector<Problem> Filter::problems(const Names& suites) const {
  std::vector<Problem> problems;
  bool knows_a_suite = selection_.suites.empty();
  for (const std::string& name : selection_.suites) {
    if (std::find(suites.begin(), suites.end(), name) != suites.end()) {
      knows_a_suite = true;
    } else {
      problems.push_back(matched_nothing(fmt::format("--suite {} names no suite", quote(name)),
                                         suggest(name, suites)));
    }
  }
  if (nothing_failed_ || !knows_a_suite) return problems;
  const std::string_view among = !selection_.suites.empty() ? " of the chosen suites"
                                 : optional_.empty() || !selection_.tags.empty()
                                     ? ""
                                     : " outside the optional suites";
  for (std::size_t i = 0; i < selection_.tags.size(); ++i) {
    if (tag_matched_[i]) continue;
    const std::string& tag = selection_.tags[i];
    problems.push_back(
        matched_nothing(fmt::format("--tag {} matches no shard{}", quote(tag), among),
                        suggest(tag, {seen_tags_.begin(), seen_tags_.end()})));
  }
  for (std::size_t i = 0; i < selection_.only.size(); ++i) {
    if (only_matched_[i]) continue;
    problems.push_back(matched_nothing(
        fmt::format("--only {} matches no shard{}", quote(selection_.only[i]), among),
        "it must match a whole id, like 'unit/*' or '*test_io.py'; `coord list` shows the ids"));
  }
  for (std::size_t i = 0; i < selection_.cases.size(); ++i) {
    if (case_matched_[i]) continue;
    problems.push_back(matched_nothing(
        fmt::format("--case {} matches no case{}", quote(selection_.cases[i]), among),
        "it must match a whole id, like '*::test_read*' or 'Kernel.*'"));
  }
  if (!failed_unseen_.empty()) {
    std::string text = fmt::format("--failed-in names {} that this run did not find",
                                   count_of(failed_unseen_.size(), "shard"));
    auto id = failed_unseen_.begin();
    for (std::size_t i = 0; i < kMaxNamedIds && id != failed_unseen_.end(); ++i) {
      text += "\n  " + quote(*id++);
    }
    if (id != failed_unseen_.end()) text += "\n  ...";
    problems.push_back(matched_nothing(text, "if they were renamed, run without --failed-in"));
  }
  const int kinds = (selection_.suites.empty() ? 0 : 1) + (selection_.tags.empty() ? 0 : 1) +
                    (selection_.only.empty() ? 0 : 1) + (selection_.failed ? 1 : 0) +
                    (selection_.cases.empty() ? 0 : 1);
  if (problems.empty() && !took_any_ && kinds == 0 && optional_.size() == suites.size())
    problems.push_back(
        matched_nothing("every suite is optional", "name one with --suite or --tag"));
  if (problems.empty() && !took_any_ && !selection_.skip_tags.empty())
    problems.push_back(matched_nothing("--skip-tag leaves no shard to run", ""));
  if (problems.empty() && kinds > 1 && !took_any_) {
    problems.push_back(matched_nothing("the filters together select no shard",
                                       "a shard must satisfy each kind of filter that is given"));
  }
  for (std::size_t i = 0; i < selection_.skip_tags.size() && kinds == 0 && optional_.empty(); ++i) {
    if (skip_tag_matched_[i]) continue;
    problems.push_back(
        {.text = fmt::format("--skip-tag {} matches no shard", quote(selection_.skip_tags[i]))});
  }
  return problems;
}

}  // namespace coord::manifest
