// Pretend GPUs with an allocator that refuses, and time that their programs must share.
#pragma once
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "common/base/duration.h"
#include "common/model/attempt.h"

namespace coord::sim {

// How a pretend test uses a card.
struct CardUse {
  struct Step {
    Duration at{};  // In its time alone.
    std::int64_t mib = 0;
  };

  Duration time{};
  std::vector<Step> steps;
  double load = 0;
  bool skips_if_short = false;
  bool is_broken = false;  // It fails at its end.
  Duration leaks_for{};    // Its memory outlasts it for so long.
  std::string refusal = "CUDA out of memory";
};

struct CardProgram {
  enum class End { Passed, Skipped, Failed, Refused };

  CardUse use;
  AttemptId attempt = 0;
  Strings gpus;
  std::int64_t reserved_mib = 0;
  double done = 0;  // In seconds of its time alone.
  std::size_t steps_taken = 0;
  std::int64_t held_mib = 0;
  std::optional<End> end;
};

class Cards {
 public:
  static constexpr std::int64_t kMib = 24'000;

  // It runs for as long as the caller keeps it.
  void start(const std::shared_ptr<CardProgram>& program, Duration now);
  // True if a program has ended.
  bool advance(Duration now);
  [[nodiscard]] Duration next_change() const;

  [[nodiscard]] std::vector<std::shared_ptr<CardProgram>> programs_on(const std::string& gpu) const;
  [[nodiscard]] std::int64_t used_mib(const std::string& gpu) const;
  [[nodiscard]] double load_on(const std::string& gpu) const;

  std::map<std::string, CardUse> tests;  // By id.
  double switching_cost = 0;             // A share of the time of a card that several use.
  bool shows_processes = true;
  bool shows_utilisation = true;

 private:
  struct Leak {
    std::string gpu;
    std::int64_t mib = 0;
    Duration until{};
  };

  [[nodiscard]] double speed_of(const CardProgram& program) const;
  void take_steps(CardProgram& program);

  std::vector<std::weak_ptr<CardProgram>> programs_;
  std::vector<Leak> leaks_;
  Duration now_{};
};

}  // namespace coord::sim
