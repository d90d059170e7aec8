// Decides whether a test's start is to blame for what the test did: a warm start, the company of
// other files, or neighbours on its GPU. A failure stands unless its cases pass fresh and alone,
// and fail as they were started, three times in turn. A skip is believed once a fresh process has
// repeated it.
#pragma once

#include "coordinator/core/recorder.h"
#include "coordinator/state/rounds.h"

namespace coord {

class StartTriage {
 public:
  explicit StartTriage(Recorder& run) : run_(run), state_(run.state()) {}

  // For a shard whose parts have all ended: true while it must wait for a control. If the start is
  // to blame, the shard is owed a plain run: one that is fresh and alone.
  bool doubts(ShardIndex index);
  // The next control, which must be the next shard that is added. Controls of skips wait for
  // `is_room`, so that one process can check many skips.
  std::optional<ShardSpec> next_control(bool is_room);
  void end_control(ShardIndex control);
  // The run stops.
  void give_up();
  // The shards for which a control has decided since the last call.
  std::vector<ShardIndex> take_cleared() { return std::exchange(cleared_, {}); }

  [[nodiscard]] bool has_cleared() const { return !cleared_.empty(); }
  [[nodiscard]] bool has_controls_due() const {
    return !due_.empty() || !guests_.empty() || !questions_.empty() || !cleared_.empty();
  }
  // A fork that had only pytest, its plugins and the standard library is as good as a fresh
  // process.
  [[nodiscard]] static bool is_suspect(const Attempt& attempt) {
    return attempt.company || attempt.uses_libraries() || !attempt.neighbours.empty();
  }

 private:
  // The controls of one failure, which run plain and as started in turn.
  struct Trial {
    AttemptId attempt = 0;
    WorkItem work;
    std::string cause;
    std::string suspect;
    Strings cases;  // The failed ones. Each must pass plain and fail as started.
    std::optional<ShardIndex> company;
    ShardSpec plain;
    ShardSpec as_started;
    std::vector<ShardIndex> neighbours;  // Copies of them join `as_started` on its GPUs.
    int turns = 0;  // The controls so far, all of which have pointed to the start.
  };
  // Do these cases skip in a fresh process too?
  struct Question {
    AttemptId attempt = 0;
    WorkItem work;
    std::string suspect;
    Strings cases;
    bool is_alone = false;
  };

  bool doubts_failure(const Attempt& attempt, const PartResult& result);
  bool doubts_skips(const WorkItem& work, const PartResult& result);
  [[nodiscard]] ShardSpec control_of(const WorkItem& work, Strings cases) const;
  [[nodiscard]] ShardSpec control_of_company(ShardIndex company) const;
  ShardSpec control_of_skips();
  void invite(const Trial& trial, ShardSpec& host, ShardIndex index);
  void end_turn(Trial trial, const Shard& control);
  void close(AttemptId attempt, const WorkItem& work);
  void owe_plain_run(const WorkItem& work, std::string suspect);

  Recorder& run_;
  const State& state_;
  std::map<AttemptId, bool> is_open_;  // For each attempt that has had a trial or a question.
  std::vector<ShardIndex> cleared_;

  std::set<std::string> standing_causes_;  // They have failed fresh and alone.
  std::deque<Trial> due_;
  std::deque<ShardSpec> guests_;
  std::map<ShardIndex, std::vector<Trial>> trials_;            // By their controls.
  std::map<std::pair<ShardIndex, int>, ShardIndex> reunions_;  // By company and turn.

  std::vector<Question> questions_;
  std::map<ShardIndex, std::vector<Question>> asked_;  // By their controls.
  std::set<AttemptId> checked_skips_;
};

}  // namespace coord
