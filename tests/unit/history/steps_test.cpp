#include "coordinator/trends/steps.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

namespace coord {
namespace {

TEST(Steps, APlantedStepIsFoundAndSteadyNoiseIsNot) {
  std::mt19937 dice(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat.
  std::normal_distribution<float> noise(1, 0.03F);
  for (const std::size_t length : {20, 60, 365}) {
    int found = 0;
    int reported = 0;
    for (int series = 0; series < 200; ++series) {
      std::vector<float> values(length);
      for (float& value : values) value = noise(dice);
      reported += find_shifts(values).empty() ? 0 : 1;
      const std::size_t place = 3 + dice() % (length - 5);
      for (std::size_t i = place; i < length; ++i) values[i] *= 1.15F;
      const std::vector<LevelShift> shifts = find_shifts(values);
      if (shifts.size() == 1 && shifts[0].place + 2 >= place && shifts[0].place <= place + 2)
        ++found;
    }
    fmt::print("{} commits: {} of 200 found, {} steady ones reported\n", length, found, reported);
    EXPECT_GE(found, 190);
    EXPECT_LE(reported, 2);
  }
}

TEST(Steps, OneSlowRunIsNoStepWhereverItIs) {
  for (std::size_t place = 0; place < 12; ++place) {
    std::vector<float> values(12, 1);
    values[place] = 10;
    EXPECT_THAT(find_shifts(values), testing::IsEmpty()) << place;
  }
}

TEST(Steps, EachOfSeveralHasItsOwnLevels) {
  const std::vector<float> values{1, 1, 1, 1, 2, 2, 2, 2, 40, 40, 40, 40, 2, 2, 2};
  std::vector<std::tuple<std::size_t, double, double>> shifts;
  for (const LevelShift& one : find_shifts(values))
    shifts.emplace_back(one.place, one.from, one.to);
  EXPECT_THAT(shifts, testing::ElementsAre(std::tuple(4, 1, 2), std::tuple(8, 2, 40),
                                           std::tuple(12, 40, 2)));
}

}  // namespace
}  // namespace coord
