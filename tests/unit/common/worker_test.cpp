#include "common/os/worker.h"

#include <gmock/gmock.h>

#include <future>

namespace coord {
namespace {

constexpr Duration kWorkerPatience = std::chrono::seconds(30);

TEST(Worker, AJobThatBlocksHoldsUpNoOther) {
  Worker worker(2);
  std::promise<void> second_ran;
  bool saw_second = false;
  worker.post([&, ran = second_ran.get_future().share()] {
    const bool saw = ran.wait_for(kWorkerPatience) == std::future_status::ready;
    return [&, saw] { saw_second = saw; };
  });
  worker.post_chore([&] { second_ran.set_value(); });
  ASSERT_TRUE(worker.drain(2 * kWorkerPatience));
  EXPECT_TRUE(saw_second);
}

TEST(Worker, WithOneThreadJobsRunInOrder) {
  Worker worker;
  std::vector<int> order;
  for (int job = 0; job < 4; ++job) worker.post_chore([&, job] { order.push_back(job); });
  ASSERT_TRUE(worker.drain(kWorkerPatience));
  EXPECT_THAT(order, testing::ElementsAre(0, 1, 2, 3));
}

}  // namespace
}  // namespace coord
