#include "coordinator/report/causes.h"

#include <re2/re2.h>

#include <algorithm>
#include <unordered_map>

#include "coordinator/report/diagnosis.h"
#include "coordinator/report/error_text.h"
#include "coordinator/schedule/misfit.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

constexpr std::size_t kCauseLines = 60;
constexpr std::size_t kCauseLogBytes = 16 << 10;
constexpr std::size_t kCauseBytes = 400;
constexpr std::size_t kPlacesNamed = 4;

// Where an exit code is all that coord knows, the output may know more.
bool output_may_explain(const Attempt& attempt) {
  return first_failed_rank(attempt.reports) != nullptr ||
         std::any_of(attempt.reports.begin(), attempt.reports.end(),
                     [](const NodeReport& node) { return !node.fault.empty(); });
}

void keep_common(Strings& common, const Strings& more) {
  const std::set<std::string> known(more.begin(), more.end());
  std::erase_if(common, [&](const std::string& name) { return !known.contains(name); });
}

// Which ranks of an attempt are to blame for each of its failures.
class Culprits {
 public:
  explicit Culprits(const Attempt& attempt)
      : attempt_(attempt), first_(first_failed_rank(attempt.reports)) {
    if (attempt.reports.size() == 1 && attempt.reports.front().ranks.size() == 1) return;
    for (const NodeReport& node : attempt.reports) {
      for (const RankReport& rank : node.ranks) {
        for (const Case& one : rank.account.cases) {
          if (one.outcome == CaseOutcome::Failed) failed_[one.id].emplace_back(&rank, &one);
        }
      }
    }
  }

  // Empty: all of them, for all that is known.
  [[nodiscard]] std::set<const RankReport*> of(const FailedCase& failure) const {
    const Case& result = failure.result;
    const bool timed_out = attempt_.judgement.value_or(Judgement{}).outcome == Outcome::TimedOut;
    if (timed_out && (failure.is_whole || result.ended_process)) return {};
    std::set<const RankReport*> ranks;
    if (const auto found = failed_.find(result.id); found != failed_.end()) {
      // A rank that failed in other words only met the consequence.
      for (const auto& [rank, one] : found->second) {
        if (result.message.ends_with(one->message)) ranks.insert(rank);
      }
    }
    if (ranks.empty() && first_ != nullptr) ranks.insert(first_);
    return ranks;
  }

 private:
  const Attempt& attempt_;
  const RankReport* first_;
  std::unordered_map<std::string_view, std::vector<std::pair<const RankReport*, const Case*>>>
      failed_;
};

struct Scene {
  Strings nodes;
  Strings gpus;
};

Scene scene_of(const State& state, const Attempt& attempt,
               const std::set<const RankReport*>& culprits) {
  Scene scene;
  for (std::size_t place = 0; place < attempt.seats.size(); ++place) {
    const Seat& seat = attempt.seats[place];
    const std::vector<RankReport>& ranks = attempt.reports[place].ranks;
    const auto is_culprit = [&](const RankReport& rank) { return culprits.contains(&rank); };
    if (!culprits.empty() && std::ranges::none_of(ranks, is_culprit)) continue;
    const Node& node = state.nodes[seat.node];
    scene.nodes.push_back(node.info.name);
    // Only with a rank for each GPU is it known which one a rank used.
    const bool is_paired = !culprits.empty() && ranks.size() == seat.gpus.size();
    for (std::size_t local = 0; local < seat.gpus.size(); ++local) {
      if (!is_paired || is_culprit(ranks[local]))
        scene.gpus.push_back(gpu_name(node, seat.gpus[local]));
    }
  }
  return scene;
}

void add_victim(Cause& cause, ShardIndex shard, FailedCase failure, Scene scene) {
  if (cause.shards.empty() || cause.shards.back() != shard) cause.shards.push_back(shard);
  if (++cause.count <= Cause::kVictimsKept) cause.victims.push_back({shard, std::move(failure)});
  for (const std::string& node : scene.nodes) {
    if (!contains(cause.nodes, node)) cause.nodes.push_back(node);
  }
  if (cause.count == 1) {
    cause.shared_nodes = std::move(scene.nodes);
    cause.shared_gpus = std::move(scene.gpus);
  } else {
    keep_common(cause.shared_nodes, scene.nodes);
    keep_common(cause.shared_gpus, scene.gpus);
  }
}

// What GoogleTest printed before its last case began is about other cases.
std::string_view of_last_case(std::string_view output) {
  const std::size_t start = output.rfind("[ RUN      ]");
  return start == std::string::npos ? output : output.substr(start);
}

}  // namespace

