#include <gmock/gmock.h>

#include <random>

#include "coordinator/slices/division.h"
#include "coordinator/slices/durations.h"

namespace coord {
namespace {

using namespace std::chrono_literals;

ShardSpec shard_of(int number, Duration estimate, int gpus) {
  ShardSpec spec;
  spec.id = fmt::format("s/{:04}", number);
  spec.estimate = estimate;
  spec.demand.gpus = gpus;
  return spec;
}

std::vector<int> slices_of(const std::vector<ShardSpec>& shards, int slices) {
  std::vector<const ShardSpec*> pointers;
  pointers.reserve(shards.size());
  for (const ShardSpec& spec : shards) pointers.push_back(&spec);
  return divide(pointers, slices);
}

TEST(Division, SlicesGetTheSameGpuTime) {
  std::mt19937 dice(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat.
  std::vector<ShardSpec> shards;
  shards.reserve(500);
  for (int number = 0; number < 500; ++number)
    shards.push_back(shard_of(number, (1 + dice() % 100) * 1s, 1 << (dice() % 4)));
  const std::vector<int> slice_of = slices_of(shards, 8);
  std::vector<double> work(8);
  for (std::size_t i = 0; i < shards.size(); ++i)
    work.at(slice_of[i]) += to_seconds(shards[i].estimate.value_or(0s)) * shards[i].demand.gpus;
  EXPECT_LT(std::ranges::max(work) / std::ranges::min(work), 1.01);
}

TEST(Division, LongNarrowShardsShareASliceWhereOthersNeedAWholeRunner) {
  std::vector<ShardSpec> shards;
  shards.reserve(14);
  for (int number = 0; number < 14; ++number)
    shards.push_back(number < 4 ? shard_of(number, 100s, 1) : shard_of(number, 10s, 4));
  EXPECT_THAT(slices_of(shards, 2), testing::ElementsAre(0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1));
}

TEST(Division, ShardsThatAreTiedStayTogether) {
  std::vector<ShardSpec> shards;
  shards.reserve(6);
  for (int number = 0; number < 6; ++number) shards.push_back(shard_of(number, 1s, 1));
  shards[0].demand.locks = shards[1].demand.locks = {"database"};
  shards[2].depends_on = {shards[1].id};
  shards[3].demand.affinity = shards[4].demand.affinity = "node";
  EXPECT_THAT(slices_of(shards, 6), testing::ElementsAre(0, 0, 0, 1, 1, 2));
}

TEST(DurationsFile, ReadsAsEditorsSaveIt) {
  const std::map<std::string, Duration> expected{{"a b", 1500ms}, {"c", 2s}};
  EXPECT_EQ(parse_durations("\xEF\xBB\xBF# a comment\r\n1.5\ta b\r\n\r\n2\tc", "f"), expected);
}

TEST(DurationsFile, NamesTheLineThatIsWrong) {
  for (const char* line : {"1 a", "-1\ta", "nan\ta", "1e300\ta", "1\t", "a\t1"}) {
    const auto read = parse_durations(fmt::format("1\tgood\n{}\n", line), "times");
    ASSERT_FALSE(read) << line;
    EXPECT_THAT(read.error().message, testing::StartsWith("times:2: "));
  }
  EXPECT_FALSE(parse_durations(fmt::format("{}2\n", kDurationsTitle), "times"));
}

}  // namespace
}  // namespace coord
