// Random courses of a shard's cases, through the real core.
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "coordinator/state/verdict.h"
#include "tests/unit/coordinator/fake_cluster.h"

namespace coord {
namespace {

constexpr int kCasesInFile = 4;

// Plays one process. Adds to each case's course a p(assed), f(ailed), s(kipped) or c(rashed).
NodeReport play_process(const Strings& only, std::map<std::string, std::string>& courses) {
  Account account{.outcome = Outcome::Passed, .blames_cases = true};
  for (int number = 0; number < kCasesInFile; ++number) {
    const std::string id = std::to_string(number);
    if (!only.empty() && !contains(only, id)) continue;
    Case& one = account.cases.emplace_back(Case{id});
    if (account.outcome == Outcome::Crashed) continue;
    const char fate = *rc::gen::elementOf(std::string("ppppppffsc"));
    courses[id] += fate;
    one.outcome = fate == 'p'   ? CaseOutcome::Passed
                  : fate == 's' ? CaseOutcome::Skipped
                                : CaseOutcome::Failed;
    one.ended_process = fate == 'c';
    if (one.outcome == CaseOutcome::Failed)
      account.outcome = fate == 'c' ? Outcome::Crashed : Outcome::Failed;
  }
  return {.ranks = {{.account = account}}};
}

RC_GTEST_PROP(Rounds, OnlyAPassOfTheSameCaseMakesAFailureGood, (bool by_case)) {
  ShardSpec spec = shard("a");
  spec.retry = {.count = *rc::gen::element(0, 1, 2),
                .scope = by_case ? RetryScope::Case : RetryScope::Shard};
  FakeCluster cluster{1};
  cluster.submit({spec});
  std::map<std::string, std::string> courses;
  while (!cluster.core.settled())
    cluster.finish("a", play_process(cluster.last_attempt("a").turn.only_cases, courses));

  const std::vector<Case> cases = final_cases(cluster.find("a"));
  RC_ASSERT(courses.size() == std::size_t{kCasesInFile});
  const bool is_green_shard = is_green(cluster.find("a").verdict.value_or(Judgement{}).outcome);
  RC_ASSERT(is_green_shard == (count_cases(cases, CaseOutcome::Failed) == 0));
  for (const Case& one : cases) {
    if (!courses.contains(one.id)) continue;
    const std::string& course = courses.at(one.id);
    const std::size_t last_failure = course.find_last_of("fc");
    const bool has_failed = last_failure != std::string::npos;
    const bool is_mended = has_failed && course.find('p', last_failure) != std::string::npos;
    RC_ASSERT(!has_failed || is_mended || one.outcome == CaseOutcome::Failed);
    if (one.outcome == CaseOutcome::Passed) RC_ASSERT(one.flaky == has_failed);
    if (by_case && !has_failed) RC_ASSERT(course.size() == std::size_t{1});
  }
}

}  // namespace
}  // namespace coord
