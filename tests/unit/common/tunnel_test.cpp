#include "common/wire/tunnel.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <vector>

namespace coord {
namespace {

std::pair<Fd, Fd> connected_sockets() {
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data());
  return {Fd(ends[0]), Fd(ends[1])};
}

class TunnelEnds : public testing::Test {
 protected:
  Fd dial_from_agent() {
    auto [near, far] = connected_sockets();
    agent.adopt(std::move(far));
    return std::move(near);
  }

  void pump(int turns = 8) {
    for (int turn = 0; turn < turns; ++turn) {
      Poller poller;
      agent.watch(poller);
      coordinator.watch(poller);
      poller.wake_in({});
      poller.wait();
    }
  }

  Pipe up = *make_pipe();
  Pipe down = *make_pipe();
  std::vector<Fd> accepted;
  Tunnel agent{std::move(down.read_end), std::move(up.write_end)};
  Tunnel coordinator{std::move(up.read_end), std::move(down.write_end), [this] {
                       auto [near, far] = connected_sockets();
                       accepted.push_back(std::move(far));
                       return std::move(near);
                     }};
};

TEST_F(TunnelEnds, AReaderThatPausesSlowsTheSenderAndLosesNothing) {
  std::string all(8 << 20, '\0');
  for (std::size_t i = 0; i < all.size(); i += 7) all[i] = static_cast<char>(i / 7);
  const Fd near = dial_from_agent();
  std::string_view unsent = all;
  const auto send = [&] {
    unsent.remove_prefix(write_ready(near, unsent).value_or(0));
    pump(1);
  };
  for (int turn = 0; turn < 500; ++turn) send();
  EXPECT_GT(unsent.size(), all.size() / 2);
  std::string received;
  for (int turn = 0; turn < 5000 && received.size() < all.size(); ++turn) {
    send();
    append_ready(accepted.at(0), received);
  }
  EXPECT_TRUE(received == all);
}

TEST_F(TunnelEnds, ANewConnectionHearsNothingOfTheOld) {
  const Fd first = dial_from_agent();
  write_ready(first, "one");
  pump();
  write_ready(accepted.at(0), "late");
  const Fd second = dial_from_agent();
  write_ready(second, "two");
  agent.beat();
  pump();
  write_ready(accepted.at(1), "answer");
  pump();
  std::string heard;
  append_ready(accepted.at(1), heard);
  append_ready(second, heard);
  EXPECT_EQ(heard, "twoanswer");
}

TEST_F(TunnelEnds, HangingUpEndsTheOtherSide) {
  coordinator.hang_up();
  pump();
  EXPECT_FALSE(agent.is_open());
  EXPECT_EQ(agent.fault(), "");
}

TEST(TunnelFrames, APartIsAwaitedAndStrayTextIsAnError) {
  const std::string whole = encode_frame({7, "a\nb"});
  for (std::size_t size = 0; size < whole.size(); ++size) {
    std::string_view part(whole.data(), size);
    EXPECT_FALSE(take_frame(part)->has_value());
  }
  for (std::string_view stray : {"You have mail\n", "1 99999999\n", "1 1\nab", "\n"})
    EXPECT_FALSE(take_frame(stray).has_value()) << stray;
}

}  // namespace
}  // namespace coord
