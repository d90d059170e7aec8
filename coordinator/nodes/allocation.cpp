#include "coordinator/nodes/allocation.h"

#include <poll.h>

#include <algorithm>
#include <cstdint>
#include <ctime>

#include "coordinator/nodes/slurm_output.h"

namespace coord {
namespace {

constexpr Duration kAskWhileQueued = std::chrono::seconds(15);
// The time limit can be changed while the job runs.
constexpr Duration kAskWhileRunning = std::chrono::seconds(30);
constexpr Duration kSlurmAnswerLimit = std::chrono::seconds(30);
constexpr std::string_view kUnlisted = "squeue doesn't list it";
// For ending the tests and writing the reports: a quarter of the time, within these bounds.
constexpr Duration kLeastMargin = std::chrono::seconds(10);
constexpr Duration kMostMargin = std::chrono::seconds(60);

// The job ends when coord's end of standard input closes, so also when coord is killed. While it is
// queued, a guard watches for that; once it is granted, salloc's command does.
constexpr const char* kHoldAllocation = R"sh(
trap '' PIPE
exec 3<&0
(read -r _; kill -HUP 0) <&3 >/dev/null 2>&1 &
exec salloc "$@" /bin/sh -c 'kill "$0"; env | grep ^SLURM_; echo granted; read -r _; exit 0' $! 3<&-
)sh";

// Without the variables that would filter Slurm's answers, or change their form.
Environment environment_to_ask_in(Environment env) {
  std::erase_if(env, [](const auto& variable) {
    return variable.first.starts_with("SQUEUE_") || variable.first.starts_with("SCONTROL_");
  });
  env["SLURM_TIME_FORMAT"] = "%s";
  return env;
}

}  // namespace

bool Allocation::surrounds_us() { return !current_environment()["SLURM_JOB_ID"].empty(); }

Result<> Allocation::obtain(const Strings& salloc_args) {
  env_ = current_environment();
  if (surrounds_us()) {
    job_ = env_["SLURM_JOB_ID"];
    granted_ = true;
    return {};
  }
  // Without --no-kill, the failure of one node would end the job on all.
  Strings argv{"/bin/sh", "-c", kHoldAllocation, "salloc", "--job-name=coord", "--no-kill"};
  argv.insert(argv.end(), salloc_args.begin(), salloc_args.end());
  auto client = Client::start(argv, env_);
  COORD_TRY(client);
  salloc_ = std::move(*client);
  return {};
}

void Allocation::watch(Poller& poller) {
  if (over_) return;
  if (salloc_) salloc_->watch(poller);
  poller.watch(asker_.fd());
}

void Allocation::advance(NodeSource::News& news) {
  // srun passes on what Slurm tells each step.
  for (const std::string& remark : news.remarks)
    is_preempted_ |= contains(remark, "DUE TO PREEMPTION");
  if (over_) return;
  if (salloc_) listen_to_salloc(news);
  asker_.deliver();
  if (!job_.empty() && asker_.idle() && monotonic_now() >= ask_at_) ask();
  for (std::string& remark : std::exchange(remarks_, {})) news.remarks.push_back(std::move(remark));
  if (stop_at_ && monotonic_now() >= *stop_at_)
    news.stop = fmt::format("Slurm job {} is about to reach its time limit", job_);
  if (is_stale_) {
    news.stop = fmt::format("Slurm job {} is gone; unset SLURM_JOB_ID to ask for a new one", job_);
  }
  over_ = !news.stop.empty();
}

void Allocation::listen_to_salloc(NodeSource::News& news) {
  const bool ended = salloc_->has_ended();
  for (const std::string& line : salloc_->read_errors()) {
    if (job_.empty() && contains(line, "Pending job allocation ")) job_ = split(line, ' ').back();
  }
  for (const std::string& line : salloc_->read_output()) {
    if (const std::size_t equals = line.find('='); equals != std::string::npos) {
      env_[line.substr(0, equals)] = line.substr(equals + 1);
    } else if (line == "granted") {
      job_ = env_["SLURM_JOB_ID"];
      granted_ = true;
      ask_at_ = {};
    }
  }
  if (!ended) return;
  news.stop = fmt::format("{}: {}", granted_ ? "the allocation ended" : "Slurm gave no allocation",
                          salloc_->last_words());
}

