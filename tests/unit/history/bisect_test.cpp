#include <gmock/gmock.h>

#include <random>

#include "coordinator/bisect/search.h"

namespace coord {
namespace {

using testing::ElementsAre;
using Parents = std::vector<std::vector<std::size_t>>;

// After the good commit.
Parents line_of(std::size_t count) {
  Parents parents(count + 1);
  for (std::size_t commit = 1; commit <= count; ++commit) parents[commit] = {commit - 1};
  return parents;
}

struct Score {
  int right = 0;
  double runs = 0;
};

Score score_of(int trials, double on_good, double on_bad) {
  std::mt19937 dice(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat.
  Score score;
  for (int trial = 0; trial < trials; ++trial) {
    const std::size_t culprit = 1 + dice() % 64;
    const auto found = search_commits(line_of(64), [&](std::size_t commit) {
      return Probe{.failed =
                       std::bernoulli_distribution(commit < culprit ? on_good : on_bad)(dice)};
    });
    if (!found) continue;
    score.right += found->finding.suspects == std::vector{culprit} ? 1 : 0;
    score.runs += static_cast<double>(found->runs) / trials;
  }
  fmt::print("good commits fail at {}, bad ones at {}: {} of {} right, in {:.1f} runs\n", on_good,
             on_bad, score.right, trials, score.runs);
  return score;
}

TEST(Bisect, FindsOneOf64CommitsWithoutBeingToldHowFlakyTheTestIs) {
  for (const auto& [on_good, most_runs] : {std::pair{0.0, 10}, {0.1, 12}, {0.3, 18}}) {
    const Score score = score_of(1000, on_good, 1);
    EXPECT_GE(score.right, 990);
    EXPECT_LE(score.runs, most_runs);
  }
}

TEST(Bisect, FindsABugThatShowsOnlyNowAndThen) { EXPECT_GE(score_of(100, 0, 0.5).right, 95); }

TEST(Bisect, NamesAllSuspectsWhereSomeCannotBeTested) {
  const auto found = search_commits(line_of(20), [](std::size_t commit) {
    return commit == 9 || commit == 10 ? Probe{"no build"} : Probe{.failed = commit >= 10};
  });
  EXPECT_THAT(found.value().finding.suspects, ElementsAre(9, 10, 11));
}

TEST(Bisect, FindsTheCommitInsideAMergedBranch) {
  // 1, 2 and 3 are the branch, which 6 merges.
  const Parents parents{{}, {}, {1}, {2}, {}, {4}, {5, 3}, {6}};
  const auto found = search_commits(parents, [](std::size_t commit) {
    return Probe{.failed = commit == 2 || commit == 3 || commit >= 6};
  });
  EXPECT_THAT(found.value().finding.suspects, ElementsAre(2));
}

TEST(Bisect, RefusesEndsThatDoNotDiffer) {
  for (const Probe& always :
       {Probe{.failed = true}, Probe{}, Probe{.value = 5}, Probe{"no build"}}) {
    const auto found = search_commits(line_of(5), [&](std::size_t /*commit*/) { return always; });
    ASSERT_FALSE(found);
    EXPECT_EQ(found.error().code, Error::Code::FoundNothing);
  }
}

TEST(Bisect, SeldomBlamesACommitForATestThatIsOnlyFlaky) {
  std::mt19937 dice(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat.
  int blamed = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const auto found = search_commits(
        line_of(16), [&](std::size_t /*commit*/) { return Probe{.failed = dice() % 3 == 0}; });
    blamed += found && found->finding.is_sure() && found->finding.suspects.back() != 0 ? 1 : 0;
  }
  fmt::print("{} of 100 blamed a commit\n", blamed);
  EXPECT_LE(blamed, 5);
}

}  // namespace
}  // namespace coord
