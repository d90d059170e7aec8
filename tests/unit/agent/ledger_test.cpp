// A process is green only if each of its cases is accounted for.
#include "agent/frameworks/ledger.h"

#include "tests/unit/agent/accounts.h"

namespace coord {
namespace {

using testing::HasSubstr;

class TwoCases : public testing::Test {
 protected:
  TwoCases() {
    ledger_.expect("a");
    ledger_.expect("b");
  }

  void run(const std::string& id, CaseOutcome outcome = CaseOutcome::Passed) {
    ledger_.start(id);
    ledger_.finish(id, outcome, {});
  }
  // Closes a copy, so that one story can have several ends.
  [[nodiscard]] Account closed(const ProcessEnd& end) const {
    return Ledger(ledger_).close(end, witness_);
  }
  [[nodiscard]] std::string after(const ProcessEnd& end) const { return outcomes_of(closed(end)); }

  Ledger ledger_;
  Ledger::Witness witness_{.framework = "it", .reached_its_end = true, .empty_exit_code = 5};
};

TEST_F(TwoCases, PassOnlyWithACleanExit) {
  run("a");
  run("b", CaseOutcome::Skipped);
  EXPECT_EQ(after(exit_with(0)), "passed: a passed, b skipped");
  EXPECT_EQ(after(exit_with(1)), "failed: a passed, b skipped");
  EXPECT_EQ(after(exit_with(5)), "failed: a passed, b skipped");
  EXPECT_EQ(after(kSegfault), "crashed: a passed, b skipped");
  EXPECT_EQ(after(kCutByTimeout), "timed_out: a passed, b skipped");
  EXPECT_EQ(after(kCutByStop), "cancelled: a passed, b skipped");
}

TEST_F(TwoCases, ThatAllSkipAreNoPass) {
  run("a", CaseOutcome::Skipped);
  run("b", CaseOutcome::Skipped);
  EXPECT_EQ(after(exit_with(0)), "skipped: a skipped, b skipped");
  EXPECT_EQ(after(exit_with(5)), "skipped: a skipped, b skipped");
  EXPECT_EQ(after(exit_with(2)), "failed: a skipped, b skipped");
}

TEST_F(TwoCases, FailIfOneNeverRan) {
  run("a");
  EXPECT_EQ(after(exit_with(0)), "failed: a passed, b not_run");
}

TEST_F(TwoCases, FailIfOneThatWasNamedTwiceRanOnce) {
  ledger_.expect("b");
  run("a");
  run("b");
  EXPECT_EQ(after(exit_with(0)), "failed: a passed, b not_run");
  run("b");
  EXPECT_EQ(after(exit_with(0)), "passed: a passed, b passed");
}

TEST_F(TwoCases, KeepAFailureWhateverFollows) {
  ledger_.note_failure("a", "the first", "");
  ledger_.note_failure("a", "the second", "");
  run("a");
  run("b");
  EXPECT_EQ(after(exit_with(0)), "failed: a failed, b passed");
  EXPECT_EQ(after(kCutByStop), "failed: a failed, b passed");
  EXPECT_EQ(ledger_.first_failure().value().message, "the first");
}

TEST_F(TwoCases, BlameTheOneThatWasRunningUnlessItWasStopped) {
  ledger_.start("a");
  EXPECT_EQ(after(exit_with(0)), "crashed: a failed, b not_run");
  EXPECT_EQ(after(kCutByTimeout), "timed_out: a failed, b not_run");
  EXPECT_EQ(closed(kCutByTimeout).reason, "in a");
  EXPECT_EQ(after(kCutByStop), "cancelled: a not_run, b not_run");
}

TEST_F(TwoCases, AreRedIfTheFrameworkNeverReachedItsEnd) {
  witness_.reached_its_end = false;
  EXPECT_EQ(after(exit_with(0)), "failed: a not_run, b not_run");
  run("a");
  run("b");
  EXPECT_EQ(after(exit_with(0)), "crashed: a passed, b passed");
}

TEST_F(TwoCases, FailWithAComplaintThatBelongsToNeither) {
  run("a");
  run("b");
  witness_.complaint = "a hook broke";
  EXPECT_EQ(after(exit_with(0)), "failed: a passed, b passed");
  EXPECT_THAT(closed(exit_with(0)).reason, HasSubstr("a hook broke"));
}

TEST_F(TwoCases, NeedNotRunInAListThatEndsWell) {
  witness_.only_lists = true;
  EXPECT_EQ(after(exit_with(0)), "passed: a not_run, b not_run");
  EXPECT_EQ(after(exit_with(1)), "failed: a not_run, b not_run");
}

TEST(Ledger, FailuresOutlastTheRoomForTheirDetails) {
  Ledger ledger;
  const std::string traceback(100'000, 'x');
  for (int number = 0; number < 400; ++number)
    ledger.note_failure(std::to_string(number), "why", traceback);
  const Account account = ledger.close(exit_with(0), {.reached_its_end = true});
  EXPECT_THAT(account.reason, HasSubstr("400 of 400"));
  EXPECT_LT(account.cases.front().details.size(), 10'000U);
  EXPECT_EQ(account.cases.back().details, "");
  EXPECT_EQ(account.cases.back().message, "why");
}

}  // namespace
}  // namespace coord
