#include "coordinator/bisect/search.h"

#include <algorithm>
#include <cmath>

namespace coord {
namespace {

// The ends also show how flaky the test is.
constexpr std::size_t kLeastEndRuns = 3;
constexpr std::size_t kMostEndRuns = 8;
constexpr int kMostRuns = 200;
constexpr double kLeastChange = 0.02;  // Of a metric.

tl::unexpected<Error> wrong_ends(std::string why) {
  return fail(Error{.message = std::move(why), .code = Error::Code::FoundNothing});
}

double median_value(const std::vector<Probe>& probes) {
  std::vector<double> values;
  values.reserve(probes.size());
  for (const Probe& one : probes) values.push_back(one.value.value_or(0));
  std::ranges::sort(values);
  return values[values.size() / 2];
}

class Search {
 public:
  Search(const std::vector<std::vector<std::size_t>>& parents, const Prober& probe)
      : bisection_(parents), probe_(probe), bad_(parents.size() - 1) {}

  Result<SearchResult> run() {
    COORD_TRY(check_ends());
    while (!(result_.finding = bisection_.finding()).is_sure() && result_.runs < kMostRuns) {
      const std::size_t commit = bisection_.next();
      const Result<Probe> seen = probe_(commit);
      COORD_TRY(seen);
      ++result_.runs;
      if (seen->obstacle.empty()) {
        bisection_.observe(commit, is_bad(*seen));
      } else if (commit != 0 && commit != bad_) {
        bisection_.pass_over(commit);
      }
    }
    return result_;
  }

 private:
  [[nodiscard]] bool is_bad(const Probe& probe) const {
    if (!result_.values || !probe.value) return probe.failed;
    return std::abs(*probe.value - result_.values->second) <
           std::abs(*probe.value - result_.values->first);
  }

  Result<std::vector<Probe>> probe_end(std::size_t commit) {
    const bool should_fail = commit == bad_;
    const std::string_view name = should_fail ? "bad" : "good";
    std::vector<Probe> probes;
    const auto is_as_said = [&](const Probe& one) {
      return one.value || one.failed == should_fail;
    };
    while (probes.size() < kLeastEndRuns || std::ranges::none_of(probes, is_as_said)) {
      if (probes.size() == kMostEndRuns) {
        return wrong_ends(fmt::format(
            "the {} commit {} in all of {} runs\n  hint: {}", name,
            should_fail ? "passed" : "failed", kMostEndRuns,
            should_fail ? "the failure may come from uncommitted files, or from the machine"
                        : "give --good an earlier commit, and check that the tests use the "
                          "code of the commit, and not an installed copy"));
      }
      Result<Probe> seen = probe_(commit);
      COORD_TRY(seen);
      ++result_.end_runs;
      if (!seen->obstacle.empty()) {
        return wrong_ends(fmt::format(
            "the {} commit can't be tested: {}\n  hint: its copy has only the files that git "
            "tracks, so `setup` or `needs` must build the rest; if the commit is broken, name "
            "another",
            name, seen->obstacle));
      }
      probes.push_back(std::move(*seen));
    }
    return probes;
  }

  Result<> check_ends() {
    const auto bad = probe_end(bad_);
    COORD_TRY(bad);
    const auto good = probe_end(0);
    COORD_TRY(good);
    if (bad->front().value) {
      result_.values = {median_value(*good), median_value(*bad)};
      const auto looks_bad = [&](const Probe& one) { return is_bad(one); };
      const auto [from, to] = *result_.values;
      if (std::abs(to - from) < kLeastChange * std::abs(from) ||
          std::ranges::any_of(*good, looks_bad) || !std::ranges::all_of(*bad, looks_bad)) {
        return wrong_ends(fmt::format(
            "the metric is {:.4g} at the good commit and {:.4g} at the bad one, which is too "
            "close to tell apart from noise",
            result_.values->first, result_.values->second));
      }
    }
    for (const Probe& one : *bad) bisection_.observe(bad_, is_bad(one));
    for (const Probe& one : *good) bisection_.observe(0, is_bad(one));
    return {};
  }

  Bisection bisection_;
  const Prober& probe_;
  std::size_t bad_;
  SearchResult result_;
};

}  // namespace

Result<SearchResult> search_commits(const std::vector<std::vector<std::size_t>>& parents,
                                    const Prober& probe) {
  return Search(parents, probe).run();
}

}  // namespace coord
