#include "coordinator/console/console.h"
#include "coordinator/report/mentions.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "coordinator/console/progress_text.h"
#include "coordinator/report/error_text.h"
#include "tests/unit/coordinator/fake_cluster.h"

namespace coord {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<ShardSpec> shards_that_take(std::initializer_list<Duration> times) {
  std::vector<ShardSpec> specs;
  for (const Duration time : times) {
    specs.push_back(shard(fmt::format("s/{}", specs.size())));
    specs.back().estimate = time;
  }
  return specs;
}

// Sees each event once, as the console does.
class Onlooker {
 public:
  explicit Onlooker(FakeCluster& cluster) : cluster_(cluster) {}

  Outlook look() {
    for (; seen_ < cluster_.journal.size(); ++seen_)
      progress_.note(cluster_.core.state(), cluster_.journal[seen_].event);
    return progress_.look(cluster_.core, cluster_.now);
  }
  Strings view(ScreenSize size) { return live_view(cluster_.core.state(), look(), size, Style{}); }

 private:
  FakeCluster& cluster_;
  Progress progress_;
  std::size_t seen_ = 0;
};

TEST(Progress, TheTimeLeftIsTheSpreadWorkOrItsLongestPiece) {
  FakeCluster cluster{2};
  Onlooker onlooker(cluster);
  cluster.submit(shards_that_take({10min, 10min, 10min, 10min}));
  EXPECT_EQ(onlooker.look().left, 20min);
  cluster.step(4min);
  EXPECT_EQ(onlooker.look().left, 16min);
  cluster.step(6min);
  for (const std::string& id : cluster.running()) cluster.finish(id);
  cluster.step(1min);
  cluster.finish(cluster.running().front(), report(Outcome::Failed, "f"));
  const Outlook outlook = onlooker.look();
  EXPECT_EQ(outlook.left, 9min);
  EXPECT_EQ(outlook.failed, 1U);
  EXPECT_EQ(outlook.total, 4U);
}

TEST(Progress, WithoutHistoryTheFirstShardToEndGivesTheMeasure) {
  FakeCluster cluster{1};
  Onlooker onlooker(cluster);
  cluster.submit({shard("s/a"), shard("s/b"), shard("s/c")});
  EXPECT_EQ(onlooker.look().left, std::nullopt);
  cluster.step(3min);
  cluster.finish(cluster.running().front());
  EXPECT_EQ(onlooker.look().left, 6min);
  EXPECT_THAT(onlooker.look().waits, ElementsAre(HasSubstr("waits for 1 free GPU")));
}

TEST(Console, ALogGetsALineEachMinuteWithTheLongestRunners) {
  const auto folder = TempFolder::create_short();
  auto pipe = make_pipe();
  FakeCluster cluster{1};
  cluster.submit(shards_that_take({10min, 5min}));
  Console console(pipe->write_end.get(), folder->path(), false);
  for (const Duration now : {0s, 59s, 60s, 61s, 125s, 179s}) {
    Poller poller;
    console.watch(poller, cluster.core, now);
  }
  ASSERT_TRUE(console.worker().drain(1min));
  pipe->write_end.close();
  std::string buffer;
  EXPECT_EQ(
      *read_some(pipe->read_end.get(), buffer),
      "After 1m: 0 of 2 shards ended, 1 running, about 14m left; longest: s/0 (1m on n0:0)\n"
      "After 2m: 0 of 2 shards ended, 1 running, about 13m left; longest: s/0 (2m on n0:0)\n");
}

TEST(LiveView, ALargeClusterGetsARowForEachNodeAndThenOnlyTheSlowest) {
  FakeCluster cluster{8, 8, 8};
  Onlooker onlooker(cluster);
  cluster.submit({shard("s/wide", 3)});
  cluster.step(65s);
  EXPECT_THAT(onlooker.view({80, 24}), Contains(HasSubstr("[###.....]  1m05s  s/wide")));
  EXPECT_THAT(onlooker.view({200, 24}), Contains(HasSubstr("n2:7 ")));
  for (int more = 0; more < 97; ++more) cluster.add_node({});
  const Strings view = onlooker.view({80, 24});
  EXPECT_THAT(view[1], HasSubstr("s/wide"));
  EXPECT_EQ(view.back(), "and 89 more nodes: 0 at work, 89 idle");
}

RC_GTEST_PROP(LiveView, FitsAnyScreenWhateverTheIds, (const std::string& id)) {
  const ScreenSize size{*rc::gen::inRange<std::size_t>(2, 250),
                        *rc::gen::inRange<std::size_t>(2, 70)};
  FakeCluster cluster{2};
  for (int more = *rc::gen::inRange(0, 30); more > 0; --more) cluster.add_node({});
  cluster.submit({shard("s/" + id + id), shard("s/日本語" + id), shard("t/" + id, 2)});
  const Strings view = Onlooker(cluster).view(size);
  RC_ASSERT(view.size() < size.rows);
  for (const std::string& line : view) {
    RC_ASSERT(one_line(line) == line);
    const auto characters =
        std::count_if(line.begin(), line.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
    RC_ASSERT(static_cast<std::size_t>(characters) < size.columns);
  }
}

RC_GTEST_PROP(Disarm, LeavesNoCommandAndNothingToDoAgain, ()) {
  const std::string text = join(*rc::gen::container<Strings>(rc::gen::element<std::string>(
                                    ":", "::", "#", "##", "[", "vso[", " ", "\t", "\n", "a")),
                                "");
  const std::string safe = disarm(text);
  RC_ASSERT(!contains(safe, "##[") && !contains(safe, "##vso["));
  for (const std::string_view line : split(safe, '\n')) RC_ASSERT(!trim(line).starts_with("::"));
  RC_ASSERT(disarm(safe) == safe);
}

TEST(Causes, WhatDiffersBetweenVictimsDoesNotPartThem) {
  const auto alike = [](std::string_view a, std::string_view b) {
    return fingerprint(a, {"t/a.py", "gpu1"}) == fingerprint(b, {"t/b.py", "gpu2"});
  };
  EXPECT_TRUE(
      alike("OutOfMemoryError: Tried to allocate 20.00 MiB. GPU 0 has 3 bytes",
            "rank 3 and 2 more: OutOfMemoryError: Tried to allocate 2.00 GiB. GPU 7 has 1 GiB"));
  EXPECT_TRUE(alike("./x: error while loading shared libraries: libfoo.so.1",
                    "/b/y: error while loading shared libraries: libfoo.so.1"));
  EXPECT_TRUE(alike("OSError: t/a.py on gpu1: /tmp/c-x1/f at 0x7f12",
                    "OSError: t/b.py on gpu2: /tmp/c-y2/f at 0x55aa"));
  EXPECT_FALSE(alike("ImportError: libfoo.so", "ImportError: libbar.so"));
  EXPECT_FALSE(alike("ImportError: libcudnn.so.8", "ImportError: libcudnn.so.9"));
  EXPECT_FALSE(alike("CUDA error 2", "CUDA error 700"));
  EXPECT_FALSE(alike("assert 1 == 2", "assert 3 == 4"));
}

TEST(Causes, TheErrorIsFoundAmongWhatFollowsIt) {
  EXPECT_EQ(error_line("Traceback:\n[rank1]: ValueError: bad\nerror: clean-up\n"
                       "torch.distributed.elastic.ChildFailedError: \n"),
            "[rank1]: ValueError: bad");
  EXPECT_EQ(error_line("\x1b[31mfatal: no disk\x1b[0m\n0% tests passed, 1 tests failed out of 1\n"),
            "fatal: no disk");
  EXPECT_EQ(error_line("warning: cannot open cache\nx.py:1: UserWarning: failed to\n"), "");
  EXPECT_EQ(error_line("NCCL WARN Cuda failure 'x'\n"), "NCCL WARN Cuda failure 'x'");
  EXPECT_EQ(error_line("done, 0 errors\nno failure\n"), "");
}

TEST(Causes, OfSeveralProcessesTheOneThatOnlyLostItsPeerDoesNotCount) {
  const Case failed{.message = "rank 1: RuntimeError: Process 0 exited with error code 10",
                    .details = R"(E   RuntimeError: Process 0 exited with error code 10:
E   Traceback (most recent call last):
E     File "a.py", line 3, in f
E   RuntimeError: Connection closed by peer
E
E   Process 1 exited with error code 10:
E   Traceback (most recent call last):
E     File "a.py", line 2, in f
E       x: int = f()
E   AssertionError: Scalars are not close!
E
E   Process 2 exited with error code 10:
E   Traceback (most recent call last):
E     File "a.py", line 2, in f
E   KeyError: 'later'
)"};
  EXPECT_EQ(error_of(failed), "rank 1: AssertionError: Scalars are not close!");
}

TEST(Causes, TheFailureOfATeardownIsNotInsideThatOfItsCase) {
  const Case failed{.message = "assert 1 == 2", .details = R"(E   assert 1 == 2

a.py:3: AssertionError
E   RuntimeError: worker died:
E     File "a.py", line 3, in f
E   KeyError: 'k'
)"};
  EXPECT_EQ(error_of(failed), "assert 1 == 2");
}

TEST(Annotations, ATracebackCountsFromItsEndAndGoogleTestFromItsStart) {
  EXPECT_THAT(mentions_in("File \"a b.py\", line 3, in f\nt/c.py:9: KeyError\n"),
              ElementsAre(Mention{"t/c.py", 9}, Mention{"a b.py", 3}));
  EXPECT_THAT(mentions_in("../k.cu:5: Failure\nx\n../k.cu:8: Failure\nz.c:99999999999: "),
              ElementsAre(Mention{"../k.cu", 5}, Mention{"../k.cu", 8}));
}

}  // namespace
}  // namespace coord
