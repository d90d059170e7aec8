// NCCL's warnings in an attempt's logs, and the faults of the set-up that some of them mean.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "common/base/text.h"

namespace coord {

class NcclWarnings {
 public:
  // `noun` is what each log belongs to, such as "rank".
  explicit NcclWarnings(std::string noun) : noun_(std::move(noun)) {}

  // Takes any line of a log. An attempt without a launcher has no `owner`.
  void read(std::optional<int> owner, std::string_view line);

  // A line for each kind: who met it, what it means, and how to fix it.
  [[nodiscard]] Strings set_up_faults() const;
  // Each log's first warnings.
  [[nodiscard]] std::string text() const;

 private:
  void read_advice(std::optional<int> owner, std::string_view line);

  struct Log {
    Strings warnings;
    std::size_t left_out = 0;
    // The kind of fault whose advice may go on in the next line.
    std::optional<std::size_t> advised;
  };

  std::string noun_;
  std::map<std::optional<int>, Log> logs_;
  // By the kind's index.
  std::map<std::size_t, std::set<int>> faults_;  // Owners.
  std::map<std::size_t, Strings> advice_;
};

}  // namespace coord
