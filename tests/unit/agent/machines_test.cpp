#include <gmock/gmock.h>

#include "tests/unit/agent/fake_agent.h"

namespace coord {
namespace {

using namespace std::chrono_literals;

class AnAgent : public testing::Test, protected FakeAgent {
 protected:
  void hear(Message message, std::string bytes = "") {
    session.receive(std::move(message), std::move(bytes), now);
    session.advance(now);
  }
  void join_run() {
    hear(Welcome{.node_timeout = 6s});
    setup.workspace_found(false, now);
    session.advance(now);
  }
  void assign() {
    join_run();
    log.clear();
    hear(Assign{{.attempt = 1, .peers = {Peer{}}}});
    attempt->advance(now);
  }
  void start_test() {
    assign();
    attempt->reserved({});
    attempt->opened({});
    attempt->prepared({}, now);
    ASSERT_EQ(asked(), "reserve, open, prepare, main");
  }
  NodeReport finish(Outcome outcome) {
    attempt->cleared({}, now);
    attempt->advance(now);
    collected.ranks = {{.account = {outcome}}};
    attempt->concluded(collected, {});
    attempt->advance(now);
    return std::get<Report>(last_sent).report;
  }
};

TEST_F(AnAgent, TellsOfAFailingExitBeforeItClearsUp) {
  start_test();
  attempt->stage_ended(Stage::Main, ExitStatus{1}, now);
  EXPECT_EQ(asked(), "send failing, clear");
  EXPECT_EQ(finish(Outcome::Failed).ending, Ending::Finished);
  EXPECT_EQ(asked(), "close, conclude, send report");
}

TEST_F(AnAgent, TellsOnceOfAFailedCaseWhileTheTestGoesOn) {
  start_test();
  case_that_failed = Case{.id = "a"};
  attempt->advance(now + 1s);
  attempt->advance(now + 2s);
  EXPECT_EQ(asked(), "send failing");
  EXPECT_EQ(std::get<Failing>(last_sent).first.id, "a");
}

TEST_F(AnAgent, ExcusesAFailureDuringAShortage) {
  start_test();
  lack = "no space";
  attempt->stage_ended(Stage::Main, ExitStatus{1}, now);
  const NodeReport report = finish(Outcome::Failed);
  EXPECT_EQ(asked(), "clear, close, conclude, send status, send report");
  EXPECT_EQ(report.ending, Ending::Lost);
  EXPECT_EQ(report.fault, "no space");
}

TEST_F(AnAgent, DoesNotBlameATestThatWasSignalledAlongWithIt) {
  start_test();
  is_signalled = true;
  attempt->stage_ended(Stage::Main, ExitStatus{143, 15}, now);
  EXPECT_EQ(asked(), "clear");
}

TEST_F(AnAgent, ReportsOnAStoppedContainerOnlyOnceItIsGone) {
  assign();
  attempt->reserved({});
  hear(Stop{1, StopKind::Cancelled});
  has_closed = false;
  attempt->opened(fail("no container"));
  attempt->advance(now);
  EXPECT_EQ(asked(), "reserve, open, stop waiting, close");
  has_closed = true;
  attempt->advance(now);
  EXPECT_EQ(asked(), "conclude");
  EXPECT_EQ(collected.ending, Ending::Cancelled);
}

TEST_F(AnAgent, EndsItsTestsAndThenTearsDownWhenTheCoordinatorFallsSilent) {
  start_test();
  session.confirm(10s);
  session.check_silence(16s);
  EXPECT_EQ(asked(), "");
  session.check_silence(17s);
  session.advance(17s);
  EXPECT_EQ(asked(), "clear");
  attempt->cleared({}, 17s);
  attempt->advance(17s);
  EXPECT_TRUE(session.close_done_attempts());
  session.advance(17s);
  ASSERT_TRUE(session.is_over());
  EXPECT_EQ(session.leave(), SessionEnd::LostTouch);
  EXPECT_EQ(asked(), "close, teardown, clear hooks");
}

TEST_F(AnAgent, JoinsOnlyOnceItsCopyIsWhole) {
  hear(Welcome{});
  setup.workspace_found(true, now);
  hear(Delivery{}, "a");
  setup.delivery_stored(false, now);
  hear(Delivery{}, "b");
  EXPECT_EQ(asked(), "find workspace, fetch, store a, fetch, store b");
  setup.delivery_stored(true, now);
  session.advance(now);
  EXPECT_EQ(asked(), "setup, send join");
  EXPECT_TRUE(std::get<Join>(last_sent).has_copy);
}

TEST_F(AnAgent, TearsAFailedSetupDownAndSaysWhy) {
  failure_of_hook = "`setup` exited with code 1";
  join_run();
  EXPECT_EQ(asked(), "find workspace, setup, teardown, clear hooks, send join");
  EXPECT_EQ(std::get<Join>(last_sent).fault, failure_of_hook);
}

}  // namespace
}  // namespace coord
