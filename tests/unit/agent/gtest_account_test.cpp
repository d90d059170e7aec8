// What is made of GoogleTest's list, output and report, when they agree and when they don't.
#include "agent/frameworks/gtest_account.h"

#include "tests/unit/agent/accounts.h"

namespace coord {
namespace {

using testing::HasSubstr;

const std::string kGtestBegins = "[==========] Running 2 tests from 1 test suite.\n";
const std::string kGtestEnds = "[==========] 2 tests from 1 test suite ran. (3 ms total)\n";
const std::string kAPasses = "[ RUN      ] S.a\n[       OK ] S.a (1 ms)\n";
const std::string kBPasses = "[ RUN      ] S.b\n[       OK ] S.b (2 ms)\n";

std::string suite_xml(const std::string& cases) {
  return R"(<testsuites><testsuite name="S">)" + cases + "</testsuite></testsuites>";
}

std::string reported_case(const char* name, const char* year, const char* inside = "") {
  return fmt::format(
      R"(<testcase name="{}" status="run" result="completed" timestamp="{}-01-01">{}</testcase>)",
      name, year, inside);
}

// What a program has left behind.
struct GtestTraces {
  std::string list = suite_xml(R"(<testcase name="a"/><testcase name="b"/>)");
  std::string output;
  std::string report;
  bool left_early = false;
  ProcessEnd end;
};

Account account_from(const GtestTraces& traces) {
  GtestAccount account;
  account.read_listing(traces.list);
  account.feed(traces.output);
  account.read_report(traces.report);
  return account.close(traces.end,
                       traces.left_early ? GtestProgress::LeftEarly : GtestProgress::Finished);
}

std::string outcomes_from(const GtestTraces& traces) { return outcomes_of(account_from(traces)); }

TEST(GtestAccount, TheOutputOrTheReportAloneShowsAPass) {
  const std::string output = kGtestBegins + kAPasses + kBPasses + kGtestEnds;
  const std::string report = suite_xml(reported_case("a", "2024") + reported_case("b", "2024"));
  EXPECT_EQ(outcomes_from({.list = "", .output = output}), "passed: S.a passed, S.b passed");
  EXPECT_EQ(outcomes_from({.list = "", .report = report}), "passed: S.a passed, S.b passed");
}

TEST(GtestAccount, AProgramThatShowsNothingFails) {
  EXPECT_EQ(outcomes_from({}), "failed: S.a not_run, S.b not_run");
  EXPECT_EQ(outcomes_from({.list = "", .report = "<testsuites><tests"}), "failed: ");
}

TEST(GtestAccount, AListedCaseThatNeverBeganFailsThoughTheReportHasIt) {
  EXPECT_EQ(outcomes_from({.output = kGtestBegins + kAPasses + kGtestEnds}),
            "failed: S.a passed, S.b not_run");
  EXPECT_EQ(
      outcomes_from({.report = suite_xml(reported_case("a", "2024") + reported_case("b", "1970"))}),
      "failed: S.a passed, S.b not_run");
}

TEST(GtestAccount, AFailureInEitherWitnessStandsThoughMainReturnsZero) {
  const Account printed = account_from(
      {.output = kGtestBegins + kAPasses +
                 "[ RUN      ] S.b\nb.cpp:3: Failure\n1 != 2\nno newline[  FAILED  ] S.b (0 ms)\n" +
                 kGtestEnds,
       .report = suite_xml(reported_case("a", "2024") + reported_case("b", "2024"))});
  ASSERT_EQ(outcomes_of(printed), "failed: S.a passed, S.b failed");
  EXPECT_THAT(printed.cases[1].message, HasSubstr("1 != 2"));
  EXPECT_EQ(outcomes_from({.output = kGtestBegins + kAPasses + kBPasses + kGtestEnds,
                           .report = suite_xml(reported_case("b", "2024", "<failure/>"))}),
            "failed: S.a passed, S.b failed");
}

TEST(GtestAccount, AnEarlyExitWithZeroIsACrash) {
  EXPECT_EQ(outcomes_from({.output = kGtestBegins + "[ RUN      ] S.a\n"}),
            "crashed: S.a failed, S.b not_run");
  EXPECT_EQ(outcomes_from({.output = kGtestBegins + kAPasses + kBPasses}),
            "crashed: S.a passed, S.b passed");
  EXPECT_EQ(outcomes_from(
                {.output = kGtestBegins + kAPasses + kBPasses + kGtestEnds, .left_early = true}),
            "crashed: S.a passed, S.b passed");
}

TEST(GtestAccount, AProgramThatACaseRunsCannotEndIt) {
  const std::string inner = kGtestBegins + "[ RUN      ] S.bb\n[       OK ] S.bb (0 ms)\n";
  EXPECT_EQ(outcomes_from(
                {.output = kGtestBegins + kAPasses + "[ RUN      ] S.b\n" + inner + kGtestEnds}),
            "crashed: S.a passed, S.b failed");
}

TEST(GtestAccount, AFailureOutsideTheCasesFails) {
  const Account account = account_from(
      {.output = kGtestBegins + kAPasses + kBPasses + "env.cpp:9: Failure\nleak\n" + kGtestEnds});
  EXPECT_EQ(outcomes_of(account), "failed: S.a passed, S.b passed");
  EXPECT_THAT(account.reason, HasSubstr("leak"));
}

TEST(GtestAccount, TheSkipsOfASuiteWhoseSetUpFailedAreFailures) {
  const std::string skips =
      kGtestBegins +
      "[ RUN      ] S.a\n[  SKIPPED ] S.a (0 ms)\n[ RUN      ] S.b\n[  SKIPPED ] S.b (0 ms)\n" +
      kGtestEnds;
  EXPECT_EQ(outcomes_from({.output = skips}), "skipped: S.a skipped, S.b skipped");
  EXPECT_EQ(
      outcomes_from({.output = skips + "[  FAILED  ] S: SetUpTestSuite or TearDownTestSuite\n"}),
      "failed: S.a failed, S.b failed");
}

TEST(GtestAccount, OnlyADisabledCaseOrASkipInSetUpExcusesOneThatNeverBegan) {
  EXPECT_EQ(
      outcomes_from({.list = suite_xml(R"(<testcase name="DISABLED_c"/><testcase name="a"/>)"),
                     .output = kGtestBegins + kAPasses + kGtestEnds}),
      "passed: S.DISABLED_c skipped, S.a passed");
  EXPECT_EQ(outcomes_from({.output = kGtestBegins + "env.cpp:9: Skipped\nno GPU\n" + kGtestEnds}),
            "skipped: S.a skipped, S.b skipped");
}

// The printer's writes for two cases, with `noise` before each write that has its bit in `places`.
std::string torn_output(unsigned places, const std::string& noise, const std::string& b_marker) {
  const Strings writes{"[==========] ",
                       "Running 2 tests from 1 test suite.\n",
                       "[ RUN      ] ",
                       "S.a",
                       "\n",
                       "[       OK ] ",
                       "S.a",
                       " (1 ms)\n",
                       "[ RUN      ] ",
                       "S.b",
                       "\n",
                       b_marker,
                       "S.b",
                       " (2 ms)\n",
                       "[==========] ",
                       "2 tests from 1 test suite ran.",
                       " (3 ms total)\n"};
  std::string output = writes.front();
  for (std::size_t i = 1; i < writes.size(); ++i) {
    if (writes[i].front() != '[' && (places & 1U) != 0) output += noise;
    if (writes[i].front() != '[') places >>= 1U;
    output += writes[i];
  }
  return output;
}

TEST(GtestAccount, AnotherThreadMayPrintBetweenAnyTwoWrites) {
  const std::string report =
      suite_xml(reported_case("a", "2024") + reported_case("b", "2024", "<failure/>"));
  for (const char* noise : {"INFO it is alive\n", "tick\n", "net.cc:12] up\n", "step 3 "}) {
    for (unsigned places = 0; places < 1U << 11U; places += 1) {
      const std::string output = torn_output(places, noise, "[  FAILED  ] ");
      ASSERT_EQ(outcomes_from({.output = output}), "failed: S.a passed, S.b failed") << output;
      const Account unlisted = account_from({.list = "", .output = output, .report = report});
      ASSERT_EQ(unlisted.reason, "1 of 2 cases failed, though it exited with code 0") << output;
    }
  }
}

TEST(GtestAccount, ACrashIsInTheCaseWhoseNameWasTorn) {
  const std::string list = suite_xml(R"(<testcase name="r/1"/><testcase name="r/12"/>)");
  EXPECT_EQ(outcomes_from({.list = list,
                           .output = kGtestBegins + "[ RUN      ] S.r/12026 up\n\n",
                           .end = kSegfault}),
            "crashed: S.r/1 failed, S.r/12 not_run");
  EXPECT_EQ(
      outcomes_from(
          {.list = "", .output = kGtestBegins + "[ RUN      ] I am up\nS.a\n", .end = kSegfault}),
      "crashed: S.a failed");
}

TEST(GtestAccount, AMarkerThatACasePrintsItselfDoesNotEndIt) {
  const std::string own = kGtestBegins + kAPasses + "[ RUN      ] S.b\n[  SKIPPED ] no GPU\n";
  EXPECT_EQ(outcomes_from({.output = own + "[       OK ] S.b (0 ms)\n" + kGtestEnds}),
            "passed: S.a passed, S.b passed");
  EXPECT_EQ(outcomes_from({.output = own, .end = kSegfault}), "crashed: S.a passed, S.b failed");
}

TEST(GtestAccount, HelpInPlaceOfTestsIsNamed) {
  const Account account = account_from(
      {.list = "", .output = "This program contains tests written using Google Test. You can\n"});
  EXPECT_EQ(account.outcome, Outcome::Failed);
  EXPECT_THAT(account.reason, HasSubstr("its help"));
}

TEST(GtestAccount, ATimeoutKeepsTheFailureThatCameBeforeIt) {
  const Account account =
      account_from({.output = kGtestBegins + "[ RUN      ] S.a\na.cpp:3: Failure\n1 != 2\n",
                    .end = kCutByTimeout});
  ASSERT_EQ(outcomes_of(account), "timed_out: S.a failed, S.b not_run");
  EXPECT_EQ(account.cases[0].more_messages, Strings{"1 != 2"});
}

}  // namespace
}  // namespace coord
