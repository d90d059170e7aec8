#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "common/coverage/lcov.h"
#include "common/coverage/part.h"
#include "common/coverage/python_data.h"
#include "coordinator/coverage/changed_lines.h"
#include "coordinator/coverage/counted.h"
#include "coordinator/coverage/gate.h"
#include "tests/unit/coordinator/fake_cluster.h"

namespace coord {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

// Few names and lines, so that inputs overlap.
std::uint32_t few() { return *rc::gen::resize(100, rc::gen::inRange(0U, 4U)); }
std::uint64_t any_count() { return *rc::gen::element<std::uint64_t>(0, 1, 7, ~0ULL - 3); }

SourceCoverage any_sources() {
  SourceCoverage coverage;
  for (std::uint32_t files = few(); files > 0; --files) {
    FileCoverage file;
    for (std::uint32_t entries = 2 * few(); entries > 0; --entries) {
      const std::uint64_t count = any_count();
      file.lines.push_back({3 * few(), any_count()});
      file.branches.push_back({few(), few() % 2, *rc::gen::element<std::string>("2", "10", "a, b"),
                               count, count > 0 || few() > 1, few() == 0});
      file.functions.push_back({fmt::format("f<a, {}>", few()), few(), any_count()});
    }
    coverage.add(fmt::format("file {}", few()), file);
  }
  return coverage;
}

Executed any_executed(bool has_lines_only) {
  Executed executed{.has_lines_only = has_lines_only};
  for (std::uint32_t entries = 3 * few(); entries > 0; --entries) {
    const auto line = static_cast<int>(5 * few() + 1);
    Trace trace;
    if (has_lines_only) trace.add_line(line);
    if (!has_lines_only) trace.arcs = {{line, static_cast<int>(few()) - 2}};
    executed.files[fmt::format("{}.py", few())].merge(
        {few() == 0 ? "plugin" : "", {{few() == 0 ? "context" : "", trace}}});
  }
  return executed;
}

template <class Coverage>
Coverage merged(Coverage one, const Coverage& other) {
  one.merge(other);
  return one;
}

template <class Coverage>
void assert_order_is_free(const Coverage& a, const Coverage& b, const Coverage& c) {
  RC_ASSERT(merged(a, b) == merged(b, a));
  RC_ASSERT(merged(merged(a, b), c) == merged(a, merged(b, c)));
  RC_ASSERT(merged(a, Coverage{}) == a);
}

RC_GTEST_PROP(CoverageMerge, OfCountsIsCommutativeAndAssociative, ()) {
  assert_order_is_free(any_sources(), any_sources(), any_sources());
}

RC_GTEST_PROP(CoverageMerge, OfPythonDataIsCommutativeAndAssociative, (bool a, bool b, bool c)) {
  assert_order_is_free(any_executed(a), any_executed(b), any_executed(c));
}

RC_GTEST_PROP(Lcov, JoinedFilesReadAsTheirMerge, ()) {
  const SourceCoverage a = any_sources();
  const SourceCoverage b = any_sources();
  RC_ASSERT(parse_lcov(lcov_text(a) + lcov_text(b)).value() == merged(a, b));
}

RC_GTEST_PROP(Lcov, ACutWithinARecordIsNoticed, ()) {
  const std::string text = lcov_text(any_sources());
  const std::string head = text.substr(0, *rc::gen::inRange<std::size_t>(0, text.size()));
  const bool is_between = trim(head).ends_with("end_of_record") || head.ends_with("TN:\n");
  RC_ASSERT(parse_lcov(head).has_value() == is_between);
}

RC_GTEST_PROP(PythonData, IsReadAsItWasWrittenButNotWhenCut, (bool has_lines_only)) {
  const Executed executed = any_executed(has_lines_only);
  const TempFolder folder = TempFolder::create_short().value();
  RC_ASSERT(write_python_data(folder.path() / "data", executed).has_value());
  const std::string bytes = read_file(folder.path() / "data", kMaxCoverageBytes).value();
  RC_ASSERT(parse_python_data(bytes).value() == executed);
  RC_ASSERT(!parse_python_data(bytes.substr(0, *rc::gen::inRange<std::size_t>(0, bytes.size()))));
}

TEST(Lcov, EveryDialectIsRead) {
  const auto coverage = parse_lcov(
      "# lcov 2\r\nTN:name\r\nSF:a.c\r\nVER:1\r\nFNL:0,3,9\r\nFNA:0,2,f\r\nFNA:0,1,alias\r\n"
      "BRDA:4,e0,x, y,1\r\nBRDA:4,fU1,0,0\r\nMCDC:4,2,t,1,0,x\r\nDA:4,1.5e+01\r\nend_of_record\r\n"
      "SF:a.c\nFN:3,9,f\nFN:12,g\nFNDA:5,f\nDA:5,-1\nDA:4,1,hash\nBRDA:0,0,0,-\nLF:99\n"
      "end_of_record");
  EXPECT_EQ(lcov_text(coverage.value()),
            "TN:\nSF:a.c\nFN:3,alias\nFN:3,f\nFN:12,g\nFNDA:1,alias\nFNDA:7,f\nFNDA:0,g\nFNF:3\n"
            "FNH:2\nBRDA:0,0,0,-\nBRDA:4,e0,x, y,1\nBRF:2\nBRH:1\nDA:4,16\nDA:5,0\nLF:2\nLH:1\n"
            "end_of_record\n");
}

TEST(Lcov, AMistakeIsGivenWithItsLine) {
  for (const char* text : {"TN:\nDA:1,1\n", "SF:a\nDA:1,x\n", "SF:a\nSF:b\n", "SF:a\nFNA:0,1,f\n",
                           "SF:a\nBRDA:1,0\n", "\n<xml>\n", "SF:a\nDA:1,nan\n"})
    EXPECT_THAT(parse_lcov(text).error().message, HasSubstr("line 2:")) << text;
}

TEST(CoveragePart, TheFirstFormatStillReads) {
  const auto part = CoveragePart::from_text(
      R"({"version": 1, "files": {"a.py": {"lines": [1, 9]}}, "has_lines_only": true})");
  EXPECT_THAT(part.value().python.files.at("a.py").contexts.at("").lines(), ElementsAre(1, 9));
}

TEST(Diff, AFilesTextIsNeverTakenForAHeader) {
  EXPECT_THAT(parse_diff("--- a/x\n+++ b/a b.py\t\n@@ -1 +1,2 @@ f(+7)\n--- old\n+++ b/text\n"
                         "\\ No newline\n+@@ -1 +50 @@\n@@ -9,2 +9,0 @@\n-gone\n-gone\n"
                         "+++ \"b/\\303\\251\\\"\\t.py\"\n@@ -3,2 +3,3 @@\n same\n+new\n same\n"),
              ElementsAre(Pair("a b.py", ElementsAre(1, 2)), Pair("é\"\t.py", ElementsAre(4))));
}

TEST(CoverageGate, PassesAtItsFigureAndNeverOnIncompleteCoverage) {
  EXPECT_TRUE(judge_gate({.min = 57}, {true, 100, 57}).empty());
  EXPECT_TRUE(judge_gate({.min = 8.3}, {true, 1000, 83}).empty());
  EXPECT_EQ(judge_gate({.min = 100}, {true, 1'000'000, 999'999}).at(0).kind, Problem::Kind::Failed);
  EXPECT_EQ(judge_gate({.min = 0}, {false, 9, 9}).at(0).kind, Problem::Kind::Incomplete);
  EXPECT_EQ(judge_gate({.min = 90}, {false, 9, 1}).at(0).kind, Problem::Kind::Incomplete);
}

std::vector<int> counted_numbers(const Shard& one) {
  std::vector<int> numbers;
  for (const Attempt* attempt : counted_attempts(one)) numbers.push_back(attempt->number);
  return numbers;
}

TEST(CountedAttempts, ALostOrRetriedAttemptGivesWayToTheNext) {
  FakeCluster cluster({1});
  ShardSpec spec = shard("s");
  spec.retry.count = 1;
  cluster.submit({spec});
  cluster.finish("s", report(Outcome::Crashed, "fn"));
  cluster.finish("s", {.ending = Ending::Lost});
  cluster.finish("s", report(Outcome::Passed, "pp"));
  EXPECT_THAT(counted_numbers(cluster.find("s")), ElementsAre(3));
  EXPECT_EQ(why_unfinished(cluster.find("s")), "");
}

TEST(CountedAttempts, WhatRanAfterACrashCountsButIsNotAll) {
  FakeCluster cluster({1});
  cluster.submit({shard("s")});
  cluster.finish("s", report(Outcome::Crashed, "fn"));
  cluster.finish("s", report(Outcome::Passed, " p"));
  EXPECT_THAT(counted_numbers(cluster.find("s")), ElementsAre(1, 2));
  EXPECT_EQ(why_unfinished(cluster.find("s")), "it crashed");
}

TEST(CountedAttempts, EveryPartCounts) {
  FakeCluster cluster({2}, {.repeat = 2});
  cluster.submit({shard("s")});
  cluster.finish("s");
  cluster.finish("s", report(Outcome::Failed, "f"));
  EXPECT_THAT(counted_numbers(cluster.find("s")), ElementsAre(1, 2));
  EXPECT_EQ(why_unfinished(cluster.find("s")), "");
}

}  // namespace
}  // namespace coord
