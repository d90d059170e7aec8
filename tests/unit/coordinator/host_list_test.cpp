#include "coordinator/nodes/host_list.h"

#include <gmock/gmock.h>

#include "coordinator/nodes/slurm_output.h"

namespace coord {
namespace {

std::string hosts_or_error(std::string_view text) {
  const auto hosts = parse_host_list(text);
  return hosts ? join(*hosts, " ") : "error: " + hosts.error().message;
}

TEST(HostList, RangesExpandAndKeepTheirPadding) {
  EXPECT_EQ(hosts_or_error("gpu[1-3],big"), "gpu1 gpu2 gpu3 big");
  EXPECT_EQ(hosts_or_error("n[08-10,3].lab"), "n08.lab n09.lab n10.lab n3.lab");
  EXPECT_EQ(hosts_or_error("me@r[1-2]n[9-10]"), "me@r1n9 me@r1n10 me@r2n9 me@r2n10");
  EXPECT_EQ(hosts_or_error("a, b,a,fd00::1"), "a b fd00::1");
  EXPECT_EQ(host_of("me@corp@big"), "big");
}

TEST(HostList, WhatIsNoHostIsRefused) {
  for (const char* text : {"",
                           "a,",
                           "-V",
                           "me@-V",
                           "-l@a",
                           "@a",
                           "me@",
                           "a b",
                           "a;b",
                           "a$b",
                           "a]",
                           "a[",
                           "a[]",
                           "a[3-1]",
                           "a[1-2-3]",
                           "a[x]",
                           "a[[1]]",
                           "me@a,you@a",
                           "a[0-4294967295]",
                           "a[1-100]b[1-100]",
                           "a[1-4096],b"}) {
    EXPECT_THAT(hosts_or_error(text), testing::StartsWith("error: ")) << text;
  }
}

TEST(ShellWords, QuotesGroupAndNothingIsExpanded) {
  EXPECT_THAT(*split_shell_words(R"( -N2  --comment='a "b' "" c\ d "\"\n" $HOME)"),
              testing::ElementsAre("-N2", "--comment=a \"b", "", "c d", "\"\\n", "$HOME"));
  EXPECT_FALSE(split_shell_words("-J 'open"));
}

TEST(SlurmTime, EveryFormOfSqueueIsRead) {
  EXPECT_EQ(parse_slurm_time("0:59"), std::chrono::seconds(59));
  EXPECT_EQ(parse_slurm_time("1:02:03"), std::chrono::seconds(3723));
  EXPECT_EQ(parse_slurm_time("2-00:00:01"), std::chrono::seconds(172801));
  for (const char* text : {"UNLIMITED", "NOT_SET", "INVALID", ""})
    EXPECT_FALSE(parse_slurm_time(text)) << text;
}

TEST(SlurmJob, GpusOfEveryTypeAreCountedForEachNode) {
  const std::map<std::string, int> expected{{"a1", 4}, {"a2", 4}, {"b", 3}};
  EXPECT_EQ(parse_granted_gpus(R"(JobId=7 JobName=x
   NumNodes=4 NumCPUs=4
   JOB_GRES=gpu:11
     Nodes=a[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:4(IDX:0-3)
     Nodes=b CPU_IDs=0 Mem=0 GRES=gpu:a100:2(IDX:0,3),nic:2(CNT:2),gpu:1g.5gb:1(IDX:4)
     Nodes=c CPU_IDs=0 Mem=0 GRES=
)"),
            expected);
}

}  // namespace
}  // namespace coord
