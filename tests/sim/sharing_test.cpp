// Runs that share pretend cards by memory, with the real cores of both sides and a real history.
#include <gmock/gmock.h>

#include "coordinator/history/history.h"
#include "coordinator/state/tally.h"
#include "coordinator/store/journal.h"
#include "tests/sim/pretend_agent.h"
#include "tests/sim/pretend_coordinator.h"
#include "tests/sim/pretend_leases.h"

namespace coord::sim {
namespace {

// One node and one suite, run after run.
class SharedNode {
 public:
  SharedNode(std::uint64_t seed, int gpus) : seed_(seed) {
    for (int gpu = 0; gpu < gpus; ++gpu) {
      node_.inventory.gpus.push_back({.id = std::to_string(gpu),
                                      .uuid = fmt::format("n:{}", gpu),
                                      .model = "card",
                                      .memory_mib = Cards::kMib});
    }
  }

  void add(CardUse use, int gpus = 1, bool is_command = false) {
    ShardSpec spec{.id = fmt::format("s/{}", shards_.size()), .suite = "s"};
    spec.framework = is_command ? Framework::Command : Framework::Pytest;
    spec.item = is_command ? "" : kOneCase;
    spec.timeout = 1h;
    spec.demand = {.gpus = gpus, .footprint = Footprint{.is_learnt = true}};
    cards.tests[spec.id] = std::move(use);
    shards_.push_back(std::move(spec));
  }

  // The history learns nothing of a run with `whole_gpus`.
  State run(bool whole_gpus = false) {
    Batch batch{shards_};
    for (ShardSpec& spec : batch.shards) {
      if (whole_gpus) spec.demand.footprint.reset();
    }
    const History history = History::load(
        {.rules = {.root = "/"}, .request = {.history = folder_.path() / "history"}}, false);
    history.inform(batch);

    World world(seed_, Sabotage::None);
    world.has_faults = false;
    world.cables.emplace_back();
    world.cards = cards;
    Disk disk(world, false);
    const Workload workload{batch.shards};
    RunStarted started{.version = kJournalVersion, .request = {.name = std::to_string(++runs_)}};
    world.busy_percent = busy_percent;
    PretendCoordinator coordinator(world, disk, Coordinator(std::move(started)), workload);
    PretendAgent agent(world, 0, node_);
    while (!coordinator.core().settled() && world.complaint.empty()) {
      world.now = std::max(world.now + 1us, std::min({coordinator.next_wake(), agent.next_wake(),
                                                      world.cards.next_change()}));
      if (world.cards.advance(world.now) || world.now >= agent.next_wake()) agent.advance();
      if (world.now >= coordinator.next_wake()) coordinator.advance();
      if (world.now > 2h) world.complain("the run doesn't finish");
    }
    EXPECT_EQ(world.complaint, "") << "seed " << seed_;
    EXPECT_TRUE(whole_gpus || history.record(coordinator.core().state()));
    return coordinator.core().state();
  }

  Cards cards;
  int busy_percent = kDefaultBusyPercent;

