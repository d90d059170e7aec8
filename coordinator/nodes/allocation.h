#pragma once

#include "common/os/worker.h"
#include "coordinator/nodes/client.h"
#include "coordinator/nodes/node_source.h"

namespace coord {

// A Slurm job: the one that coord runs in, or one that it asks for and gives back.
class Allocation {
 public:
  struct Grant {
    Environment env;  // With the job's variables.
    // False where Slurm knows nothing of GPUs, so that a node comes with all of its own.
    bool counts_gpus = true;
    std::map<std::string, int> gpus;  // By node, where it has any.
  };

  [[nodiscard]] static bool surrounds_us();
  // `salloc_args` count only outside an allocation.
  Result<> obtain(const Strings& salloc_args);

  void watch(Poller& poller);
  // Adds to `remarks` while the job is queued, and sets `stop` when it ends or is about to.
  void advance(NodeSource::News& news);
  [[nodiscard]] const std::optional<Grant>& grant() const { return grant_; }
  // Until there is a grant: "Slurm job 12 is queued (Resources)".
  [[nodiscard]] std::string status() const;

  // As NodeSource::preemption.
  std::string preemption();

  void give_back(Duration limit);

 private:
  struct Answer {
    std::string state;
    std::string reason;
    std::optional<Duration> left;
    std::string error;
    Grant grant;
  };

  static Answer ask_slurm(const std::string& job, Environment env, bool about_gpus);
  void listen_to_salloc(NodeSource::News& news);
  void ask();
  void on_answer(const Answer& answer, bool was_granted);

  std::optional<Client> salloc_;
  Environment env_;
  std::string job_;
  bool granted_ = false;
  std::optional<Grant> grant_;
  std::string queued_for_;
  Strings remarks_;
  bool is_stale_ = false;  // $SLURM_JOB_ID names a job that has ended.

  Worker asker_;
  Duration ask_at_{};
  std::optional<Duration> margin_;
  std::optional<Duration> stop_at_;
  bool over_ = false;
  bool is_preempted_ = false;
  Duration ask_of_preemption_at_{};
};

}  // namespace coord
