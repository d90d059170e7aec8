// Reads a suite's `overrides`, and finds those that match a shard or a case.
#pragma once

#include "common/base/pattern.h"
#include "coordinator/manifest/glob_index.h"
#include "coordinator/manifest/layer.h"

namespace coord::manifest {

struct Override {
  const Value* written = nullptr;  // The same in every list that aliases it.
  Layer layer;
  const Value* path = nullptr;
  const Value* id = nullptr;
  std::optional<Pattern> contents;
  Strings markers;
  Strings case_globs;
  Strings case_markers;

  [[nodiscard]] bool is_for_cases() const { return !case_globs.empty() || !case_markers.empty(); }
  // None if it isn't for this case. Otherwise those arguments of its marker that the keys use.
  [[nodiscard]] std::optional<MarkerArguments> match_case(const FoundCase& one) const;
  // With placeholders that are yet to get their values.
  [[nodiscard]] BoundLayer bound() const;
  // The key of `match` that no shard of such a suite can satisfy, or empty.
  [[nodiscard]] std::string_view unmatchable_key(Kind kind) const;
};

struct Candidate {
  Kind kind;
  const std::string& id;
  const std::string& item;
  const Strings& markers;
};

struct Match {
  const Override* rule = nullptr;
  Strings captures;  // For each group of `contents`.
  MarkerArguments arguments;

  auto operator<=>(const Match&) const = default;
};

// One `overrides` list.
class Overrides {
 public:
  Overrides(const Value& list, Context& context);

  // In the order of the list. Those for cases have only been matched as far as the shard goes.
  [[nodiscard]] std::vector<Match> match(const Candidate& shard, Context& context) const;

  [[nodiscard]] const std::vector<Override>& all() const { return rules_; }
  [[nodiscard]] bool uses_markers() const { return uses_markers_; }
  [[nodiscard]] CaseQuery case_query(Kind kind) const;
  [[nodiscard]] bool sets(std::string_view key) const { return keys_.contains(key); }
  // Whether one of them might take back a suite's `skip`.
  [[nodiscard]] bool may_unskip() const { return may_unskip_; }
  [[nodiscard]] bool may_give_tag(const std::string& tag) const {
    return computes_tags_ || tags_.contains(tag);
  }

 private:
  void add(const Value& written, Context& context);
  void read_match(const Value& match, Override& rule, Context& context);
  void note_keys(const Layer& layer);

  std::vector<Override> rules_;
  GlobIndex files_{GlobIndex::Style::Path};
  GlobIndex names_{GlobIndex::Style::Id};
  GlobIndex ids_{GlobIndex::Style::Id};
  std::vector<std::size_t> without_globs_;

  std::unordered_set<std::string_view> keys_;
  std::unordered_set<std::string> tags_;
  bool computes_tags_ = false;
  bool uses_markers_ = false;
  bool may_unskip_ = false;
};

}  // namespace coord::manifest
