// The summary's lists of failed, flaky and known cases, each of a bounded length.
#pragma once

#include "coordinator/report/style.h"
#include "coordinator/state/state.h"

namespace coord {

// The first of `lines`, which end in newlines, and how many are left out of `count`.
std::string first_lines(const Strings& lines, std::size_t count);

class CaseLists {
 public:
  explicit CaseLists(const Style& style) : style_(style) {}

  // `cases` are the shard's final ones.
  void add(const Shard& shard, const std::vector<Case>& cases);

  [[nodiscard]] std::string failed() const;
  [[nodiscard]] std::string flaky() const { return lines_of(flaky_, true); }
  [[nodiscard]] std::string known() const { return first_lines(known_, known_count_); }
  [[nodiscard]] std::size_t known_count() const { return known_count_; }

 private:
  using Shards = std::vector<const Shard*>;

  [[nodiscard]] std::string lines_of(const Shards& shards, bool is_flaky) const;
  [[nodiscard]] std::string heading(const Shard& shard, bool is_flaky) const;

  Style style_;
  Shards failed_;
  Shards flaky_;
  Strings known_;
  std::size_t known_count_ = 0;
};

}  // namespace coord
