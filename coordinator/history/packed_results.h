// One run's results as the history stores them: lists of small numbers, so that a hundred thousand
// passes take a few bytes. Shards, cases and series go by the numbers that run_log.h gives them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace coord {

struct Mark {
  std::uint32_t number = 0;
  std::uint32_t value = 0;

  auto operator<=>(const Mark&) const = default;
};
using Marks = std::vector<Mark>;  // Those that have been unpacked are sorted.

struct CaseResult {
  // Absent: its shard ran whole without it. Unreached: the shard failed before its end.
  enum class Kind { Passed, Flaky, Failed, Absent, Unreached };
  Kind kind = Kind::Passed;
  std::uint32_t cause = 0;  // As in Attribution. 0 if it is unknown.
};

// Of a run's shards, or of its cases.
struct ResultSet {
  Marks passed;  // Ranges: the first number, and how many follow it.
  Marks flaky;   // With the cause.
  Marks failed;  // Likewise. For a shard, 1 says that some of its cases were Unreached.

  void add(std::uint32_t number, CaseResult result);
  [[nodiscard]] std::optional<CaseResult> find(std::uint32_t number) const;

  // Only the numbers below `limit`, so that a damaged file can't lead astray.
  template <class Visit>
  void visit(std::size_t limit, const Visit& on_result) const {
    for (const auto& [first, more] : passed) {
      for (std::size_t one = first; one < limit && one - first <= more; ++one)
        on_result(one, CaseResult{});
    }
    for (const auto& [number, cause] : flaky) {
      if (number < limit) on_result(number, CaseResult{CaseResult::Kind::Flaky, cause});
    }
    for (const auto& [number, cause] : failed) {
      if (number < limit) on_result(number, CaseResult{CaseResult::Kind::Failed, cause});
    }
  }
};

// Each `unpack` keeps what precedes any damage.
struct RunOutcomes {
  ResultSet shards;  // Those that ran all of their cases.
  ResultSet cases;
  Marks wasted;  // For a case: the GPU-milliseconds of the attempts that it failed.

  [[nodiscard]] std::string pack() const;
  static RunOutcomes unpack(std::string_view bytes);

  // What this run says of a case of that shard. A case has no number if it never ran.
  [[nodiscard]] std::optional<CaseResult> find(std::uint32_t shard,
                                               std::optional<std::uint32_t> one) const;
};

// By series.
class RunMeasures {
 public:
  // It keeps a duration to 0.1%, and a metric to seven digits.
  void add(std::uint32_t series, double value, bool is_duration);
  [[nodiscard]] std::string pack() const;
  static RunMeasures unpack(std::string_view bytes);

  template <class Visit>
  void visit(const Visit& on_value) const {
    for (const auto& [series, code] : durations_) on_value(series, seconds_of(code));
    for (const auto& [series, code] : metrics_) on_value(series, metric_of(code));
  }

 private:
  static float seconds_of(std::uint32_t code);
  static float metric_of(std::uint32_t code);

  Marks durations_;
  Marks metrics_;
};

// The ids of a shard's cases, with their numbers. The ids point into the bytes.
using CaseNames = std::vector<std::pair<std::string_view, std::uint32_t>>;
void append_case_name(std::string& bytes, std::string_view id, std::uint32_t number);
CaseNames unpack_case_names(std::string_view bytes);

}  // namespace coord
