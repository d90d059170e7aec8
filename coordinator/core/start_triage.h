// Decides whether a test's start is to blame for what the test did: a warm start, or the company of
// other files. A failure stands unless its cases pass fresh and alone, and fail as they were
// started, three times in turn. A skip is believed once a fresh process has skipped for that
// reason.
#pragma once

#include "coordinator/core/recorder.h"
#include "coordinator/state/rounds.h"

namespace coord {

class StartTriage {
 public:
  explicit StartTriage(Recorder& run) : run_(run), state_(run.state()) {}

  // For a shard whose parts have all ended: true while it must wait for a control. Where its start
  // is found guilty, it is owed a plain run.
  bool doubts(ShardIndex index);
  // The next control, which must be the next shard that is added. Those of skips wait until there
  // `is_room`, so that one process can check many.
  std::optional<ShardSpec> next_control(bool is_room);
  // Returns the shards that need wait no longer.
  std::vector<ShardIndex> end_control(ShardIndex control);
  // The run stops. Returns all that wait.
  std::vector<ShardIndex> give_up();

  [[nodiscard]] bool has_controls_due() const { return !due_.empty() || !questions_.empty(); }
  // A fork that had only pytest and the standard library is as good as a fresh process.
  [[nodiscard]] static bool is_suspect(const Attempt& attempt) {
    return attempt.company || attempt.uses_libraries();
  }

 private:
  // Of a failure.
  struct Trial {
    WorkItem work;
    std::string cause;
    std::string suspect;
    Strings cases;  // Empty: it failed as a whole.
    ShardSpec plain;
    ShardSpec as_started;
    int turns = 0;  // The controls that have gone as a guilty start would have them.
  };
  // A matrix entry, and a reason to skip.
  using Skip = std::pair<std::string, std::string>;
  // Does this case skip in a fresh process too?
  struct Question {
    Skip skip;
    WorkItem work;
    std::string case_id;
    bool is_alone = false;
  };

  bool doubts_failure(const Attempt& attempt, const PartResult& result);
  bool doubts_skips(const Attempt& attempt, const PartResult& result);
  [[nodiscard]] ShardSpec control_of(const WorkItem& work, Strings cases) const;
  ShardSpec control_of_skips();
  std::vector<ShardIndex> end_turn(Trial trial, const Shard& control);
  void owe_plain_run(const WorkItem& work, std::string suspect);

  Recorder& run_;
  const State& state_;
  std::set<std::pair<ShardIndex, AttemptId>> tried_;
  std::set<std::string> standing_causes_;  // They have failed fresh and alone.
  std::deque<Trial> due_;
  std::map<ShardIndex, Trial> trials_;  // By their controls.

  std::map<Skip, std::optional<bool>>
      skips_;  // Whether it happens fresh. None while that is asked.
  std::vector<Question> questions_;
  std::map<ShardIndex, std::vector<Question>> asked_;  // By their controls.
  std::set<ShardIndex> awaiting_answers_;
};

}  // namespace coord