std::string Cause::place() const {
  const std::string_view lead = shards.size() > 1 ? "all on" : "on";
  for (const Strings* shared : {&shared_gpus, &shared_nodes}) {
    if (!shared->empty() && shared->size() <= kPlacesNamed)
      return fmt::format("{} {}", lead, join(*shared, ", "));
  }
  if (nodes.empty()) return {};
  return "on " +
         (nodes.size() <= kPlacesNamed ? join(nodes, ", ") : count_of(nodes.size(), "node"));
}

Clues clues_of(const State& state, const fs::path& run_folder, const Shard& shard,
               const FailedCase& failure) {
  const Case& result = failure.result;
  if (failure.attempt == nullptr) return {.reason = result.message};
  const Attempt& attempt = *failure.attempt;
  const Judgement judgement = attempt.judgement.value_or(Judgement{});
  Clues clues{.reason = failure.is_whole ? result.message : judgement.reason,
              .own_names = {result.id, shard.spec.id, shard.spec.item}};
  for (const Seat& seat : attempt.seats)
    clues.own_names.push_back(state.nodes[seat.node].info.name);
  const bool ended_it = failure.is_whole || result.ended_process || is_one_case(shard.spec);
  if (ended_it && judgement.outcome == Outcome::TimedOut) return clues;
  if (!failure.is_whole) clues.failed = result;
  // The errors in such output are those of the cases, which have their own causes or are known.
  if (failure.is_whole && count_cases(cases_of(attempt.reports), CaseOutcome::Failed) > 0)
    return clues;
  if ((clues.failed.message.empty() || (ended_it && judgement.outcome == Outcome::Crashed)) &&
      output_may_explain(attempt)) {
    const AttemptFiles files = files_of(run_folder, shard, attempt);
    clues.log = files.folder /
                (files.first_failed ? rank_log_name(*files.first_failed) : std::string(kOutputLog));
  }
  return clues;
}

Symptom read_symptom(const Clues& clues) {
  std::string text;
  if (!clues.log.empty()) {
    const std::string tail = read_tail(clues.log, kCauseLines, kCauseLogBytes).value_or("");
    text = error_line(clues.failed.ended_process ? of_last_case(tail) : tail);
  }
  if (text.empty()) text = error_of(clues.failed);
  if (!text.empty()) {
    text = shorten(text, kCauseBytes);
    return {text, fingerprint(text, clues.own_names), true};
  }
  // The numbers in coord's own words are exit codes and limits, which tell causes apart.
  std::string key = without_names(clues.reason, clues.own_names);
  static const RE2 kRank(R"(^rank \d+: )");
  RE2::Replace(&key, kRank, "");
  return {shorten(clues.reason, kCauseBytes), key};
}

std::vector<Cause> group_by_cause(const State& state, const fs::path& run_folder) {
  std::vector<Cause> causes;
  std::map<std::tuple<bool, Label, std::string>, std::size_t> places;
  for (ShardIndex index = 0; index < state.shards.size(); ++index) {
    const Shard& shard = state.shards[index];
    if (!is_reported(shard) || !is_failure(outcome_of(shard))) continue;
    std::map<const Attempt*, Culprits> culprits;
    for (FailedCase& failure : failed_cases_of(shard)) {
      Symptom symptom = read_symptom(clues_of(state, run_folder, shard, failure));
      const Attribution* attribution = shard.attribution_of(failure.result.id);
      const Label label = attribution != nullptr ? attribution->label : Label::Unknown;
      const auto [place, is_new] =
          places.emplace(std::tuple(shard.is_soft(), label, std::move(symptom.key)), causes.size());
      if (is_new)
        causes.push_back(
            {.text = std::move(symptom.text), .is_soft = shard.is_soft(), .label = label});
      Scene scene;
      if (const Attempt* attempt = failure.attempt) {
        const Culprits& ranks = culprits.try_emplace(attempt, *attempt).first->second;
        scene = scene_of(state, *attempt, ranks.of(failure));
      }
      add_victim(causes[place->second], index, std::move(failure), std::move(scene));
    }
  }
  for (Cause& cause : causes) std::sort(cause.nodes.begin(), cause.nodes.end());
  std::stable_sort(causes.begin(), causes.end(), [](const Cause& a, const Cause& b) {
    return std::tuple(a.is_soft, a.label, b.count) < std::tuple(b.is_soft, b.label, a.count);
  });
  return causes;
}

}  // namespace coord
