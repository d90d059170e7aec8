#include "coordinator/nodes/fleet.h"

#include <sys/resource.h>
#include <zmq.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "common/os/agent_files.h"
#include "coordinator/nodes/agent_archive.h"
#include "coordinator/nodes/host_list.h"
#include "coordinator/nodes/start_script.h"

namespace coord {
namespace {

// Above this many logins at once, a jump host's sshd begins to drop them (MaxStartups). A node
// that is slow to answer gives up its turn.
constexpr std::size_t kLoginsAtOnce = 10;
constexpr Duration kLoginTurn = std::chrono::seconds(2);
constexpr Duration kTimeToDie = std::chrono::milliseconds(150);

Result<Keys> make_key_pair() {
  std::array<char, 41> public_key{};
  std::array<char, 41> secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0)
    return fail("this libzmq was built without CURVE");
  return Keys{secret_key.data(), public_key.data()};
}

void allow_descriptors_for(std::size_t agents) {
  const rlim_t wanted = 512 + 8 * agents;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted) return;
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

std::chrono::seconds Fleet::connect_limit() const {
  return std::max(std::chrono::ceil<std::chrono::seconds>(options_.node_timeout),
                  std::chrono::seconds(10));
}

Result<Socket> Fleet::listen() {
  auto own = make_key_pair();
  COORD_TRY(own);
  auto agents = make_key_pair();
  COORD_TRY(agents);
  own->peer_key = agents->public_key;
  agents->peer_key = own->public_key;
  auto socket = Socket::listen(options_.tunnel ? "tcp://127.0.0.1:0" : "tcp://0.0.0.0:0", *own);
  COORD_TRY(socket);
  const std::string endpoint = socket->endpoint();
  terms_ = {.keys = std::move(*agents),
            .port = parse_number<int>(split(endpoint, ':').back()).value_or(0),
            .patience = 2 * connect_limit(),
            .expects_tunnel = options_.tunnel};
  return socket;
}

Result<> Fleet::start(const Strings& destinations, Route route) {
  auto identity = agent_identity();
  COORD_TRY(identity);
  identity_ = std::move(*identity);
  route_ = std::move(route);
  unlaunched_.assign(destinations.begin(), destinations.end());
  if (options_.simulate && options_.simulate->names.size() < unlaunched_.size())
    unlaunched_.resize(options_.simulate->names.size());
  size_ = unlaunched_.size();
  allow_descriptors_for(size_);
  return {};
}

void Fleet::add(const std::string& destination) {
  unlaunched_.push_back(destination);
  allow_descriptors_for(++size_);
}

void Fleet::dismiss(const std::string& destination, const std::string& reason) {
  std::erase(unlaunched_, destination);
  if (const auto agent = agents_.find(host_of(destination)); agent != agents_.end())
    agent->second.give_up(reason);
}

Result<> Fleet::launch(const std::string& destination) {
  const std::string name = host_of(destination);
  Strings flags{fmt::format("--attach={}", options_.tunnel ? 0 : terms_.port), "--name=" + name};
  if (options_.simulate_gpus)
    flags.push_back(fmt::format("--simulate-gpus={}", *options_.simulate_gpus));
  if (options_.jobs) flags.push_back(fmt::format("--jobs={}", *options_.jobs));
  std::string script = start_script(identity_, flags, route_.prelude);
  auto client =
      Client::start(route_.command(destination, script_reader(script.size())), route_.env);
  COORD_TRY(client);
  agents_.try_emplace(name, std::move(*client), std::move(script), terms_);
  recent_launches_[name] = monotonic_now();
  return {};
}

void Fleet::launch_next(NodeSource::News& news) {
  std::erase_if(recent_launches_, [&](const auto& launched) {
    const auto agent = agents_.find(launched.first);
    return agent == agents_.end() || !agent->second.is_connecting() ||
           monotonic_now() - launched.second > kLoginTurn;
  });
  for (; !unlaunched_.empty() && recent_launches_.size() < kLoginsAtOnce; unlaunched_.pop_front()) {
    if (auto launched = launch(unlaunched_.front()); !launched)
      news.exits.push_back({host_of(unlaunched_.front()), launched.error().message});
  }
}

void Fleet::supply_archive(const std::string& name, RemoteAgent& agent, NodeSource::News& news) {
  if (archive_) {
    news.remarks.push_back(fmt::format("{}: copying the agent ({:.1f} MB)", name,
                                       static_cast<double>(archive_->size()) / 1e6));
    agent.send_archive(archive_);
  } else if (pack_error_) {
    agent.give_up("can't pack the agent: " + pack_error_->message);
  } else if (packer_.idle()) {
    packer_.post([this] {
      return [this, packed = pack_agent()]() mutable {
        if (packed) archive_ = std::make_shared<const std::string>(std::move(*packed));
        if (!packed) pack_error_ = packed.error();
      };
    });
  }
}

void Fleet::watch(Poller& poller) {
  poller.watch(packer_.fd());
  if (!unlaunched_.empty() && recent_launches_.size() < kLoginsAtOnce) poller.wake_in({});
  for (auto& [name, agent] : agents_) agent.watch(poller);
}

NodeSource::News Fleet::news(bool child_ended) {
  NodeSource::News news;
  packer_.deliver();
  for (auto entry = agents_.begin(); entry != agents_.end();) {
    auto& [name, agent] = *entry;
    if (const auto reason = child_ended ? agent.ending() : std::nullopt) {
      news.exits.push_back({name, *reason, agent.has_started()});
      entry = agents_.erase(entry);
      continue;
    }
    for (const std::string& remark : agent.advance())
      news.remarks.push_back(fmt::format("{}: {}", name, remark));
    if (agent.wants_archive()) supply_archive(name, agent, news);
    ++entry;
  }
  launch_next(news);
  return news;
}

std::string Fleet::progress(const State& state) const {
  constexpr std::size_t kMostNamed = 5;
  const auto joined = losses_by_name(state);
  Strings awaited;
  for (const auto& [name, agent] : agents_) {
    if (!joined.contains(name)) awaited.push_back(name);
  }
  for (const std::string& destination : unlaunched_) awaited.push_back(host_of(destination));
  const std::size_t present = agents_.size() + unlaunched_.size() - awaited.size();
  if (awaited.size() > kMostNamed) {
    awaited.resize(kMostNamed);
    awaited.emplace_back("...");
  }
  return fmt::format("{} of {} joined (not yet {})", present, count_of(size_, "node"),
                     join(awaited, ", "));
}

Roster Fleet::roster(const State& state) const {
  if (!unlaunched_.empty()) return Roster::Gathering;
  Strings names;
  for (const auto& [name, agent] : agents_) names.push_back(name);
  return roster_of_live_agents(state, names);
}

void Fleet::await_endings(Duration limit) {
  for (const Duration deadline = monotonic_now() + limit; monotonic_now() < deadline;) {
    for (auto entry = agents_.begin(); entry != agents_.end();) {
      entry->second.advance();
      entry = entry->second.ending() ? agents_.erase(entry) : std::next(entry);
    }
    if (agents_.empty()) return;
    Poller poller;
    for (auto& [name, agent] : agents_) agent.watch(poller);
    poller.wake_in(std::chrono::milliseconds(5));
    poller.wait();
  }
}

void Fleet::shut_down(Duration limit) {
  unlaunched_.clear();
  for (auto& [name, agent] : agents_) agent.hang_up();
  await_endings(limit - kTimeToDie);
  for (auto& [name, agent] : agents_) agent.signal(SIGTERM);
  await_endings(kTimeToDie);
  for (auto& [name, agent] : agents_) agent.signal(SIGKILL);
  agents_.clear();
}

}  // namespace coord
