#include <gmock/gmock.h>

#include <random>

#include "coordinator/history/packed_results.h"
#include "coordinator/workspace/change.h"
#include "coordinator/workspace/code_owners.h"

namespace coord {
namespace {

TEST(PackedResults, EveryResultComesBackInWhateverOrderItWasAdded) {
  std::mt19937 dice(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat.
  std::vector<std::pair<std::uint32_t, CaseResult>> results;
  for (std::uint32_t number = 0; number < 5000; number += 1 + (dice() % 9 == 0 ? 1 : 0)) {
    const auto kind = static_cast<CaseResult::Kind>(dice() % 5 == 0 ? 1 + dice() % 2 : 0);
    results.push_back({number, {kind, kind == CaseResult::Kind::Passed ? 0 : number * 99'991}});
  }
  std::ranges::shuffle(results, dice);
  RunOutcomes written;
  for (const auto& [number, result] : results) written.cases.add(number, result);

  const RunOutcomes read = RunOutcomes::unpack(written.pack());
  for (const auto& [number, result] : results) {
    const CaseResult found = read.cases.find(number).value_or(CaseResult{CaseResult::Kind::Absent});
    ASSERT_EQ(std::pair(found.kind, found.cause), std::pair(result.kind, result.cause));
  }
  std::size_t count = 0;
  read.cases.visit(5000, [&](std::size_t /*number*/, CaseResult /*result*/) { ++count; });
  EXPECT_EQ(count, results.size());
}

TEST(PackedResults, MeasuresKeepTheirPrecision) {
  for (const double value : {0.001, 0.37, 12.5, 86'400.0}) {
    RunMeasures written;
    written.add(1, value, true);
    written.add(2, -value, false);
    std::vector<double> read;
    RunMeasures::unpack(written.pack()).visit([&](std::uint32_t /*series*/, float one) {
      read.push_back(one);
    });
    EXPECT_THAT(read, testing::ElementsAre(testing::DoubleNear(value, value / 1e3),
                                           testing::DoubleNear(-value, value / 1e6)));
  }
}

TEST(CodeOwners, ReadsPatternsAsGitHubDoes) {
  const CodeOwners owners(
      "\xEF\xBB\xBF* @all\r\n# no rule\n*.cu @kernels # why\n/tests/ @qa a@example.com\n"
      "docs/* @writers\napps/ @apps\n/tests/vendored\nmy\\ dir/ @odd\n");
  const std::map<std::string, Strings> expected{{"setup.py", {"@all"}},
                                                {"src/a/b.cu", {"@kernels"}},
                                                {"tests/a/b.cu", {"@qa", "a@example.com"}},
                                                {"src/tests/a.py", {"@all"}},
                                                {"docs/a.py", {"@writers"}},
                                                {"docs/deep/a.py", {"@all"}},
                                                {"x/apps/y/z.py", {"@apps"}},
                                                {"tests/vendored/a.py", {}},
                                                {"my dir/a.py", {"@odd"}}};
  for (const auto& [file, names] : expected) EXPECT_EQ(owners.owners_of(file), names) << file;
}

TEST(CodeOwners, EachOfGitLabsSectionsHasASay) {
  const CodeOwners owners("* @all\n[Tests][2] @qa\n/tests/\n/tests/io/ @io\n^[Python]\n*.py @py\n");
  EXPECT_THAT(owners.owners_of("tests/a.py"), testing::ElementsAre("@all", "@qa", "@py"));
  EXPECT_THAT(owners.owners_of("tests/io/a.cc"), testing::ElementsAre("@all", "@io"));
}

TEST(Change, IsCloseToTheTestsThatItEditsOrThatNameIt) {
  const Change change({"src/_cache.py", "lib/graph/__init__.py", "gpu/conftest.py", "t/test_e.py"});
  for (const TestSource& test : {TestSource{"t/test_e.py"},
                                 {"t/test_cache.py"},
                                 {"b/cache_test"},
                                 {"t/a.py", "import lib.graph"},
                                 {"gpu/deep/test_x.py"}})
    EXPECT_TRUE(change.closeness_of(test).is_close()) << test.item;
  EXPECT_FALSE(change.closeness_of({"t/test_other.py", "import graphs, cached"}).is_close());
}

}  // namespace
}  // namespace coord
