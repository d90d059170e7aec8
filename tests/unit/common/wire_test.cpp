#include <gmock/gmock.h>

#include <random>

#include "common/wire/codec.h"

namespace coord {
namespace {

using namespace std::chrono_literals;

// Delays, drops, repeats and so reorders.
class BadNetwork {
 public:
  explicit BadNetwork(unsigned seed) : random_(seed) {}

  void carry(const std::vector<Envelope>& envelopes, Duration now, bool healed) {
    for (const Envelope& envelope : envelopes) {
      for (auto copies = healed ? 1 : random_() % 3; copies > 0; --copies) {
        in_flight_.emplace(now + std::chrono::milliseconds(healed ? 0 : random_() % 2000),
                           envelope);
      }
    }
  }

  void deliver(Link& link, Duration now, Strings& received) {
    for (; !in_flight_.empty() && in_flight_.begin()->first <= now;
         in_flight_.erase(in_flight_.begin())) {
      if (auto packet = link.receive(in_flight_.begin()->second, now))
        received.push_back(packet->message);
    }
    link.mark_stored(link.received());
  }

 private:
  std::mt19937 random_;
  std::multimap<Duration, Envelope> in_flight_;
};

TEST(Link, DeliversEachPacketOnceAndInOrderOverABadNetwork) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    Link a("a", {});
    Link b("b", {});
    BadNetwork to_a(seed);
    BadNetwork to_b(~seed);
    Strings sent;
    Strings at_a;
    Strings at_b;
    for (Duration now{}; now < 60s; now += 100ms) {
      if (now < 5s) {
        sent.push_back(std::to_string(sent.size()));
        a.send({sent.back()});
        b.send({sent.back()});
      }
      to_b.carry(a.flush(now), now, now > 30s);
      to_a.carry(b.flush(now), now, now > 30s);
      to_a.deliver(a, now, at_a);
      to_b.deliver(b, now, at_b);
    }
    ASSERT_EQ(at_a, sent);
    ASSERT_EQ(at_b, sent);
    ASSERT_TRUE(a.all_received() && b.all_received());
  }
}

void pass(Link& from, Link& to, Duration now = {}) {
  for (const Envelope& envelope : from.flush(now)) to.receive(envelope, now);
}

TEST(Link, TheWindowOpensOnlyWhenThePeerHasStoredWhatItGot) {
  Link agent("a", {});
  Link coordinator("c", {});
  agent.send({"chunk", std::string(8 << 20, 'x')});
  pass(agent, coordinator);
  pass(coordinator, agent);
  EXPECT_TRUE(agent.all_received());
  EXPECT_FALSE(agent.has_room());
  coordinator.mark_stored(coordinator.received());
  pass(coordinator, agent);
  EXPECT_TRUE(agent.has_room());
}

TEST(Link, AnAcknowledgementWaitsAMomentForAPacketToTravelWith) {
  Link agent("a", {});
  Link coordinator("c", {});
  coordinator.send({"assign"});
  pass(coordinator, agent);
  EXPECT_THAT(agent.flush({}), testing::IsEmpty());
  EXPECT_LT(agent.next_flush(), 100ms);
  pass(agent, coordinator, agent.next_flush());
  EXPECT_TRUE(coordinator.all_received());
}

TEST(Link, APacketThatIsMerelySlowIsNotSentAgain) {
  Link agent("a", {});
  Link coordinator("c", {});
  pass(agent, coordinator, 1s);
  pass(coordinator, agent, 1s);
  coordinator.send({"delivery"});
  ASSERT_EQ(coordinator.flush(2s).front().header.number, 1);
  for (Duration now = 3s; now < 20s; now += 1s) {
    pass(agent, coordinator, now);
    for (const Envelope& envelope : coordinator.flush(now)) EXPECT_EQ(envelope.header.number, 0);
  }
}

TEST(Link, AHeartbeatThatComesLateExtendsNoLease) {
  Link agent("a", {});
  Link coordinator("c", {});
  pass(coordinator, agent, 1s);
  pass(agent, coordinator, 2s);
  agent.receive(coordinator.flush(3s).front(), 20s);
  EXPECT_EQ(agent.last_confirmed(), 2s);
}

TEST(Link, AnotherIncarnationIsNotHeard) {
  Link agent("a", {});
  Link first("c1", {});
  Link second("c2", {});
  pass(first, agent, 1s);
  second.send({"assign"});
  pass(second, agent, 5s);
  EXPECT_EQ(agent.received(), 0);
  EXPECT_EQ(agent.last_heard(), 1s);
}

TEST(Codec, AMessageComesBackWhole) {
  Assignment sent{.attempt = 7, .spec = {.id = "s/\xff\n"}, .ports = {1, 2}};
  sent.spec.python = "";
  sent.spec.timeout = 5s;
  sent.spec.demand.nodes = 0;
  const auto message = decode_message(encode_message(Assign{sent}));
  ASSERT_TRUE(message.has_value());
  const Assignment& got = std::get<Assign>(*message).assignment;
  EXPECT_EQ(got.spec.id, sent.spec.id);
  EXPECT_EQ(got.spec.python, "");
  EXPECT_EQ(got.spec.demand.nodes, 0);
  EXPECT_EQ(got.spec.timeout, 5s);
  EXPECT_EQ(got.ports, sent.ports);
}

TEST(Codec, RefusesWhatIsMalformed) {
  for (const std::string& text :
       Strings{"", "[]", "{}", R"({"type":"nope"})", R"({"type":"begin","attempt":-1})",
               R"({"type":"begin","attempt":1.5})", R"({"type":"stop","kind":"later"})",
               std::string(100000, '[')}) {
    EXPECT_FALSE(decode_message(text).has_value()) << text.substr(0, 50);
  }
  EXPECT_FALSE(decode_envelope({"{}", "", ""}).has_value());
  EXPECT_FALSE(decode_envelope({R"({"from":"a"})"}).has_value());
}

}  // namespace
}  // namespace coord
