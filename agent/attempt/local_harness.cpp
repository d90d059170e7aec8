#include "agent/attempt/local_harness.h"

#include "agent/workspace/environment.h"

namespace coord {
namespace {

Strings patterns_of(const ShardSpec& spec) {
  Strings patterns;
  for (const Strings* kind :
       {&spec.expect.required, &spec.expect.forbidden, &spec.retry.only_if, &spec.retry.unless}) {
    patterns.insert(patterns.end(), kind->begin(), kind->end());
  }
  return patterns;
}

}  // namespace

LocalHarness::LocalHarness(SessionHost& host, std::shared_ptr<LocalAttempt> local,
                           AttemptMachine& machine)
    : host_(host),
      local_(std::move(local)),
      machine_(machine),
      output_(patterns_of(local_->context().spec()), host.masker,
              [this](const std::string& log, std::string_view bytes) { ship(log, bytes); }) {}

void LocalHarness::reserve() {
  host_.worker.post([this, local = local_, &agent_node = host_.agent_node, run = host_.run] {
    return [this, result = local->reserve(agent_node, run)] { machine_.reserved(result); };
  });
}

void LocalHarness::prepare() {
  host_.worker.post([this, local = local_, &agent_node = host_.agent_node] {
    return
        [this, result = local->prepare(agent_node)] { machine_.prepared(result, monotonic_now()); };
  });
}

void LocalHarness::plan_harvest() {
  host_.worker.post([this, local = local_] {
    local->plan_harvest();
    return [this] { machine_.harvest_planned(); };
  });
}

void LocalHarness::conclude(Collect order, HangNotes notes) {
  host_.worker.post([this, local = local_, order = std::move(order), notes = std::move(notes)] {
    return [this, results = local->conclude(order, notes)]() mutable {
      take_results(std::move(results));
    };
  });
}

void LocalHarness::take_results(LocalAttempt::Results results) {
  for (Artifact& file : results.files) upload_.add(std::move(file));
  machine_.concluded(std::move(results.report), upload_.hold(std::move(results.artifacts)));
}

Result<Prepared> LocalHarness::open_output() {
  for (const LocalAttempt::Stream& stream : local_->streams())
    COORD_TRY(output_.open(stream.fifo, stream.rank, stream.tap));
  return local_->prepared();
}

// Only the network may slow a test. If it is the coordinator's disk that is slow, output waits in
// memory, bounded by the cap on a log.
bool LocalHarness::has_room_for_output() const {
  return machine_.is_abandoned() || host_.link.has_room() || host_.link.all_received();
}

// A writer that our full window holds up isn't silent.
bool LocalHarness::has_printed() {
  const auto printed = std::pair(output_.bytes_read(), local_->last_capture());
  return std::exchange(printed_, printed) != printed || !has_room_for_output();
}

void LocalHarness::watch(Poller& poller) {
  output_.watch(poller, [this] { return has_room_for_output(); });
  local_->launcher().watch(
      poller,
      {[this](const StartDaemon& request) { machine_.wants_daemon(request); },
       [this](int rank, ExitStatus exit) { machine_.rank_ended(rank, exit, monotonic_now()); }});
}

bool LocalHarness::runs_rank(int rank) {
  const Rank* found = local_->find_rank(rank);
  return found != nullptr && !found->exit();
}

std::optional<RankFailure> LocalHarness::judge_rank(int rank, ExitStatus exit, bool after_alarm) {
  Rank& ended = *local_->find_rank(rank);
  if (ended.ended_itself(exit, after_alarm)) return std::nullopt;
  std::optional<Case> first = ended.first_failure(unexcused_on(rank));
  if (!first) return std::nullopt;
  return RankFailure{std::move(*first), ended.outcome()};
}

// A pattern in `known_failures` is written for the message in the results, which names the rank.
CaseFilter LocalHarness::unexcused_on(int rank) const {
  return [&assignment = local_->context().assignment, rank](Case one) {
    if (assignment.spec.launcher != Launcher::None)
      one.message = fmt::format("rank {}: {}", rank, one.message);
    return find_excuse(assignment.known_failures, assignment.spec.id, one) == nullptr;
  };
}

std::vector<int> LocalHarness::running_ranks() {
  const Assignment& assignment = local_->context().assignment;
  std::vector<int> ranks;
  for (int local = 0; local < assignment.spec.ranks_per_node; ++local) {
    if (const int rank = global_rank(assignment, local); runs_rank(rank)) ranks.push_back(rank);
  }
  return ranks;
}

std::optional<Case> LocalHarness::failed_case() {
  for (const int rank : running_ranks()) {
    if (auto first = local_->find_rank(rank)->runner().first_failure(unexcused_on(rank)))
      return first;
  }
  return std::nullopt;
}

std::vector<RunningCase> LocalHarness::running_cases() {
  std::vector<RunningCase> cases;
  for (const int rank : running_ranks()) {
    for (std::string& id : local_->find_rank(rank)->runner().running_cases())
      cases.emplace_back(rank, std::move(id));
  }
  return cases;
}

bool LocalHarness::uses_libraries() {
  Rank* only = local_->find_rank(0);
  return only != nullptr && only->runner().uses_libraries();
}

std::optional<Strings> LocalHarness::upload(bool is_late) {
  const Upload::Ship ship_file = [this](const std::string& name, std::string_view bytes) {
    ship(name, bytes);
  };
  if (is_late) upload_.cut("the run was stopped");
  while (upload_.has_piece() && (is_late || host_.link.has_room())) upload_.send_piece(ship_file);
  if (!upload_.done()) return std::nullopt;
  return upload_.name_left_out(ship_file);
}

void LocalHarness::ship(const std::string& name, std::string_view bytes) {
  if (machine_.is_abandoned()) return;
  host_.session.send(FileChunk{local_->context().assignment.attempt, name}, bytes);
}

}  // namespace coord
