// Many light agents in one process, for bench/run.py. Each has its own connection, with CURVE, and
// the real link and codec. None runs anything: it answers a discovery with files that don't exist,
// and passes each shard at once. At the end, a JSON line tells what they saw.
#include <sys/epoll.h>

#include <array>
#include <deque>
#include <zmq.hpp>

#include "common/base/hash.h"
#include "common/base/json_fields.h"
#include "common/base/version.h"
#include "common/os/process.h"
#include "common/wire/codec.h"
#include "common/wire/keys.h"

namespace coord {
namespace {

using namespace std::chrono_literals;

constexpr int kGpus = 8;
constexpr Duration kTimerInterval = 20ms;
constexpr Duration kPatience = 60s;

struct Workload {
  int files = 0;
  int cases_in_a_file = 0;
};

struct Observations {
  std::size_t shards = 0;
  std::size_t farewells = 0;
  Duration longest_silence{};  // Of the coordinator, towards any one agent.

  COORD_FIELDS(shards, farewells, longest_silence)
};

NodeInfo node_named(const std::string& name) {
  NodeInfo node{.name = name, .address = "127.0.0.1", .network = name, .host = name, .cpus = 64};
  node.inventory.simulated = true;
  for (int index = 0; index < kGpus; ++index) {
    Gpu& gpu = node.inventory.gpus.emplace_back();
    gpu.id = std::to_string(index);
    gpu.uuid = fmt::format("GPU-{}{}", random_token(), random_token());
    gpu.model = "stand-in";
    gpu.links.assign(kGpus, GpuLink::NvLink);
  }
  return node;
}

NodeReport report_on(const ShardSpec& spec, Workload workload) {
  NodeReport report{.exit = ExitStatus{}};
  Account account{.outcome = Outcome::Passed};
  for (int file = 0; spec.role == Role::Discovery && file < workload.files; ++file)
    report.findings.items.push_back({fmt::format("tests/part{}/test_{}.py", file % 100, file)});
  for (int one = 0; spec.role == Role::Test && one < workload.cases_in_a_file; ++one) {
    account.cases.push_back(
        {fmt::format("{}::test_case[{}]", spec.item, one), CaseOutcome::Passed, 1234us});
  }
  report.ranks.push_back({.exit = ExitStatus{}, .account = std::move(account)});
  return report;
}

class StandIn {
 public:
  StandIn(zmq::context_t& context, const std::string& endpoint, const Keys& keys, std::string name,
          Workload workload, Observations& seen)
      : socket_(context, zmq::socket_type::dealer),
        name_(std::move(name)),
        workload_(workload),
        seen_(seen) {
    socket_.set(zmq::sockopt::curve_serverkey, keys.peer_key);
    socket_.set(zmq::sockopt::curve_publickey, keys.public_key);
    socket_.set(zmq::sockopt::curve_secretkey, keys.secret_key);
    socket_.set(zmq::sockopt::linger, 1000);
    socket_.connect(endpoint);
    send(Hello{name_, random_token(), std::string(version())});
  }

  [[nodiscard]] int fd() const { return socket_.get(zmq::sockopt::fd); }
  [[nodiscard]] const Link& link() const { return link_; }

  // The descriptor is edge-triggered, and a send can swallow its edge.
  void serve() {
    do {
      while (receive()) link_.mark_stored(link_.received());
    } while (flush());
  }

 private:
  void send(const Message& message) { link_.send({encode_message(message)}); }

  bool flush() {
    std::vector<Envelope> envelopes = link_.flush(monotonic_now());
    for (Envelope& envelope : envelopes) {
      const Strings frames = encode_envelope(std::move(envelope));
      for (const std::string& frame : frames) {
        zmq_send(socket_.handle(), frame.data(), frame.size(),
                 ZMQ_DONTWAIT | (&frame == &frames.back() ? 0 : ZMQ_SNDMORE));
      }
    }
    return !envelopes.empty();
  }

  bool receive() {
    Strings frames;
    zmq::message_t frame;
    do {
      if (!socket_.recv(frame, zmq::recv_flags::dontwait)) return false;
      frames.push_back(frame.to_string());
    } while (frame.more());
    const Duration now = monotonic_now();
    if (link_.has_peer() && !dismissed_)
      seen_.longest_silence = std::max(seen_.longest_silence, now - link_.last_heard());
    if (const auto packet = link_.receive(decode_envelope(std::move(frames)).value(), now))
      answer(decode_message(packet->message).value());
    return true;
  }

  void answer(const Message& message) {
    if (const auto* welcome = std::get_if<Welcome>(&message)) {
      link_.set_timeout(welcome->node_timeout);
      send(Join{node_named(name_)});
    } else if (const auto* assign = std::get_if<Assign>(&message)) {
      const Assignment& work = assign->assignment;
      seen_.shards += work.spec.role == Role::Test ? 1 : 0;
      send(Report{work.attempt, report_on(work.spec, workload_)});
    } else if (std::holds_alternative<Farewell>(message)) {
      ++seen_.farewells;
      dismissed_ = true;
      link_.answer_at_once();
    }
  }

  zmq::socket_t socket_;
  Link link_{random_token(), monotonic_now()};
  std::string name_;
  Workload workload_;
  Observations& seen_;
  bool dismissed_ = false;
};

Result<Observations> stand_in(const std::string& endpoint, const fs::path& key_file, int count,
                              Workload workload) {
  const auto keys = load_keys(key_file, Side::Agent);
  COORD_TRY(keys);
  raise_file_limit();
  zmq::context_t context(1, count + 1);
  const Fd events(epoll_create1(EPOLL_CLOEXEC));
  Observations seen;
  std::deque<StandIn> agents;
  for (int number = 0; number < count; ++number) {
    StandIn& agent = agents.emplace_back(context, endpoint, *keys, fmt::format("node{:04}", number),
                                         workload, seen);
    epoll_event wanted{.events = EPOLLIN, .data = {.ptr = &agent}};
    epoll_ctl(events.get(), EPOLL_CTL_ADD, agent.fd(), &wanted);
  }
  std::array<epoll_event, 256> ready{};
  for (Duration timers_at{}; seen.farewells < agents.size();) {
    if (const Duration now = monotonic_now(); now >= timers_at) {
      timers_at = now + kTimerInterval;
      for (StandIn& agent : agents) {
        if (now >= agent.link().next_flush()) agent.serve();
        if (now - agent.link().last_heard() > kPatience) return fail("the coordinator is silent");
      }
    }
    const int found = epoll_wait(events.get(), ready.data(), ready.size(),
                                 static_cast<int>(kTimerInterval / 1ms));
    for (int i = 0; i < found; ++i) static_cast<StandIn*>(ready.at(i).data.ptr)->serve();
  }
  return seen;
}

Result<Observations> stand_in(const Strings& words) try {
  if (words.size() != 5) return fail("usage: stand-ins ENDPOINT KEY AGENTS FILES CASES_IN_A_FILE");
  return stand_in(words[0], words[1], std::stoi(words[2]),
                  {std::stoi(words[3]), std::stoi(words[4])});
} catch (const std::exception& error) {
  return fail("{}", error.what());
}

}  // namespace
}  // namespace coord

int main(int argc, char** argv) {
  const auto seen = coord::stand_in({argv + 1, argv + argc});
  if (!seen) {
    fmt::print(stderr, "stand-ins: {}\n", seen.error().message);
    return 1;
  }
  fmt::print("{}\n", coord::to_json_text(*seen));
}
