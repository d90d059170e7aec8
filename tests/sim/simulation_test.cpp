#include "tests/sim/simulation.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "coordinator/store/journal.h"

namespace coord::sim {
namespace {

constexpr std::uint64_t kUsualSeeds = 200;

// $COORD_SIM_SEEDS is one seed, whose journal is then shown, or a range such as 1-100000.
TEST(Simulation, EveryPromiseHoldsWhateverFails) {
  const char* given = std::getenv("COORD_SIM_SEEDS");
  const std::string range = given != nullptr ? given : fmt::format("1-{}", kUsualSeeds);
  const auto first = parse_number<std::uint64_t>(split(range, '-').front());
  const auto last = parse_number<std::uint64_t>(split(range, '-').back());
  ASSERT_TRUE(first && last && *first <= *last) << "write COORD_SIM_SEEDS like 7 or 1-100000";
  int failures = 0;
  for (std::uint64_t seed = first.value_or(0); seed <= last && failures < 20; ++seed) {
    Simulation simulation(seed);
    const std::string complaint = simulation.run();
    if (first == last) fmt::print("{}", journal_lines(simulation.journal()));
    if (complaint.empty()) continue;
    ADD_FAILURE() << "COORD_SIM_SEEDS=" << seed << " " << complaint;
    ++failures;
  }
}

TEST(Simulation, ASeedGivesTheSameRunEachTime) {
  const auto journal_of = [](std::uint64_t seed) {
    Simulation simulation(seed);
    simulation.run();
    return journal_lines(simulation.journal());
  };
  EXPECT_EQ(journal_of(1), journal_of(1));
  EXPECT_NE(journal_of(1), journal_of(2));
}

TEST(Simulation, TheUsualSeedsReachEachKindOfWorkAndOfFault) {
  Strings unseen{R"("role":"discovery")",
                 R"("role":"census")",
                 R"("role":"control")",
                 R"("role":"service")",

                 "shard_split",
                 "leased to another run",
                 "of its memory is held",
                 "Xid 79",
                 "no space is left",
                 "attempt_failing",
                 "run_resumed"};
  for (std::uint64_t seed = 1; seed <= kUsualSeeds && !unseen.empty(); ++seed) {
    Simulation simulation(seed);
    simulation.run();
    const std::string journal = journal_lines(simulation.journal());
    std::erase_if(unseen, [&](const std::string& words) { return contains(journal, words); });
  }
  EXPECT_THAT(unseen, testing::IsEmpty());
}

bool is_found(Sabotage sabotage, std::string_view complaint,
              std::uint64_t seeds = 10 * kUsualSeeds) {
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    if (contains(Simulation(seed, sabotage).run(), complaint)) return true;
  }
  return false;
}

TEST(Simulation, ItsChecksCanFail) {
  EXPECT_TRUE(is_found(Sabotage::AgentsIgnoreGpus, "has two holders"));
  EXPECT_TRUE(is_found(Sabotage::KeepersIgnoreDeadlines, "runs twice at once"));
  EXPECT_TRUE(is_found(Sabotage::NoResends, "doesn't finish"));
  EXPECT_TRUE(is_found(Sabotage::DiskForgets, "is passed, but it had failed"));
  EXPECT_TRUE(is_found(Sabotage::FailuresAreToldLate, "but it had failed", kUsualSeeds));
}

}  // namespace
}  // namespace coord::sim
