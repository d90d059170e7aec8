// Tells the coordinator of an attempt's failure as soon as it shows, long before the report, so
// that it stands whatever is lost afterwards. A failure that shows while the node is short of
// something is excused instead.
#pragma once

#include <functional>

#include "agent/core/node_condition.h"
#include "common/model/judge.h"
#include "common/model/messages.h"

namespace coord {

class FailureWitness {
 public:
  // `tell` gets each message that is fit to send.
  FailureWitness(const Assignment& assignment, NodeCondition& node,
                 std::function<void(const Failing&)> tell)
      : assignment_(assignment), node_(node), tell_(std::move(tell)) {}

  // Only the first failure counts.
  void see(Case first, Outcome outcome = Outcome::Failed);
  // Sees a timeout or a failed stage in a report that is still being made.
  void review(const NodeReport& report);
  // `matched` are the shard's patterns that its output has held so far.
  void review_output(const Strings& matched);
  // Sends another node's failure back, unless this node has an excuse for it.
  void confirm(const Failing& failing);
  // Sees what only the whole report shows, and makes it Lost if its failure is excused.
  void conclude(NodeReport& report);

  [[nodiscard]] bool has_seen() const { return has_seen_; }

 private:
  void see(const Judgement& judgement) { see({.message = judgement.reason}, judgement.outcome); }
  void tell(Case first, Outcome outcome);
  [[nodiscard]] const Case* unexcused_case(const NodeReport& report) const;

  const Assignment& assignment_;
  NodeCondition& node_;
  std::function<void(const Failing&)> tell_;
  bool has_seen_ = false;
  std::string excuse_;
  // The case that was running at a crash had no chance to name the shortage.
  bool excuses_crash_ = false;
};

}  // namespace coord
