#include "tests/sim/cards.h"

#include <algorithm>

namespace coord::sim {
namespace {

Duration next_mark(const CardProgram& program) {
  const CardUse& use = program.use;
  return program.steps_taken < use.steps.size() ? use.steps[program.steps_taken].at : use.time;
}

}  // namespace

void Cards::start(const std::shared_ptr<CardProgram>& program, Duration now) {
  advance(now);
  programs_.push_back(program);
}

std::vector<std::shared_ptr<CardProgram>> Cards::programs_on(const std::string& gpu) const {
  std::vector<std::shared_ptr<CardProgram>> found;
  for (const auto& one : programs_) {
    auto program = one.lock();
    if (program && !program->end && contains(program->gpus, gpu))
      found.push_back(std::move(program));
  }
  return found;
}

std::int64_t Cards::used_mib(const std::string& gpu) const {
  std::int64_t used = 0;
  for (const auto& program : programs_on(gpu)) used += program->held_mib;
  for (const Leak& leak : leaks_) used += leak.gpu == gpu && now_ < leak.until ? leak.mib : 0;
  return used;
}

double Cards::load_on(const std::string& gpu) const {
  const auto programs = programs_on(gpu);
  double load = 0;
  for (const auto& program : programs) load += program->use.load;
  return programs.size() > 1 ? load * (1 + switching_cost) : load;
}

double Cards::speed_of(const CardProgram& program) const {
  double load = 1;
  for (const std::string& gpu : program.gpus) load = std::max(load, load_on(gpu));
  return 1 / load;
}

void Cards::take_steps(CardProgram& program) {
  using enum CardProgram::End;
  const CardUse& use = program.use;
  while (!program.end && program.done >= to_seconds(next_mark(program))) {
    if (program.steps_taken == use.steps.size()) {
      program.end = use.is_broken ? Failed : Passed;
      for (const std::string& gpu : program.gpus)
        leaks_.push_back({gpu, program.held_mib, now_ + use.leaks_for});
      return;
    }
    const std::int64_t wanted = use.steps[program.steps_taken++].mib;
    for (const std::string& gpu : program.gpus) {
      if (used_mib(gpu) - program.held_mib + wanted > kMib)
        program.end = use.skips_if_short ? Skipped : Refused;
    }
    program.held_mib = wanted;
  }
}

bool Cards::advance(Duration now) {
  std::erase_if(programs_, [](const auto& one) { return one.expired() || one.lock()->end; });
  const double passed = to_seconds(now - std::exchange(now_, now));
  for (const auto& one : programs_) one.lock()->done += passed * speed_of(*one.lock());
  for (const auto& one : programs_) take_steps(*one.lock());
  return std::ranges::any_of(programs_,
                             [](const auto& one) { return one.lock()->end.has_value(); });
}

Duration Cards::next_change() const {
  Duration next = kLongestDuration;
  for (const auto& one : programs_) {
    const auto program = one.lock();
    if (!program || program->end) continue;
    const double left = std::max(to_seconds(next_mark(*program)) - program->done, 0.0);
    next = std::min(next, now_ + from_seconds(left / speed_of(*program)) + Duration(1));
  }
  return next;
}

}  // namespace coord::sim