 private:
  std::uint64_t seed_;
  TempFolder folder_ = TempFolder::create_short().value();
  NodeInfo node_{.name = "n", .cpus = 16};
  std::vector<ShardSpec> shards_;
  int runs_ = 0;
};

CardUse awkward_use(Dice& dice) {
  const Duration time = 300ms + dice.up_to(2s);
  const std::int64_t mib = 500 + dice.below(6000);
  const std::int64_t most = mib + dice.below(Cards::kMib - mib);
  const Duration moment = dice.up_to(time - 30ms);
  CardUse use{.time = time, .steps = {{{}, mib}}, .load = 0.02, .is_broken = dice.percent(15)};
  switch (dice.below(8)) {
    case 0: use.steps.insert(use.steps.end(), {{moment, most}, {moment + 20ms, mib}}); break;
    case 1: use.steps.push_back({moment, most}); break;
    case 2: use.leaks_for = dice.up_to(15s); break;
    case 3: use.steps = {{moment, Cards::kMib * 9 / 10}}; break;
    case 4: use.skips_if_short = true; break;
    case 5:
      if (dice.percent(30)) use.steps.push_back({moment, Cards::kMib + 1});
      break;
    default: break;
  }
  return use;
}

bool fails_alone(const CardUse& use) { return use.is_broken || use.steps.back().mib > Cards::kMib; }

// Memory that outlasts the hand-over becomes the idle level while it is under --busy-above, so a
// test that needs nearly all of the card can't count on the rest.
bool may_meet_leftovers(const CardUse& use, const Cards& cards) {
  const auto needs_nearly_all = [](const auto& step) {
    return step.mib > Cards::kMib * (100 - kDefaultBusyPercent) / 100;
  };
  return std::ranges::any_of(use.steps, needs_nearly_all) &&
         std::ranges::any_of(cards.tests, [](const auto& one) {
           return one.second.leaks_for > PretendLeases::kHandOverLimit;
         });
}

struct Seen {
  int shared = 0;
  int excused = 0;
  int beside_leftovers = 0;
  Strings wrong;
};

// Tests also grow from one run to the next, though their files stay the same.
void run_awkward_suite(std::uint64_t seed, Seen& seen, const std::string& refusal,
                       int busy_percent = kDefaultBusyPercent) {
  Dice dice(seed);
  const int gpus = 1 + dice.below(3);
  SharedNode node(seed, gpus);
  node.busy_percent = busy_percent;
  node.cards.shows_processes = dice.percent(75);
  for (int count = 5 + dice.below(8); count > 0; --count) {
    CardUse use = awkward_use(dice);
    use.refusal = refusal;
    const bool is_command = !use.skips_if_short && dice.percent(30);
    node.add(std::move(use), gpus > 1 && dice.percent(15) ? 2 : 1, is_command);
  }
  for (int run = 0; run < 3; ++run) {
    const State state = node.run();
    for (const Shard& shard : state.shards) {
      if (shard.spec.role != Role::Test) continue;
      const Outcome outcome = outcome_of(shard);
      const bool has_passed = outcome == Outcome::Passed || outcome == Outcome::Flaky;
      const CardUse& use = node.cards.tests.at(shard.spec.id);
      if (!fails_alone(use) && is_failure(outcome) && may_meet_leftovers(use, node.cards)) {
        ++seen.beside_leftovers;
      } else if (fails_alone(use) ? !is_failure(outcome) : !has_passed) {
        seen.wrong.push_back(
            fmt::format("seed {}: {} is {}", seed, shard.spec.id, name_of(outcome)));
      }
      seen.shared += shard.attempts.empty() || shard.attempts[0].neighbours.empty() ? 0 : 1;
      seen.excused += outcome == Outcome::Flaky ? 1 : 0;
    }
    for (auto& [id, use] : node.cards.tests) {
      if (dice.percent(20)) use.steps[0].mib = std::min(3 * use.steps[0].mib, Cards::kMib);
    }
  }
}

TEST(Sharing, EachTestKeepsTheVerdictThatItHasAlone) {
  Seen seen;
  Seen strict;
  for (std::uint64_t seed = 1; seed <= 1000; ++seed) {
    const int before = seen.beside_leftovers;
    run_awkward_suite(seed, seen, CardUse{}.refusal);
    if (seen.beside_leftovers > before) run_awkward_suite(seed, strict, CardUse{}.refusal, 1);
  }
  EXPECT_THAT(seen.wrong, testing::IsEmpty());
  EXPECT_THAT(strict.wrong, testing::IsEmpty());
  EXPECT_EQ(strict.beside_leftovers, 0) << "with --busy-above 1";
  EXPECT_GT(seen.shared, 5000);
  EXPECT_GT(seen.excused, 500);
  fmt::print("{} shards had neighbours, {} were excused, and {} failed beside leftovers\n",
             seen.shared, seen.excused, seen.beside_leftovers);
}

// Its failure must then come again beside its neighbours, which a spike seldom brings about.
TEST(Sharing, ATestThatDoesNotSayThatItLackedMemoryIsAtWorstRed) {
  Seen seen;
  for (std::uint64_t seed = 1; seed <= 100; ++seed) run_awkward_suite(seed, seen, "error 2");
  EXPECT_THAT(seen.wrong, testing::AllOf(testing::Not(testing::IsEmpty()),
                                         testing::Each(testing::EndsWith("is failed"))));
  fmt::print("{} were excused, and {} stayed red\n", seen.excused, seen.wrong.size());
}

// Of the three runs after the one that measures: the worst time over that on whole GPUs.
std::array<double, 3> ratios_when_bound_by_compute(bool shows_utilisation, double switching_cost) {
  std::array<double, 3> worst{};
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    Dice dice(seed);
    SharedNode node(seed, 1 + dice.below(4));
    node.cards.shows_utilisation = shows_utilisation;
    node.cards.switching_cost = switching_cost;
    for (int count = 3 + dice.below(22); count > 0; --count) {
      node.add({.time = 5s + dice.up_to(dice.percent(15) ? 60s : 10s),
                .steps = {{{}, 500 + dice.below(5000)}},
                .load = 1});
    }
    node.run();
    const double whole = to_seconds(node.run(true).now);
    for (double& ratio : worst) ratio = std::max(ratio, to_seconds(node.run().now) / whole);
  }
  fmt::print("at worst {:.3f}, {:.3f} and {:.3f}\n", worst[0], worst[1], worst[2]);
  return worst;
}

TEST(Sharing, CardsThatAreBoundByComputeAreNoSlowerThanWholeOnes) {
  EXPECT_THAT(ratios_when_bound_by_compute(true, 0.1), testing::Each(testing::Le(1.05)));
  EXPECT_THAT(ratios_when_bound_by_compute(false, 0), testing::Each(testing::Le(1.05)));
  EXPECT_THAT(ratios_when_bound_by_compute(false, 0.1), testing::Each(testing::Le(1.05)));
}

}  // namespace
}  // namespace coord::sim
