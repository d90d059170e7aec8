// What is made of the lines that coord_pytest.py writes.
#include "agent/frameworks/pytest_events.h"

#include "tests/unit/agent/accounts.h"

namespace coord {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Strings kGreenSession{
    R"({"event": "expect", "names": ["a", "b"]})",
    R"({"event": "collected"})",
    R"({"event": "start", "id": "a"})",
    R"({"event": "end", "id": "a", "outcome": "passed", "seconds": 1.5})",
    R"({"event": "start", "id": "b"})",
    R"({"event": "end", "id": "b", "outcome": "skipped", "message": "no GPU"})",
    R"({"event": "finished"})"};

PytestEvents events_of(const Strings& lines) {
  PytestEvents events;
  events.feed(join(lines, "\n") + "\n");
  return events;
}

Strings green_session_with(std::size_t place, const std::string& line) {
  Strings lines = kGreenSession;
  lines.insert(lines.begin() + static_cast<std::ptrdiff_t>(place), line);
  return lines;
}

TEST(PytestEvents, LinesMayComeInAnyPieces) {
  PytestEvents events;
  for (const char byte : join(kGreenSession, "\n") + "\n") events.feed({&byte, 1});
  const Account account = events.close(exit_with(0));
  ASSERT_EQ(outcomes_of(account), "passed: a passed, b skipped");
  EXPECT_EQ(account.cases[0].time, from_seconds(1.5));
  EXPECT_EQ(account.cases[1].message, "no GPU");
}

TEST(PytestEvents, ASessionThatBreaksOffAtAnyByteIsRed) {
  const std::string whole = join(kGreenSession, "\n");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    PytestEvents events;
    events.feed(whole.substr(0, size));
    EXPECT_TRUE(is_failure(events.close(exit_with(0)).outcome)) << whole.substr(0, size);
  }
}

TEST(PytestEvents, AnEndThatCannotBeReadFailsItsCase) {
  for (const char* line :
       {R"({"event": "end", "id": "a", "outc)", R"({"event": "end", "id": "a", "outcome": "ok"})",
        R"({"id": "a", "outcome": "passed"})"}) {
    Strings lines = kGreenSession;
    lines[3] = line;
    EXPECT_EQ(outcomes_of(events_of(lines).close(exit_with(0))), "crashed: a failed, b skipped")
        << line;
  }
}

TEST(PytestEvents, AFailureShowsAtOnceAndOutlastsAPass) {
  const Strings lines =
      green_session_with(3, R"({"event": "failure", "id": "a", "message": "1 != 2"})");
  EXPECT_FALSE(events_of({lines.begin(), lines.begin() + 3}).first_failure());
  EXPECT_EQ(events_of({lines.begin(), lines.begin() + 4}).first_failure().value().message,
            "1 != 2");
  EXPECT_EQ(outcomes_of(events_of(lines).close(exit_with(0))), "failed: a failed, b skipped");
}

std::string setback_of(const std::string& id) {
  return R"({"event": "setback", "message": "cold", "details": "trace", "id": ")" + id + "\"}";
}

TEST(PytestEvents, ASetbackIsNoFailureYetAndMakesAPassFlaky) {
  const Strings lines = green_session_with(3, setback_of("a"));
  EXPECT_FALSE(events_of({lines.begin(), lines.begin() + 4}).first_failure());
  const Account account = events_of(lines).close(exit_with(0));
  ASSERT_EQ(outcomes_of(account), "passed: a passed, b skipped");
  EXPECT_TRUE(account.cases[0].flaky);
  EXPECT_EQ(account.cases[0].message, "cold");
  EXPECT_THAT(account.cases[0].details, HasSubstr("trace"));
}

TEST(PytestEvents, ASkipDoesNotMakeASetbackGood) {
  PytestEvents events = events_of(green_session_with(5, setback_of("b")));
  EXPECT_EQ(events.first_failure().value().message, "cold; the rerun skipped it");
  EXPECT_EQ(outcomes_of(events.close(exit_with(0))), "failed: a passed, b failed");
}

TEST(PytestEvents, ASetbackStandsIfTheRerunNeverEnds) {
  Strings lines(kGreenSession.begin(), kGreenSession.begin() + 3);
  lines.push_back(setback_of("a"));
  EXPECT_EQ(outcomes_of(events_of(lines).close(kCutByStop)), "failed: a failed, b not_run");
  const Case crashed = events_of(lines).close(kSegfault).cases[0];
  EXPECT_THAT(crashed.message, HasSubstr("SIGSEGV"));
  EXPECT_THAT(crashed.details, HasSubstr("trace"));

  lines.emplace_back(R"({"event": "end", "id": "a", "outcome": "not_run"})");
  EXPECT_FALSE(events_of(lines).first_failure());
  EXPECT_TRUE(events_of(lines).running_cases().empty());
  lines.insert(lines.end(), kGreenSession.begin() + 4, kGreenSession.end());
  EXPECT_EQ(outcomes_of(events_of(lines).close(exit_with(0))), "failed: a failed, b skipped");
}

TEST(PytestEvents, ACollectedCaseThatNeverRunsFails) {
  const Strings lines = green_session_with(1, R"({"event": "expect", "names": ["c"]})");
  EXPECT_EQ(outcomes_of(events_of(lines).close(exit_with(0))),
            "failed: a passed, b skipped, c not_run");
}

TEST(PytestEvents, AComplaintFailsASessionWhoseCasesPassed) {
  const Account account =
      events_of(green_session_with(6, R"({"event": "complaint", "message": "interrupted"})"))
          .close(exit_with(0));
  EXPECT_EQ(account.outcome, Outcome::Failed);
  EXPECT_THAT(account.reason, HasSubstr("interrupted"));
}

TEST(PytestEvents, NoCasesAreASkipOnlyIfTheCollectionEnded) {
  const std::string finished = R"({"event": "finished"})";
  const Account empty =
      events_of({R"({"event": "deselected", "count": 3})", R"({"event": "collected"})", finished})
          .close(exit_with(5));
  EXPECT_EQ(empty.outcome, Outcome::Skipped);
  EXPECT_THAT(empty.reason, HasSubstr("3 deselected"));
  EXPECT_EQ(events_of({finished}).close(exit_with(5)).outcome, Outcome::Failed);
}

TEST(PytestEvents, ADiscoveryJoinsWhatIsSaidOfEachFile) {
  const PytestEvents events =
      events_of({R"({"event": "configuration", "names": ["/r/pytest.ini", "/r"]})",
                 R"({"event": "file", "id": "/r/a.py", "names": ["slow"], "details": "Module"})",
                 R"({"event": "file", "id": "/r/b.py", "message": "no torch"})",
                 R"({"event": "file", "id": "/r/a.py", "names": ["gpu"], "details": "Doctest"})"});
  ASSERT_EQ(events.items().size(), 2U);
  EXPECT_THAT(events.items()[0].markers, ElementsAre("slow", "gpu"));
  EXPECT_EQ(events.items()[1].skip, "no torch");
  const PytestOrigin origin = events.origin_of(events.items()[0]);
  EXPECT_EQ(origin.ini, "/r/pytest.ini");
  EXPECT_THAT(origin.kinds, ElementsAre("Module", "Doctest"));
}

}  // namespace
}  // namespace coord
