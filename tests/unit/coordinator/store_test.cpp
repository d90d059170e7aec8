#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "coordinator/state/verdict.h"
#include "coordinator/store/artifact_budget.h"
#include "coordinator/store/layout.h"
#include "tests/unit/coordinator/fake_cluster.h"

namespace coord {
namespace {

using testing::HasSubstr;

class Journal : public testing::Test {
 protected:
  Journal() {
    FakeCluster cluster{1};
    cluster.submit({shard("a")});
    cluster.finish("a");
    text = journal_lines(cluster.journal);
  }

  Result<State> replay(const std::string& lines) {
    COORD_TRY(write_file(folder.path() / "journal", lines));
    return replay_journal(folder.path() / "journal");
  }

  TempFolder folder = *TempFolder::create_short();
  std::string text;
};

TEST_F(Journal, ATornLastLineIsDropped) {
  EXPECT_EQ(outcome_of(replay(text).value().shards.at(0)), Outcome::Passed);
  EXPECT_FALSE(replay(text.substr(0, text.size() - 5)).value().shards.at(0).verdict.has_value());
}

TEST_F(Journal, DamageElsewhereNamesItsLine) {
  text[text.find("n0")] = 'm';
  EXPECT_THAT(replay(text).error().message, HasSubstr("journal:2: the line is damaged"));
}

TEST_F(Journal, ALineThatIsMissingIsNoticed) {
  const std::size_t start = text.rfind('\n', text.find("attempt_started"));
  text.erase(start, text.find('\n', start + 1) - start);
  EXPECT_THAT(replay(text).error().message, HasSubstr("journal:4: "));
}

TEST_F(Journal, ANewerFormatIsRefused) {
  const std::vector<Entry> entries{{.event = RunStarted{.version = kJournalVersion + 1}}};
  EXPECT_THAT(replay(journal_lines(entries)).error().message, HasSubstr("newer coord"));
}

// The file is what a release wrote, and is never regenerated.
TEST(StoredJournal, Format1StillOpensWhole) {
  const auto state = replay_journal(COORD_SOURCE_DIR "/tests/formats/run-1/journal.jsonl");
  ASSERT_TRUE(state.has_value()) << state.error().message;
  std::map<std::string, std::string> outcomes;
  CaseCounts counts;
  for (const Shard& one : state->shards) {
    if (!is_reported(one)) continue;
    outcomes[one.spec.id] = name_of(outcome_of(one));
    counts.add(final_cases(one));
  }
  const std::map<std::string, std::string> expected{{"big", "not_run"},
                                                    {"flaky", "flaky"},
                                                    {"mpi", "passed"},
                                                    {"off", "skipped"},
                                                    {"unit/test_a.py", "crashed"}};
  EXPECT_EQ(outcomes, expected);
  EXPECT_EQ(counts[CaseOutcome::Passed], 4);
  EXPECT_EQ(counts[CaseOutcome::Failed], 1);
  EXPECT_EQ(run_outcome(*state), RunOutcome::Failed);
  EXPECT_EQ(state->run.rules.exit_codes.failed, 8);
  EXPECT_EQ(state->nodes.at(1).info.inventory.gpus.size(), 2);
}

TEST(ArtifactBudget, WhatOneAttemptWasPromisedIsNotGivenToAnother) {
  constexpr std::uint64_t kMiB = 1 << 20;
  const DiskSpace disk{.capacity = 100 * kMiB, .available = 60 * kMiB};
  ArtifactBudget budget;
  EXPECT_EQ(budget.grant({1, {30 * kMiB, 30 * kMiB}}, {}, disk).files, 1);
  EXPECT_EQ(budget.grant({2, {kMiB, 20 * kMiB}}, {}, disk).files, 1);
  budget.close(1);
  EXPECT_EQ(budget.grant({3, {20 * kMiB, ~std::uint64_t{}}}, {}, disk).files, 1);
}

TEST(Layout, APlainIdIsItsOwnFolder) {
  EXPECT_EQ(attempt_folder(shard("unit[a=1]/tests/test_io.py"), 2),
            "logs/unit[a=1]/tests/test_io.py/2");
}

RC_GTEST_PROP(Layout, FoldersAreSafeShortAndDistinct, ()) {
  const auto piece = rc::gen::element<std::string>("/", "..", ".", "1", "a", " ", "_", "\n", "中",
                                                   "\xff", std::string(300, 'x'));
  const std::string a = "s/" + join(*rc::gen::container<Strings>(piece), "");
  const std::string b = a + *piece;
  const std::string folder = folder_for_id(a);
  RC_ASSERT(is_contained(folder));
  RC_ASSERT(folder.size() < 700U);
  RC_ASSERT(one_line(folder) == folder);
  for (const std::string_view name : split(folder, '/')) RC_ASSERT(name.size() < 128U);
  RC_ASSERT(folder != folder_for_id(b).native());
  RC_ASSERT(folder + "/1" != folder_for_id(a + "/1").native());
}

TEST(Layout, NoPathFromAnAgentLeavesItsFolder) {
  for (const std::string& path :
       Strings{"", "/etc/x", "../x", "a/../../x", "a/", ".", std::string("a\0b", 3)}) {
    EXPECT_FALSE(is_contained(path)) << path;
  }
  EXPECT_TRUE(is_contained("out/..a/b.log"));
}

}  // namespace
}  // namespace coord
