#include "sampling.h"

#include <gtest/gtest.h>

#include <array>

namespace tinylm {
namespace {

using Indices = std::vector<std::size_t>;
constexpr std::array kProbabilities{0.125F, 0.5F, 0.125F, 0.25F};

TEST(TopK, PutsTheBestFirst) { EXPECT_EQ(top_k(kProbabilities, 2), (Indices{1, 3})); }

TEST(TopK, KeepsTheOrderOfEqualScores) {
  EXPECT_EQ(top_k(kProbabilities, 4), (Indices{1, 3, 0, 2}));
}

TEST(TopK, GivesNoMoreThanThereAre) { EXPECT_EQ(top_k(kProbabilities, 9).size(), 4U); }

class TopP : public testing::TestWithParam<std::pair<float, Indices>> {};

TEST_P(TopP, StopsOnceTheMassIsReached) {
  EXPECT_EQ(top_p(kProbabilities, GetParam().first), GetParam().second);
}

INSTANTIATE_TEST_SUITE_P(Masses, TopP,
                         testing::Values(std::pair{0.5F, Indices{1}},
                                         std::pair{0.6F, Indices{1, 3}},
                                         std::pair{1.0F, Indices{1, 3, 0, 2}}));

}  // namespace
}  // namespace tinylm
