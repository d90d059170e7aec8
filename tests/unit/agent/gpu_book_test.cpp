#include "agent/core/gpu_book.h"

#include <gmock/gmock.h>

namespace coord {
namespace {

TEST(GpuBook, AColleaguesJobKeepsFurtherSharesOffButOurOwnMemoryDoesNot) {
  GpuBook book({{.id = "0", .memory_mib = 1000}});
  book.take(1, {0}, {.demand = {.gpus = 1, .share = 500}});
  const GpuSample half_full{.used_mib = 500, .processes = {{42, 500}}};
  book.observe({{half_full}, {{42, 1}}});
  EXPECT_EQ(book.status(0).state, GpuState::Ok);
  book.observe({{half_full}, {}});
  EXPECT_EQ(book.status(0).state, GpuState::Ok);
  book.observe({{half_full}, {{42, 0}}});
  EXPECT_EQ(book.status(0).state, GpuState::Busy);
}

}  // namespace
}  // namespace coord
