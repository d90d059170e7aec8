#include "agent/core/lease_machine.h"

#include <gmock/gmock.h>

#include "tests/unit/agent/fake_lease_store.h"

namespace coord {
namespace {

using namespace std::chrono_literals;

class Leasing : public testing::Test {
 protected:
  Leasing() { leases.serve({}); }

  void claim_both() { leases.claim({.attempt = 1, .gpus = node.inventory.gpus}, "s", now); }
  // Lets time pass, with so much in use on the first GPU.
  Claim::Step after(Duration time, std::int64_t used_mib = 0) {
    now += time;
    if (leases.advance(now).sample)
      leases.observe({.gpus = {{.used_mib = used_mib}, {.used_mib = 0}}}, now);
    leases.advance(now);
    return leases.claim_of(1).step;
  }

  NodeInfo node{.inventory = {.gpus = {{.id = "0", .uuid = "a", .memory_mib = 1000},
                                       {.id = "1", .uuid = "b", .memory_mib = 1000}}}};
  FakeLeaseStore store;
  LeaseMachine leases{node, store, 10s};
  Duration now = 1h;
};

TEST_F(Leasing, AClaimHoldsAllOfItsLeasesOrNone) {
  store.taken = {"b"};
  claim_both();
  EXPECT_EQ(after(1s), Claim::Step::Queued);
  EXPECT_TRUE(store.leased.empty());
  store.taken.clear();
  EXPECT_EQ(after(1s), Claim::Step::Granted);
  EXPECT_THAT(store.leased[1], testing::ElementsAre("node", "a", "b"));
}

TEST_F(Leasing, OnlyAnOlderTicketGoesFirst) {
  store.others = {{.name = "4", .holder = "early", .gpus = {"a"}}};
  claim_both();
  EXPECT_EQ(leases.claim_of(1).reason, "GPU 0 is leased to early");
  store.others.front().name = "6";
  EXPECT_EQ(after(1s), Claim::Step::Granted);
}

TEST_F(Leasing, ABusyGpuIsRefused) {
  claim_both();
  EXPECT_EQ(after(1ms, 500), Claim::Step::Refused);
  EXPECT_EQ(leases.status().gpus.front().state, GpuState::Busy);
}

TEST_F(Leasing, TheLeasesAreKeptUntilTheMemoryIsBackOrTheLimitHasPassed) {
  claim_both();
  ASSERT_EQ(after(1ms), Claim::Step::Granted);
  leases.give_back(1, false, now);
  EXPECT_EQ(after(9s, 500), Claim::Step::Returning);
  EXPECT_FALSE(store.leased.empty());
  EXPECT_EQ(after(1s, 500), Claim::Step::Returned);
  EXPECT_TRUE(store.leased.empty() && store.posted.empty());
  EXPECT_THAT(leases.claim_of(1).use.warnings,
              testing::ElementsAre(testing::HasSubstr("did not come back")));
}

}  // namespace
}  // namespace coord
