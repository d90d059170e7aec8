// Decides which shards and cases the command line selects, and reports filters that match nothing.
#pragma once

#include <functional>
#include <map>

#include "common/model/findings.h"
#include "common/model/run_rules.h"
#include "coordinator/manifest/diagnostics.h"
#include "coordinator/manifest/glob_index.h"
#include "coordinator/plan/selection.h"

namespace coord::manifest {

// A matrix entry whose items aren't known.
struct Unexpanded {
  std::string suite;
  std::string id;
  std::function<bool(const std::string& tag)> declares_tag;
  bool items_bring_tags = false;
  std::string pinned_prefix;  // With `each`: how the ids of its pinned shards start.
  Strings sure_tags;          // Each of its shards has them.
};

// Applies a Selection, and remembers which of its values have matched something.
class Filter {
 public:
  explicit Filter(Selection selection);

  void note_optional(const std::string& suite) { optional_.insert(suite); }
  [[nodiscard]] const Strings& case_globs() const { return selection_.cases; }
  [[nodiscard]] const Strings& args() const { return selection_.args; }
  bool takes_case(std::string_view id);
  // Some cases are not known, so no --case is to blame for matching none.
  void excuse_cases() { case_matched_.assign(case_matched_.size(), true); }

  // `entry_id` is the shard's id without its item, and without what `each` adds.
  bool takes(const ShardSpec& shard, const std::string& entry_id);

  // Whether it could take one of the entry's items.
  [[nodiscard]] bool may_take(const Unexpanded& entry) const;
  // For an entry that will stay unexpanded. A value counts as matched only if it names the entry,
  // or else one skipped suite would hide every mistyped glob. The entry's bare id is that of a
  // shard only if it is skipped.
  bool takes_whole(const Unexpanded& entry, bool is_skipped);
  // The entry's items could not be found, so no value that might match them is to blame.
  void excuse(const Unexpanded& entry);

  // --failed-in names a run without failures.
  [[nodiscard]] bool nothing_failed() const { return nothing_failed_; }
  // Whether --changed-since is given, none of the `if_changed` globs matches a change, and the
  // entry itself wasn't edited.
  bool is_unchanged(const Strings& globs, const std::string& suite, const std::string& entry_id);

  // The globs in which `is_unchanged` has found no change.
  [[nodiscard]] std::set<std::string> idle_globs() const;

  // The values that matched nothing.
  [[nodiscard]] std::vector<Problem> problems(const Names& suites) const;

 private:
  [[nodiscard]] bool takes_suite(const std::string& suite) const;
  bool has_skipped_tag(const Strings& tags);
  [[nodiscard]] bool failed_within(const Unexpanded& entry) const;
  void account_for_failed(const Unexpanded& entry);

  Selection selection_;
  bool nothing_failed_ = false;
  GlobIndex only_;
  std::vector<bool> only_matched_;
  std::vector<bool> tag_matched_;
  std::vector<bool> case_matched_;
  std::vector<bool> skip_tag_matched_;
  std::set<std::string> optional_;
  std::set<std::string> failed_unseen_;
  std::set<std::string> seen_tags_;
  std::map<Strings, bool> unchanged_;
  std::set<std::string> edited_;
  bool took_any_ = false;
};

}  // namespace coord::manifest