Allocation::Answer Allocation::ask_slurm(const std::string& job, Environment env, bool about_gpus) {
  Answer answer{.grant = {env}};
  env = environment_to_ask_in(std::move(env));
  if (about_gpus) {
    const auto output_of = [&](const Strings& argv) {
      return capture({.argv = argv, .env = env}, kSlurmAnswerLimit).value_or(Captured{}).out;
    };
    const std::string config = output_of({"scontrol", "show", "config"});
    for (const std::string_view line : split(config, '\n')) {
      if (line.starts_with("GresTypes")) answer.grant.counts_gpus = contains(line, "gpu");
    }
    std::string details = output_of({"scontrol", "--details", "show", "job", job});
    // The id of an array's last task also selects its siblings.
    details.erase(0, details.find(fmt::format("JobId={} ", job)));
    answer.grant.gpus = parse_granted_gpus(details.substr(0, details.find("\nJobId=")));
  }
  const auto listed = capture(
      {.argv = {"squeue", "--noheader", "--jobs=" + job, "--format=%A|%T|%L|%r|%e"}, .env = env},
      kSlurmAnswerLimit);
  if (!listed) {
    answer.error = listed.error().message;
    return answer;
  }
  answer.error = listed->err.empty() ? kUnlisted : trim(listed->err);
  for (const std::string_view line : split(listed->out, '\n')) {
    const auto fields = split(line, '|');
    if (fields.size() != 5 || fields[0] != job) continue;
    answer.state = fields[1];
    answer.left = parse_slurm_time(fields[2]);
    // Preemption moves the end, but not the limit. The limit is free of the clocks' difference.
    if (const auto end = parse_number<std::uint32_t>(fields[4]); end && answer.left) {
      const std::chrono::seconds until_end(std::max<std::int64_t>(*end - std::time(nullptr), 0));
      answer.left = std::min<Duration>(*answer.left, until_end);
    }
    answer.reason = fields[3];
    answer.error.clear();
  }
  return answer;
}

void Allocation::ask() {
  ask_at_ = monotonic_now() + (granted_ ? kAskWhileRunning : kAskWhileQueued);
  asker_.post([this, job = job_, env = env_, granted = granted_, has_grant = grant_.has_value()] {
    return [this, granted, answer = ask_slurm(job, env, granted && !has_grant)] {
      on_answer(answer, granted);
    };
  });
}

void Allocation::on_answer(const Answer& answer, bool was_granted) {
  if (!was_granted) {
    if (!granted_ && answer.state == "PENDING" &&
        std::exchange(queued_for_, answer.reason) != answer.reason) {
      remarks_.push_back(status());
    }
    return;
  }
  if (answer.error.empty()) stop_at_.reset();
  if (answer.left) {
    if (!margin_) margin_ = std::clamp(*answer.left / 4, kLeastMargin, kMostMargin);
    stop_at_ = monotonic_now() + *answer.left - *margin_;
  }
  if (grant_) return;
  is_stale_ = !salloc_ && (answer.error == kUnlisted || contains(answer.error, "Invalid job id"));
  if (is_stale_) return;
  grant_ = answer.grant;
  std::string limit = answer.left ? format_duration(*answer.left) + " left" : "no time limit";
  if (!answer.error.empty()) limit = "its time limit is unknown: " + answer.error;
  remarks_.push_back(
      fmt::format("Slurm job {} has {}; {}", job_, env_["SLURM_JOB_NODELIST"], limit));
}

std::string Allocation::preemption() {
  constexpr Duration kAnswerLimit = std::chrono::seconds(1);
  const Duration began = monotonic_now();
  if (granted_ && !is_preempted_ && began >= ask_of_preemption_at_) {
    const SpawnRequest squeue{.argv = {"squeue", "--noheader", "--states=all", "--jobs=" + job_,
                                       "--Format=JobID:20,PreemptTime:20"},
                              .env = environment_to_ask_in(env_)};
    auto listed = capture(squeue, kAnswerLimit);
    // Slurm's signal to the job also meets a squeue that runs just then.
    if (listed && !listed->succeeded()) listed = capture(squeue, kAnswerLimit);
    const std::string out = listed ? listed->out : "";
    for (const std::string_view line : split(out, '\n')) {
      is_preempted_ |= line.starts_with(job_ + " ") &&
                       parse_number<std::int64_t>(trim(line.substr(job_.size()))) > 0;
    }
    // Many nodes may be lost at once, and asking must not take most of the time.
    ask_of_preemption_at_ = began + 4 * (monotonic_now() - began);
  }
  return is_preempted_ ? fmt::format("Slurm job {} was preempted", job_) : "";
}

std::string Allocation::status() const {
  if (job_.empty() || granted_) return "Slurm has yet to answer";
  const bool has_reason = !queued_for_.empty() && queued_for_ != "None";
  return fmt::format("Slurm job {} is queued{}", job_, has_reason ? " (" + queued_for_ + ")" : "");
}

void Allocation::give_back(Duration limit) {
  if (!salloc_) return;
  salloc_->input.close();
  // It is never killed: if Slurm is slow, it finishes after coord has gone.
  for (const Duration deadline = monotonic_now() + limit;
       !salloc_->has_ended() && monotonic_now() < deadline;) {
    poll(nullptr, 0, 5);
  }
}

}  // namespace coord
