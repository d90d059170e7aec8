#include "agent/core/failure_witness.h"

#include <algorithm>
#include <utility>

namespace coord {

namespace {

// A shortage is looked for only now and then, so a case must also say that it has met one.
bool names_shortage(const Case& failed) {
  constexpr std::array kWords{"No space left on device", "disk is full", "Cannot fork",
                              "Resource temporarily unavailable", "can't start new thread"};
  return std::any_of(kWords.begin(), kWords.end(), [&](std::string_view words) {
    return contains(failed.message, words) || contains(failed.details, words);
  });
}

}  // namespace

void FailureWitness::see(Case first, Outcome outcome) {
  if (std::exchange(has_seen_, true)) return;
  excuses_crash_ = outcome == Outcome::Crashed;
  if (outcome != Outcome::TimedOut && (first.id.empty() || excuses_crash_ || names_shortage(first)))
    excuse_ = node_.look_for_shortage();
  if (excuse_.empty()) tell(std::move(first), outcome);
}

void FailureWitness::tell(Case first, Outcome outcome) {
  // A node that runs `workers` may have failed only because its head has ended.
  const bool is_worker = assignment_.seat > 0 && !assignment_.spec.workers.empty();
  if ((runs_tests(assignment_.spec) || assignment_.spec.role == Role::Service) && !is_worker)
    tell_({assignment_.attempt, std::move(first), outcome});
}

const Case* FailureWitness::unexcused_case(const NodeReport& report) const {
  for (const RankReport& rank : report.ranks) {
    bool may_be_silent = excuses_crash_ && rank.account.outcome == Outcome::Crashed;
    for (const Case& one : rank.account.cases) {
      if (one.outcome == CaseOutcome::Failed && !names_shortage(one) &&
          !std::exchange(may_be_silent, false))
        return &one;
    }
  }
  return nullptr;
}

void FailureWitness::review(const NodeReport& report) {
  if (has_seen_ || report.ending > Ending::TimedOut) return;
  if (report.ending == Ending::TimedOut || !report.fault.empty()) {
    see(judge(assignment_.spec, {&report, 1}));
  } else if (!report.late_fault.empty()) {
    see(Judgement{Outcome::Failed, report.late_fault});
  }
}

void FailureWitness::review_output(const Strings& matched) {
  const NodeReport report{.matched = matched};
  if (std::string why = forbidden_output(assignment_.spec, {&report, 1}); !why.empty())
    see(Judgement{Outcome::Failed, std::move(why)});
}

void FailureWitness::confirm(const Failing& failing) {
  if (excuse_.empty()) tell_(failing);
}

void FailureWitness::conclude(NodeReport& report) {
  review(report);
  if (report.ending != Ending::Finished) return;
  const auto failed = std::find_if(report.ranks.begin(), report.ranks.end(), [](const auto& rank) {
    return is_failure(rank.account.outcome);
  });
  if (assignment_.peers.size() == 1) {
    const Judgement judgement = judge(assignment_.spec, {&report, 1});
    if (!is_failure(judgement.outcome)) return;
    see(judgement);
  } else if (failed != report.ranks.end()) {
    see(Judgement{failed->account.outcome,
                  fmt::format("rank {}: {}", failed->rank, failed->account.reason)});
  }
  if (excuse_.empty()) return;
  if (const Case* own = unexcused_case(report)) return tell(*own, Outcome::Failed);
  report.ending = Ending::Lost;
  report.fault = excuse_;
}

}  // namespace coord
