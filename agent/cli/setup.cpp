#include "agent/cli/setup.h"

#include "agent/containers/helpers.h"
#include "agent/hangs/inspection.h"
#include "agent/workspace/environment.h"
#include "common/model/judge.h"
#include "common/model/rank_stacks.h"
#include "common/os/disk_space.h"

namespace coord {
namespace {

Environment with_given(const Station& station, const Environment& inherited) {
  Environment env = station.given;
  env.insert(inherited.begin(), inherited.end());
  return env;
}

}  // namespace

Setup::Setup(Assignment assignment, std::string input)
    : site_{.assignment = std::move(assignment), .input = std::move(input)} {}

Result<> Setup::reserve(const Station& station, const Welcome& run) {
  ScratchFolder& scratch = *station.scratch;
  COORD_TRY(scratch.restore());
  // Folders can still be made on a full disk, and the attempt would then be lost there.
  for (const fs::path& folder : {scratch.path(), scratch.work()}) {
    if (DiskSpace::of(folder).is_full()) return system_failure(one_line(folder.native()), ENOSPC);
  }
  const Assignment& assignment = site_.assignment;
  const std::string owner = fmt::format("{}-{}", run.run, assignment.attempt);
  const std::size_t port_count = ports_needed(site_.spec());
  auto ports = assignment.seat == 0 ? PortLease::pick(port_count, owner)
                                    : PortLease::claim(assignment.ports, owner);
  COORD_TRY(ports);
  ports_ = std::move(*ports);
  if (ports_.ports().size() != port_count) return fail("the first node picked too few ports");

  std::optional<AttemptFolders> spare = is_plain() ? station.spare_folders->take() : std::nullopt;
  auto folders = spare ? std::move(*spare) : AttemptFolders::create(scratch.path(), scratch.work());
  COORD_TRY(folders);
  move_in(std::move(*folders), run);
  return {};
}

bool Setup::is_plain() const {
  const ShardSpec& spec = site_.spec();
  return spec.role == Role::Test && spec.framework == Framework::Command && !has_launcher() &&
         !spec.container && !spec.coverage && spec.ports.empty() && spec.metrics.empty() &&
         spec.logs.collect.empty() && !spec.logs.keep_always && spec.expect.required.empty() &&
         spec.expect.forbidden.empty();
}

bool Setup::reserve_at_once(const Station& station, const Welcome& run) {
  auto folders = is_plain() ? station.spare_folders->take_fresh() : std::nullopt;
  if (folders) move_in(std::move(*folders), run);
  return folders.has_value();
}

void Setup::move_in(AttemptFolders folders, const Welcome& run) {
  site_.scratch = folders.scratch();
  site_.folders = {run.root, folders.out()};
  site_.origin_root = run.origin;
  site_.base.cwd = site_.in_root(site_.spec().cwd.resolve(site_.folders));
  site_.base.output = folders.output();
  folders_ = std::move(folders);
}

Result<ContainerPlan> Setup::plan_container(const Station& station) const {
  return coord::plan_container(site_, station.node, with_given(station, station.env));
}

Result<> Setup::prepare(const Station& station, const Environment& inherited) {
  const ShardSpec& spec = site_.spec();
  if (spec.container) number_gpus_inside(site_);
  site_.base.env = attempt_environment(with_given(station, inherited), site_, station.node,
                                       ports_.ports(), folders_->tmp());
  prepare_for_inspection(site_, site_.base.env);
  meter_ = make_meter(site_);
  std::map<int, Launch> launches;
  for (int local = 0; local < (has_launcher() ? spec.ranks_per_node : 1); ++local) {
    const int rank = global_rank(site_.assignment, local);
    Launch launch = site_.base;
    if (has_launcher()) {
      add_rank_variables(launch.env, site_.assignment, local);
      launch.output = rank_fifo(rank);
    }
    auto runner = spec.role == Role::Analysis
                      ? make_analysis(site_)
                      : make_runner(site_, site_.scratch / fmt::format("{}-", rank));
    auto prepared = runner->prepare(std::move(launch));
    ranks_.try_emplace(rank, rank, std::move(runner), has_launcher());
    COORD_TRY(prepared);
    if (meter_) COORD_TRY(meter_->prepare(*prepared, rank));
    launches[rank] = std::move(*prepared);
  }
  if (ranks_.empty()) return fail("it has no rank to run");
  survey_ = ranks_.begin()->second.runner().survey();
  starter_ = make_starter(site_);
  COORD_TRY(starter_->prepare(std::move(launches)));
  snapshot_ = take_snapshot(site_.base.cwd, spec.logs);
  prepared_ = true;
  return {};
}

fs::path Setup::rank_fifo(int rank) const { return site_.scratch / fmt::format("{}-output", rank); }

std::vector<Setup::Stream> Setup::streams() {
  if (!has_launcher()) {
    // The stream also carries `before` and `after`, which are nothing to the framework.
    return {{site_.base.output, std::nullopt, [this](std::string_view bytes) {
               if (stage_ != Stage::Main) return;
               ranks_.begin()->second.on_output(bytes);
               gauges_.on_output(0, bytes);
             }}};
  }
  std::vector<Stream> streams{{site_.base.output}};
  for (auto& [rank, one] : ranks_) {
    streams.push_back(
        {rank_fifo(rank), rank, [this, number = rank, own = &one](std::string_view bytes) {
           own->on_output(bytes);
           gauges_.on_output(number, bytes);
         }});
  }
  return streams;
}

std::vector<Starter::Process> Setup::begin_stage(const RunStage& order) {
  stage_ = order.stage;
  was_inspected_ |= stage_ == Stage::Inspect;
  std::optional<Launch> launch;
  switch (order.stage) {
    case Stage::Before: launch = site_.launch_of(site_.spec().before, site_.base); break;
    case Stage::Survey: launch = survey_; break;
    case Stage::Daemon: launch = starter_->daemon(order.script); break;
    case Stage::Inspect: launch = inspector(); break;
    case Stage::Harvest: launch = harvest_; break;
    case Stage::After: launch = site_.launch_of(site_.spec().after, site_.base); break;
    case Stage::Main:
      for (auto& [number, rank] : ranks_) rank.runner().begin();
      return starter_->main();
  }
  if (!launch) return {};
  return {{std::move(*launch)}};
}

Launch Setup::inspector() const {
  Launch launch = inspection(site_, stacks_file());
  if (!site_.spec().container) return launch;
  launch.argv = in_container(std::move(launch.argv));
  // None of the agent's own variables may enter the container.
  launch.env = site_.base.env;
  std::erase_if(launch.env, [](const auto& variable) { return variable.first != "PATH"; });
  return launch;
}

Rank* Setup::find_rank(int number) {
  const auto found = ranks_.find(number);
  return found == ranks_.end() ? nullptr : &found->second;
}

Setup::Results Setup::conclude(const Collect& order, const std::string& gpu_state) {
  Results results{order.report};
  NodeReport& report = results.report;
  // After a fault, a process may have outlived its keeper.
  left_no_process_ = !site_.spec().container && report.fault.empty() && report.late_fault.empty();
  if (!prepared_ || report.ending == Ending::Refused) return results;

  for (auto& [rank, one] : ranks_) {
    const RankEnd known =
        has_launcher() ? RankEnd{one.exit(), true} : RankEnd{report.exit, order.test_was_cut};
    report.ranks.push_back(
        one.conclude(starter_->end_of(rank, known), report.ending == Ending::TimedOut));
    // Open MPI 5 ends a rank whose peer has gone with MPI_ERR_UNKNOWN, and says so only through
    // mpirun.
    constexpr int kMpiUnknownError = 14;
    RankReport& ended = report.ranks.back();
    ended.lost_peer |= site_.spec().launcher == Launcher::Mpi && ended.exit &&
                       ended.exit->code == kMpiUnknownError;
    report.findings = one.runner().findings();
    const std::string unprinted = one.runner().unprinted_output();
    if (unprinted.empty()) continue;
    const fs::path file = site_.scratch / fmt::format("{}-unprinted", rank);
    if (!write_file(file, unprinted)) continue;
    results.files.push_back({file, std::string(kOutputLog)});
    if (has_launcher()) results.files.push_back({file, rank_log_name(rank)});
  }
  const bool has_launcher_process = site_.spec().launcher == Launcher::Mpi;
  if (has_launcher() && !has_launcher_process && report.ranks.front().ended_at)
    report.exit = report.ranks.front().exit;

  if (report.ending == Ending::TimedOut || (was_inspected_ && path_exists(stacks_file())))
    add_hang_report(results, gpu_state);

  const ShardSpec& spec = site_.spec();
  const Assignment& assignment = site_.assignment;
  report.metrics = gauges_.conclude();
  if (meter_) {
    const Measurement measurement = meter_->gather();
    if (!measurement.file.empty())
      results.files.push_back({measurement.file, coverage_part_name(assignment.seat)});
    if (report.late_fault.empty()) report.late_fault = measurement.failure;
  }
  if (keeps_files(report)) {
    const std::string folder = artifact_folder_name(assignment.seat, assignment.peers.size());
    for (const Artifact& artifact :
         find_artifacts(site_.base.cwd, site_.folders.out, spec.logs, snapshot_)) {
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

bool Setup::concludes_at_once(const NodeReport& report) const {
  return is_plain() && !was_inspected_ && report.ending == Ending::Finished && report.exit &&
         report.exit->code == 0 && report.fault.empty() && report.late_fault.empty();
}

void Setup::leave_folders(SpareFolders& spares) {
  if (folders_ && left_no_process_ && is_plain()) spares.offer(std::move(*folders_));
  folders_.reset();
}

void Setup::add_hang_report(Results& results, const std::string& gpu_state) const {
  constexpr std::size_t kMaxStacksBytes = 16 << 20;
  std::string text;
  for (const RankReport& rank : results.report.ranks) {
    if (rank.account.outcome != Outcome::TimedOut || rank.account.reason.empty()) continue;
    text += fmt::format("{} was {}\n", has_launcher() ? fmt::format("Rank {}", rank.rank) : "It",
                        rank.account.reason);
  }
  text += gpu_state + "\n" +
          read_file(stacks_file(), kMaxStacksBytes).value_or("No stacks could be taken.\n");
  const fs::path file = site_.scratch / "hang-report";
  if (write_file(file, text))
    results.files.push_back({file, hang_report_name(site_.assignment.seat)});
  if (const fs::path ranks = rank_stacks_file(stacks_file()); path_exists(ranks))
    results.files.push_back({ranks, rank_stacks_name(site_.assignment.seat)});
}

fs::file_time_type Setup::last_capture() const {
  fs::file_time_type last = fs::file_time_type::min();
  for (const auto& [number, rank] : ranks_) {
    std::error_code error;
    for (const std::string& file : rank.runner().capture_files())
      last = std::max(last, fs::last_write_time(file, error));
  }
  return last;
}

bool Setup::keeps_files(const NodeReport& report) const {
  // One node of several can't tell how the attempt went.
  if (site_.spec().logs.keep_always || site_.assignment.peers.size() > 1) return true;
  // Nor can a node judge metrics.
  if (!site_.spec().metrics.empty()) return true;
  return is_failure(judge(site_.spec(), {&report, 1}).outcome) ||
         count_cases(cases_of({&report, 1}), CaseOutcome::Failed) > 0;
}

}  // namespace coord
