#include "agent/attempt/rank.h"

#include <chrono>

namespace coord {
namespace {

// What Gloo, PyTorch's store, Open MPI and NCCL say when the other end has gone.
constexpr const char* kLostPeer =
    "Connection (closed|reset) by (remote )?peer|failed to recv, got 0 bytes|"
    "remote process exited|ncclRemoteError";

}  // namespace

Rank::Rank(int number, std::unique_ptr<Runner> runner, bool has_peers)
    : runner_(std::move(runner)),
      lost_peer_(has_peers ? Strings{kLostPeer} : Strings{}),
      report_{.rank = number} {}

void Rank::on_output(std::string_view bytes) {
  if (report_.ended_at) return;
  runner_->on_output(bytes);
  lost_peer_.feed(bytes);
}

bool Rank::ended_itself(ExitStatus exit, bool after_alarm) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  report_.ended_at = std::chrono::duration_cast<std::chrono::microseconds>(now).count();
  report_.exit = exit;
  report_.after_alarm = after_alarm;
  report_.account = runner_->conclude({exit});
  return is_green(report_.account.outcome);
}

std::optional<Case> Rank::first_failure(const CaseFilter& counts) const {
  const Account& account = report_.account;
  for (const Case& one : account.cases) {
    if (one.outcome == CaseOutcome::Failed && counts(one)) return one;
  }
  if (account.blames_cases && account.outcome == Outcome::Failed) return std::nullopt;
  return Case{.message = account.reason};
}

RankReport Rank::conclude(const RankEnd& end, const NodeReport& node, const ShardSpec& spec) {
  if (!report_.ended_at) {
    const bool timed_out = node.ending == Ending::TimedOut;
    using Cut = ProcessEnd::Cut;
    const Cut cut = !end.was_cut ? Cut::No : timed_out ? Cut::Timeout : Cut::Stop;
    report_.exit = end.exit;
    report_.account = runner_->conclude({end.exit.value_or(ExitStatus{}), cut,
                                         node.case_timed_out ? spec.case_timeout : std::nullopt,
                                         node.overdue_cases});
    report_.interrupted = report_.account.outcome == Outcome::Cancelled;
  }
  report_.lost_peer = !lost_peer_.finish().empty();
  return std::move(report_);
}

}  // namespace coord
