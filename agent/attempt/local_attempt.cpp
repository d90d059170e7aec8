#include "agent/attempt/local_attempt.h"

#include <algorithm>

#include "agent/containers/helpers.h"
#include "agent/core/conclusion.h"
#include "agent/hangs/inspection.h"
#include "agent/workspace/environment.h"
#include "common/model/rank_stacks.h"
#include "common/os/disk_space.h"

namespace coord {
namespace {

Environment with_given(const AgentNode& agent_node, const Environment& inherited) {
  Environment env = agent_node.given;
  env.insert(inherited.begin(), inherited.end());
  return env;
}

}  // namespace

LocalAttempt::LocalAttempt(Assignment assignment, std::string input)
    : context_{.assignment = std::move(assignment), .input = std::move(input)} {}

Result<> LocalAttempt::reserve(const AgentNode& agent_node, const Welcome& run) {
  ScratchFolder& scratch = *agent_node.scratch;
  COORD_TRY(scratch.restore());
  // Folders can still be made on a full disk, and the attempt would then be lost there.
  for (const fs::path& folder : {scratch.path(), scratch.work()}) {
    if (DiskSpace::of(folder).is_full()) return system_failure(one_line(folder.native()), ENOSPC);
  }
  const Assignment& assignment = context_.assignment;
  const std::string owner = fmt::format("{}-{}", run.run, assignment.attempt);
  const std::size_t port_count = ports_needed(context_.spec());
  auto ports = assignment.seat == 0 ? PortLease::pick(port_count, owner)
                                    : PortLease::claim(assignment.ports, owner);
  COORD_TRY(ports);
  ports_ = std::move(*ports);
  if (ports_.ports().size() != port_count) return fail("the first node picked too few ports");

  auto folders = AttemptFolders::create(scratch.path(), scratch.work());
  COORD_TRY(folders);
  context_.scratch = folders->scratch();
  context_.folders = {run.root, folders->out()};
  context_.origin_root = run.origin;
  context_.base.cwd = context_.in_root(context_.spec().cwd.resolve(context_.folders));
  context_.base.output = folders->output();
  folders_ = std::move(*folders);
  return {};
}

Result<ContainerPlan> LocalAttempt::plan_container(const AgentNode& agent_node,
                                                   const DockerRemedies& remedies) const {
  return coord::plan_container(context_, agent_node.node, with_given(agent_node, agent_node.env),
                               remedies);
}

Result<> LocalAttempt::prepare(const AgentNode& agent_node) {
  const ShardSpec& spec = context_.spec();
  if (container_) {
    number_gpus_inside(context_, container_->engine);
    context_.has_own_shared_memory = container_->engine != Engine::Apptainer;
    if (!container_->greeting.has_home) {
      const auto home = make_container_home(context_);
      COORD_TRY(home);
      container_->greeting.env["HOME"] = *home;
    }
  }
  const Environment& inherited = container_ ? container_->greeting.env : agent_node.env;
  context_.base.env = attempt_environment(with_given(agent_node, inherited), context_,
                                          agent_node.node, ports_.ports(), folders_->tmp());
  prepare_for_inspection(context_, context_.base.env);
  meter_ = make_meter(context_);
  std::map<int, Launch> launches;
  for (int local = 0; local < (has_launcher() ? spec.ranks_per_node : 1); ++local) {
    const int rank = global_rank(context_.assignment, local);
    Launch launch = context_.base;
    if (has_launcher()) {
      add_rank_variables(launch.env, context_.assignment, local);
      launch.output = rank_fifo(rank);
    }
    auto runner = spec.role == Role::Analysis
                      ? make_analysis(context_)
                      : make_runner(context_, context_.scratch / fmt::format("{}-", rank));
    auto prepared = runner->prepare(std::move(launch));
    ranks_.try_emplace(rank, rank, std::move(runner), has_launcher());
    COORD_TRY(prepared);
    if (meter_) COORD_TRY(meter_->prepare(*prepared, rank));
    launches[rank] = std::move(*prepared);
  }
  if (ranks_.empty()) return fail("the attempt has no rank to run on this node");
  survey_ = ranks_.begin()->second.runner().survey();
  launcher_ = make_launcher(context_);
  COORD_TRY(launcher_->prepare(std::move(launches)));
  snapshot_ = take_snapshot(context_.base.cwd, spec.logs);
  if (!context_.has_own_shared_memory) shared_memory_.emplace();
  prepared_ = true;
  return {};
}

fs::path LocalAttempt::rank_fifo(int rank) const {
  return context_.scratch / fmt::format("{}-output", rank);
}

std::vector<LocalAttempt::Stream> LocalAttempt::streams() {
  if (!has_launcher()) {
    // The stream also carries `before` and `after`, which the framework must not read.
    return {{context_.base.output, std::nullopt, [this](std::string_view bytes) {
               keep_log_end(bytes);
               if (stage_ != Stage::Main) return;
               ranks_.begin()->second.on_output(bytes);
               gauges_.on_output(0, bytes);
               scan_for_sanitizers(std::nullopt, bytes);
             }}};
  }
  std::vector<Stream> streams{{context_.base.output, std::nullopt, [this](std::string_view bytes) {
                                 if (stage_ == Stage::Main)
                                   scan_for_sanitizers(std::nullopt, bytes);
                               }}};
  for (auto& [rank, one] : ranks_) {
    streams.push_back(
        {rank_fifo(rank), rank, [this, number = rank, own = &one](std::string_view bytes) {
           own->on_output(bytes);
           gauges_.on_output(number, bytes);
           scan_for_sanitizers(number, bytes);
         }});
  }
  return streams;
}

std::vector<RankLauncher::Process> LocalAttempt::begin_stage(const RunStage& order) {
  stage_ = order.stage;
  was_inspected_ |= stage_ == Stage::Inspect;
  std::optional<Launch> launch;
  switch (order.stage) {
    case Stage::Before: launch = context_.launch_of(context_.spec().before, context_.base); break;
    case Stage::Survey: launch = survey_; break;
    case Stage::Daemon: launch = launcher_->daemon(order.script); break;
    case Stage::Probe: launch = probe(); break;
    case Stage::Inspect: launch = inspector(); break;
    case Stage::Harvest: launch = harvest_; break;
    case Stage::After:
      for (auto& [number, rank] : ranks_) rank.runner().end();
      launch = context_.launch_of(context_.spec().after, context_.base);
      break;
    case Stage::Main:
      for (auto& [number, rank] : ranks_) rank.runner().begin();
      return launcher_->main();
  }
  if (!launch) return {};
  return {{std::move(*launch)}};
}

// Only the last try's output is kept, or the refusals would bury the server's own words.
Launch LocalAttempt::probe() const {
  Launch launch = context_.launch_of(context_.spec().ready, context_.base);
  launch.output = probe_log();
  (void)write_file(probe_log(), "\ncoord: the last try of `ready` printed:\n");
  return launch;
}

void LocalAttempt::keep_log_end(std::string_view bytes) {
  constexpr std::size_t kBytes = 4 << 10;
  if (context_.spec().role != Role::Service && !context_.spec().demand.footprint) return;
  log_end_ += bytes;
  if (log_end_.size() > kBytes) log_end_.erase(0, log_end_.size() - kBytes);
}

std::string LocalAttempt::read_stacks() const {
  constexpr std::size_t kMaxStacksBytes = 16 << 20;
  return read_file(stacks_file(), kMaxStacksBytes).value_or("No stacks could be taken.\n");
}

std::string LocalAttempt::take_stacks() {
  std::string stacks = read_stacks();
  remove_tree(stacks_file());
  return stacks;
}

Launch LocalAttempt::inspector() const {
  Launch launch = inspection(context_, stacks_file());
  if (!context_.spec().container) return launch;
  launch.argv = in_container(std::move(launch.argv));
  // None of the agent's own variables may enter the container.
  launch.env = context_.base.env;
  std::erase_if(launch.env, [](const auto& variable) { return variable.first != "PATH"; });
  return launch;
}

Rank* LocalAttempt::find_rank(int number) {
  const auto found = ranks_.find(number);
  return found == ranks_.end() ? nullptr : &found->second;
}

LocalAttempt::Results LocalAttempt::conclude(const Collect& order, const HangNotes& notes) {
  Results results{order.report};
  NodeReport& report = results.report;
  if (!prepared_ || report.ending == Ending::Refused) return results;

  std::vector<RankReport> accounts;
  for (auto& [rank, one] : ranks_) {
    const RankEnd known =
        has_launcher() ? RankEnd{one.exit(), true} : RankEnd{report.exit, order.test_was_cut};
    accounts.push_back(one.conclude(launcher_->end_of(rank, known), report, context_.spec()));
    report.findings = one.runner().findings();
    for (std::string& text : one.runner().warnings()) report.warnings.push_back(std::move(text));
    const std::string unprinted = one.runner().unprinted_output();
    if (unprinted.empty()) continue;
    scan_for_sanitizers(has_launcher() ? std::optional(rank) : std::nullopt, unprinted);
    const fs::path file = context_.scratch / fmt::format("{}-unprinted", rank);
    if (!write_file(file, unprinted)) continue;
    results.files.push_back({file, std::string(kOutputLog)});
    if (has_launcher()) results.files.push_back({file, rank_log_name(rank)});
  }
  add_ranks(report, context_.spec().launcher, std::move(accounts));

  if (report.ending == Ending::TimedOut || (was_inspected_ && path_exists(stacks_file())))
    add_hang_report(results, notes);
  if (report.ending == Ending::TimedOut && path_exists(probe_log()))
    results.files.push_back({probe_log(), std::string(kOutputLog)});

  const ShardSpec& spec = context_.spec();
  const Assignment& assignment = context_.assignment;
  report.metrics = gauges_.conclude();
  if (meter_) {
    const Measurement measurement = meter_->gather();
    if (!measurement.file.empty())
      results.files.push_back({measurement.file, coverage_part_name(assignment.seat)});
    if (report.late_fault.empty()) report.late_fault = measurement.failure;
  }
  add_sanitizer_report(report);
  if (shared_memory_) {
    for (std::string& segment : shared_memory_->leftovers())
      report.leftovers.push_back(std::move(segment));
  }
  if (keeps_files(assignment, report)) {
    const std::string folder = artifact_folder_name(assignment.seat, assignment.peers.size());
    for (const Artifact& artifact :
         find_artifacts(context_.base.cwd, context_.folders.out, spec.logs, snapshot_)) {
      const std::string name = folder + "/" + artifact.name;
      if (spec.role == Role::Analysis) {
        results.files.push_back({artifact.file, name});
      } else {
        results.artifacts.push_back({artifact.file, name, artifact.size});
      }
    }
  }
  return results;
}

void LocalAttempt::add_hang_report(Results& results, const HangNotes& notes) const {
  std::string text;
  for (const RankReport& rank : results.report.ranks) {
    if (rank.account.outcome != Outcome::TimedOut || rank.account.reason.empty()) continue;
    text += fmt::format("{} was {}\n", has_launcher() ? fmt::format("Rank {}", rank.rank) : "It",
                        rank.account.reason);
  }
  text += notes.gpu_state + "\n" + read_stacks();
  if (!notes.server_stacks.empty()) text += "\nIts service\n\n" + notes.server_stacks;
  const fs::path file = context_.scratch / "hang-report";
  if (write_file(file, text))
    results.files.push_back({file, hang_report_name(context_.assignment.seat)});
  if (const fs::path ranks = rank_stacks_file(stacks_file()); path_exists(ranks))
    results.files.push_back({ranks, rank_stacks_name(context_.assignment.seat)});
}

void LocalAttempt::scan_for_sanitizers(std::optional<int> rank, std::string_view bytes) {
  if (runs_tests(context_.spec()) || context_.spec().checks_start) sanitizers_[rank].feed(bytes);
}

void LocalAttempt::add_sanitizer_report(NodeReport& report) {
  // When a test fails as a whole, the sanitizer's report is the likely cause and needs no warning.
  const bool failed_whole = std::ranges::any_of(report.ranks, [](const RankReport& rank) {
    return is_failure(rank.account.outcome) && !rank.account.blames_cases;
  });
  const bool cases_failed = std::ranges::any_of(report.ranks, [](const RankReport& rank) {
    return rank.account.outcome == Outcome::Failed && rank.account.blames_cases;
  });
  for (auto& [rank, scanner] : sanitizers_) {
    (void)scanner.finish();
    if (scanner.saw_leak() && cases_failed && report.late_fault.empty())
      report.late_fault = "LeakSanitizer found leaks at the exit";
  }
  if (context_.spec().sanitizers == SanitizerPolicy::Ignore) return;
  for (auto& [rank, scanner] : sanitizers_) {
    const std::string line = scanner.finish();
    if (line.empty()) continue;
    std::string text = fmt::format("a sanitizer reported{}: {}",
                                   rank ? fmt::format(" on rank {}", *rank) : "", line);
    if (context_.spec().sanitizers == SanitizerPolicy::Fail) {
      if (report.late_fault.empty()) report.late_fault = std::move(text);
    } else if (!failed_whole) {
      report.warnings.push_back(std::move(text));
    }
    return;
  }
}

fs::file_time_type LocalAttempt::last_capture() const {
  fs::file_time_type last = fs::file_time_type::min();
  for (const auto& [number, rank] : ranks_) {
    std::error_code error;
    for (const std::string& file : rank.runner().capture_files())
      last = std::max(last, fs::last_write_time(file, error));
  }
  return last;
}

}  // namespace coord
