// The real Harness: it hands the slow steps of a LocalAttempt to the worker, reads its output and
// sends its files.
#pragma once

#include "agent/attempt/session_host.h"
#include "agent/process/output.h"
#include "agent/workspace/upload.h"

namespace coord {

class LocalHarness final : public Harness {
 public:
  LocalHarness(SessionHost& host, std::shared_ptr<LocalAttempt> local, AttemptMachine& machine);

  void reserve() override;
  void prepare() override;
  void plan_harvest() override;
  void conclude(Collect order, HangNotes notes) override;

  Result<Prepared> open_output() override;
  void drain_output() override { output_.drain(); }
  bool has_printed() override;
  Strings matched() override { return output_.matched(); }
  Strings close_output() override { return output_.finish(); }

  bool runs_rank(int rank) override;
  std::optional<RankFailure> judge_rank(int rank, ExitStatus exit, bool after_alarm) override;
  void note_exit(int rank, ExitStatus exit) override { local_->find_rank(rank)->was_ended(exit); }
  std::optional<Case> failed_case() override;
  std::vector<RunningCase> running_cases() override;
  bool uses_libraries() override;
  std::string log_end() override { return local_->log_end(); }
  std::string take_stacks() override { return local_->take_stacks(); }

  void admit_artifacts(const ArtifactRoom& room) override { upload_.admit(room); }
  std::optional<Strings> upload(bool is_late) override;

  // While the attempt runs, call it before each wait.
  void watch(Poller& poller);

 private:
  std::vector<int> running_ranks();
  [[nodiscard]] CaseFilter unexcused_on(int rank) const;
  [[nodiscard]] bool has_room_for_output() const;
  void take_results(LocalAttempt::Results results);
  void ship(const std::string& name, std::string_view bytes);

  SessionHost& host_;
  std::shared_ptr<LocalAttempt> local_;  // The worker has it to itself during a slow step.
  AttemptMachine& machine_;
  Output output_;
  // For `idle_timeout`: what had been printed at the last look.
  std::pair<std::uint64_t, fs::file_time_type> printed_;
  Upload upload_;
};

}  // namespace coord
