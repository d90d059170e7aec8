#include "coordinator/core/services.h"

#include "common/model/service.h"

namespace coord {
namespace {

constexpr int kMostRestarts = 3;

// Null unless it has failed.
const Attempt* fatal_attempt(const Shard& copy) {
  if (copy.attempts.empty()) return nullptr;
  const Attempt& attempt = copy.attempts.back();
  return is_failure(attempt.judgement.value_or(Judgement{}).outcome) ? &attempt : nullptr;
}

std::string describe_death(const Attempt& server) {
  const NodeReport& report = server.reports.front();
  const std::string what = fmt::format("{}: {}", server.ready_at ? "died" : "never got ready",
                                       server.judgement.value_or(Judgement{}).reason);
  return report.ending == Ending::Lost ? what : with_last_words(what, report.log_end);
}

}  // namespace

Services::Services(Recorder& run, Attempts& attempts)
    : run_(run), state_(run.state()), attempts_(attempts) {
  for (const Shard& shard : state_.shards) {
    if (shard.spec.role == Role::Service) tell_death(shard, shard.spec.soft_fail);
  }
}

void Services::meet_new_shards() {
  for (; shards_met_ < state_.shards.size(); ++shards_met_) {
    const Shard& shard = state_.shards[shards_met_];
    const auto meet = [&](const ShardSpec& spec) {
      if (!spec.service || shard.verdict) return;
      Service& service = services_[spec.service->key];
      service.users.push_back(shards_met_);
      service.clients = spec.service->clients;
      service.is_exclusive = spec.service->exclusive;
      if (spec.role != Role::Test) return;
      service.client_gpus = std::max(service.client_gpus, spec.demand.gpus);
      service.is_soft &= spec.soft_fail;
      if (service.name.empty()) service.name = entry_of(spec);
      if (service.name != entry_of(spec) && service.name.starts_with(spec.suite + "["))
        service.name = spec.suite;
      if (!service.start_up) service.start_up = shard.spec.forecast.service_start;
    };
    meet(shard.spec);
    for (const ShardSpec& part : shard.spec.apart) meet(part);
  }
}

const Attempt* Services::running_attempt(ShardIndex copy) const {
  const std::vector<Attempt>& attempts = state_.shards[copy].attempts;
  return attempts.empty() || attempts.back().judgement ? nullptr : &attempts.back();
}

bool Services::is_usable(const Attempt& server) const {
  const Seat& seat = server.seats.front();
  const Node& node = state_.nodes[seat.node];
  return node.is_usable() && node.status.shortage.empty() &&
         std::ranges::none_of(seat.gpus, [&](int gpu) { return node.convicted.contains(gpu); });
}

void Services::tell_death(const Shard& copy, bool is_soft) {
  const Attempt* server = fatal_attempt(copy);
  if (server == nullptr) return;
  const std::string text = fmt::format("the service of {} on {}, started at {}, {}", copy.spec.id,
                                       state_.nodes[server->seats.front().node].info.name,
                                       format_duration(server->start), describe_death(*server));
  if (std::ranges::count(state_.problems, text, &Problem::text) > 0) return;
  run_.record(ProblemFound{{.kind = is_soft ? Problem::Kind::Warning : Problem::Kind::Failed,
                            .text = text,
                            .lasts = true}});
}

// For a copy that has ended unasked.
void Services::bury(Service& service, const Shard& copy) {
  tell_death(copy, service.is_soft);
  const Attempt* server = fatal_attempt(copy);
  const bool was_lost =
      !copy.attempts.empty() &&
      copy.attempts.back().judgement.value_or(Judgement{}).outcome == Outcome::Lost;
  const std::string reason = copy.verdict.value_or(Judgement{}).reason;
  if (was_lost || (server != nullptr && server->ready_at)) {
    if (++service.unasked_ends <= kMostRestarts) return;
    service.given_up = {Outcome::NotRun,
                        fmt::format("its service had ended {} times, and was not started again",
                                    service.unasked_ends)};
  } else if (!service.copies.empty()) {
    service.takes_more_copies = false;
  } else if (server != nullptr) {
    service.given_up = {Outcome::Failed, "its service " + describe_death(*server)};
  } else {
    service.given_up = {Outcome::NotRun, "its service did not start: " + reason};
  }
}

void Services::stop_idle_copies(Service& service, const Backlog* backlog, const Outlook& outlook) {
  while (!service.users.empty() && state_.shards[service.users.back()].verdict)
    service.users.pop_back();
  // More of its shards may come, but perhaps only after work that needs its GPUs.
  const bool is_in_the_way =
      outlook.queue.wants_gpus() || (service.is_exclusive && !outlook.queue.empty());
  const bool is_worth_keeping = !service.users.empty() && !is_in_the_way && !outlook.is_at_rest;
  for (const ShardIndex copy : std::set(service.copies)) {
    const Attempt* server = running_attempt(copy);
    if (server == nullptr || (state_.clients.contains(copy) && state_.clients.at(copy) > 0))
      continue;
    const bool is_down = server->ready_at && !state_.serving.contains(server->id);
    const bool is_needed = backlog != nullptr || (is_worth_keeping && service.copies.size() == 1);
    if (is_down || server->first_failure || (is_needed && is_usable(*server))) continue;
    service.copies.erase(copy);
    stopped_.insert(copy);
    attempts_.give_up(server->id, "it was no longer needed", StopKind::PeerEnded);
  }
}

Duration Services::work_in(const Backlog& backlog, const Estimates& estimates) const {
  const Duration guess = estimates.guess_for(state_, backlog.first).value_or(Duration{});
  return from_seconds(to_seconds(backlog.known_time) +
                      to_seconds(guess) * static_cast<double>(backlog.of_unknown_time));
}

bool Services::gains_from_copy(const Service& service, const Backlog& backlog,
                               const Outlook& outlook) const {
  const ShardSpec& client = state_.spec_of(backlog.first);
  const int clients = service.clients;
  const auto copies = static_cast<double>(service.copies.size());
  int starting = 0;
  for (const ShardIndex copy : service.copies) {
    const Attempt* server = running_attempt(copy);
    if (server == nullptr) return false;
    starting += server->ready_at ? 0 : 1;
  }
  Demand both = server_of(client).demand;
  both.gpus += client.demand.gpus;
  both.cpus = (1 + starting * clients) * client.demand.cpus;
  if (!service.start_up || !service.takes_more_copies || backlog.has_locks ||
      static_cast<int>(backlog.count) <= starting * clients ||
      !open_to_clients(client.demand.service).empty() || outlook.queue.wants_gpus() ||
      !fits(state_, both, {}))
    return false;

  // The run lasts at least until its other tests have ended.
  double rest = 0;
  for (const auto& [id, shard] : state_.running) {
    const Attempt& other = *state_.running_attempt(id);
    if (!runs_tests(state_.shards[shard].spec)) continue;
    const Duration time = outlook.estimates.time_of(state_, other.turn).value_or(Duration{});
    rest = std::max(rest, to_seconds(other.start + time - run_.now()));
  }
  const double start_up = to_seconds(*service.start_up);
  const double work = to_seconds(work_in(backlog, outlook.estimates)) / clients;
  const double without = (work + starting * start_up) / copies;
  const double with = std::max(rest, (work + (starting + 1) * start_up) / (copies + 1));
  // The start costs GPU time, and the estimates may be wrong.
  return without - with >= std::max(2 * start_up, 1.0);
}

void Services::bury_ended() {
  std::erase_if(stopped_, [&](ShardIndex copy) {
    const Shard& shard = state_.shards[copy];
    if (shard.verdict) tell_death(shard, shard.spec.soft_fail);
    return shard.verdict.has_value();
  });
  for (auto& [key, service] : services_) {
    for (const ShardIndex copy : std::set(service.copies)) {
      const Shard& shard = state_.shards[copy];
      if (!shard.attempts.empty() && shard.attempts.back().ready_at)
        service.start_up = *shard.attempts.back().ready_at - shard.attempts.back().start;
      if (!shard.verdict) continue;
      service.copies.erase(copy);
      bury(service, shard);
    }
  }
}

std::optional<ShardSpec> Services::review(const Outlook& outlook) {
  meet_new_shards();
  if (services_.empty()) return std::nullopt;
  const std::map<std::string, Backlog> backlogs = outlook.queue.backlogs();
  for (auto& [key, service] : services_) {
    const Backlog* backlog = backlogs.contains(key) ? &backlogs.at(key) : nullptr;
    stop_idle_copies(service, backlog, outlook);
    if (backlog == nullptr || service.given_up || state_.stopping ||
        !(service.copies.empty() || gains_from_copy(service, *backlog, outlook)))
      continue;

    const auto index = static_cast<ShardIndex>(state_.shards.size());
    ShardSpec server = server_of(state_.spec_of(backlog->first));
    server.id = service.name;
    server.task_name = fmt::format("{}-{}", server.id, index);

    server.soft_fail = service.is_soft;
    service.copies.insert(index);
    if (const Duration work = work_in(*backlog, outlook.estimates); work > Duration{}) {
      const auto at_once = service.copies.size() * service.clients;
      server.estimate = service.start_up.value_or(Duration{}) + work / static_cast<int>(at_once);
    }
    return server;
  }
  return std::nullopt;
}

std::vector<const Attempt*> Services::open_to_clients(const std::string& key) const {
  std::vector<const Attempt*> open;
  const auto service = services_.find(key);
  if (service == services_.end()) return open;
  for (const ShardIndex copy : service->second.copies) {
    const Attempt* server = running_attempt(copy);
    const int clients = state_.clients.contains(copy) ? state_.clients.at(copy) : 0;
    if (server != nullptr && state_.serving.contains(server->id) && is_usable(*server) &&
        clients < service->second.clients)
      open.push_back(server);
  }
  return open;
}

const Judgement* Services::verdict_without(const std::string& key) const {
  const auto service = services_.find(key);
  if (service == services_.end() || !service->second.copies.empty()) return nullptr;
  const std::optional<Judgement>& verdict = service->second.given_up;
  return verdict ? &*verdict : nullptr;
}

std::set<Hardware> Services::barred_to(ShardIndex server) const {
  struct Claims {
    int held = 0;
    int kept = 0;
  };
  const ShardSpec& own = state_.shards[server].spec;
  const int own_client_gpus = services_.at(own.serves).client_gpus;
  std::map<NodeIndex, Claims> nodes;
  for (const auto& [key, service] : services_) {
    for (const ShardIndex copy : service.copies) {
      const Attempt* other = running_attempt(copy);
      if (other == nullptr) continue;
      Claims& claims = nodes[other->seats.front().node];
      claims.held += static_cast<int>(other->seats.front().gpus.size());
      claims.kept = std::max(claims.kept, service.client_gpus);
    }
  }
  std::set<Hardware> barred;
  for (const auto& [name, index] : state_.node_names) {
    const Claims claims = nodes.contains(index) ? nodes.at(index) : Claims{};
    const int gpus = static_cast<int>(state_.nodes[index].taken.size());
    const int kept = std::max(claims.kept, own_client_gpus);
    if (kept > 0 && claims.held + own.demand.gpus + kept > gpus) barred.insert({index});
  }
  // A client for which no node has room must not keep the server from the others.
  if (nodes.empty() && !fits(state_, own.demand, {Reach::Ever, &barred})) barred.clear();
  return barred;
}

std::set<Hardware> Services::held_gpus() const {
  std::set<Hardware> held;
  for (const AttemptId id : state_.serving) {
    const Seat& seat = state_.running_attempt(id)->seats.front();
    for (const int gpu : seat.gpus) held.insert({seat.node, gpu});
  }
  return held;
}

}  // namespace coord
