#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "coordinator/report/nccl_warnings.h"
#include "coordinator/report/rank_groups.h"

namespace coord {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

RankStack waiting_rank(int rank, int caller_line = 5) {
  return {rank, "all_reduce", {{"step", "train.py", 88}, {"main", "train.py", caller_line}}};
}

TEST(RankGroups, EqualStacksAreGroupedAcrossNodes) {
  const RankStack loading{1, "", {{"load", "/opt/data.py", 12, "read()"}}};
  const RankGroups groups = group_ranks({{.ranks = {waiting_rank(0), loading, waiting_rank(2)}},
                                         {.ranks = {waiting_rank(3), waiting_rank(4)}}},
                                        {});
  EXPECT_EQ(groups.summary,
            "ranks 0,2-4 wait in all_reduce at train.py:88; rank 1 is in load at data.py:12");
  EXPECT_THAT(groups.stacks, HasSubstr("rank 1\n  /opt/data.py:12 in load\n    > read()\n"));
}

TEST(RankGroups, OneLineReachedByTwoWaysIsTwoGroups) {
  EXPECT_EQ(
      group_ranks({{.ranks = {waiting_rank(0, 7), waiting_rank(1), waiting_rank(2)}}}, {}).summary,
      "ranks 1-2 wait in all_reduce at train.py:88, called from main at train.py:5; "
      "rank 0 waits in all_reduce at train.py:88, called from main at train.py:7");
}

TEST(RankGroups, EveryRankOfTheWorldIsAccountedFor) {
  const RankStacks node{.world_size = 4, .ranks = {waiting_rank(0), {1, "", {}, "it is stopped"}}};
  EXPECT_EQ(group_ranks({node}, {{2, 0}}).summary,
            "rank 0 waits in all_reduce at train.py:88; rank 1 gave no stack (it is stopped); "
            "rank 2 had ended with exit code 0; rank 3 gave no stack (no process found)");
}

TEST(RankGroups, OneRankNeedsNoGrouping) {
  EXPECT_THAT(group_ranks({{.world_size = 1, .ranks = {waiting_rank(0)}}}, {}).summary, IsEmpty());
}

TEST(RankGroups, TheSummaryIsOneShortLine) {
  RankStacks node;
  for (int rank = 0; rank < 100; ++rank)
    node.ranks.push_back({rank, "", {{"f\n", "\x1b[2J", rank}}});
  const RankGroups groups = group_ranks({node}, {});
  EXPECT_EQ(groups.summary, one_line(groups.summary));
  EXPECT_THAT(groups.summary, testing::EndsWith("; and 94 more groups"));
  EXPECT_THAT(groups.stacks, HasSubstr("rank 99\n"));
}

Strings faults_in(const std::string& warning) {
  NcclWarnings warnings("rank");
  for (const int rank : {2, 3})
    warnings.read(rank, "gpu1:16:16 [0] init.cc:9 NCCL WARN " + warning);
  return warnings.set_up_faults();
}

TEST(NcclWarnings, FaultsOfTheSetUpAreNamed) {
  const std::pair<std::string, std::string> examples[] = {
      {"Duplicate GPU detected : rank 2 and rank 3 both on CUDA device 1a000", "one GPU"},
      {"Error: failed to extend /dev/shm/nccl-UbzKZ9 to 9637892 bytes", "/dev/shm"},
      {"Error while creating shared memory segment nccl-shm-recv-0-1 (size 9637888)", "/dev/shm"},
      {"Error while creating shared memory segment /dev/shm/nccl-4ilNyk (size 68420264), error: "
       "No space left on device (28)",
       "/dev/shm"},
      {"Bootstrap : no socket interface found", "NCCL_SOCKET_IFNAME"},
      {"socketStartConnect: Connect to 172.17.0.1<39275> failed : Software caused connection abort",
       "wrong network interface"},
      {"socketStartConnect: connect to 10.0.0.21<33773> returned No route to host, exceeded error "
       "retry count after 35 attempts",
       "wrong network interface"},
      {"Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory", "memlock"},
      {"Mismatched NCCL version detected : rank 0 version 22809 rank 2 version 22105", "versions"},
      {"Cuda failure 'CUDA driver version is insufficient for CUDA runtime version'", "driver"},
  };
  for (const auto& [warning, words] : examples) {
    EXPECT_THAT(faults_in(warning),
                ElementsAre(testing::AllOf(HasSubstr("on ranks 2-3:"), HasSubstr(words))))
        << warning;
  }
}

TEST(NcclWarnings, ADeadPeerIsNoFaultOfTheSetUp) {
  for (const char* warning :
       {"socketProgress: Connection closed by remote peer gpu2<40112>",
        "socketStartConnect: connect to 10.0.0.21<33773> returned Connection refused, exceeded "
        "error retry count after 35 attempts",
        "Error while attaching to shared memory segment /dev/shm/nccl-4ilNyk (size 0), error: No "
        "such file or directory (2)"}) {
    EXPECT_THAT(faults_in(warning), IsEmpty()) << warning;
  }
}

TEST(NcclWarnings, AFloodHidesNeitherAFaultNorAnotherRank) {
  NcclWarnings warnings("rank");
  for (int i = 0; i < 1000; ++i) warnings.read(0, fmt::format("NCCL WARN noise {}", i));
  warnings.read(0, "NCCL WARN Duplicate GPU detected");
  for (const char* line :
       {"NCCL WARN twice", "NCCL WARN twice", "NCCL INFO Duplicate GPU detected"})
    warnings.read(1, line);
  EXPECT_THAT(warnings.set_up_faults(), ElementsAre(HasSubstr("on rank 0:")));
  EXPECT_THAT(warnings.text(), testing::EndsWith("rank 0: and 981 more\nrank 1: twice\n"));
}

}  // namespace
}  // namespace coord
