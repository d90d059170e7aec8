#include "coordinator/slices/merged_run.h"

#include <algorithm>

#include "coordinator/state/tally.h"

namespace coord {
namespace {

// What several slices have under one name.
class Overlaps {
 public:
  explicit Overlaps(const std::vector<SliceRun>& slices) {
    for (const SliceRun& run : slices) {
      for (const auto& [name, index] : run.state.node_names) ++slices_with_node_[name];
      for (const Shard& shard : run.state.shards) {
        if (shard.spec.role != Role::Test && !finds_shards(shard.spec)) continue;
        // Those of `each` are about one runner's own nodes, whatever these are called.
        if (!shard.spec.demand.on_nodes.empty()) continue;
        const Shard*& worst = worst_[{shard.spec.role, shard.spec.id}];
        if (worst == nullptr || gravity(shard) > gravity(*worst)) worst = &shard;
      }
    }
  }

  [[nodiscard]] bool has_namesake(const std::string& node) const {
    const auto found = slices_with_node_.find(node);
    return found != slices_with_node_.end() && found->second > 1;
  }
  // Of a shard that several slices ran, the worst result counts.
  [[nodiscard]] bool is_duplicate(const Shard& shard) const {
    const auto worst = worst_.find({shard.spec.role, shard.spec.id});
    return worst != worst_.end() && worst->second != &shard;
  }

 private:
  static std::tuple<bool, bool, bool, Outcome> gravity(const Shard& shard) {
    const Outcome outcome = outcome_of(shard);
    return {fails_run(shard), outcome == Outcome::NotRun, !shard.attempts.empty(), outcome};
  }

  std::map<std::string_view, int> slices_with_node_;
  std::map<std::pair<Role, std::string_view>, const Shard*> worst_;
};

template <class Type, class... Others>
constexpr bool kIsOneOf = (std::is_same_v<Type, Others> || ...);

// Turns the events of one slice into those of the merged run.
class Renumbering {
 public:
  // `tag` is added to the names that this slice may share with another.
  Renumbering(const State& slice, std::string tag, const State& merged, const Overlaps& overlaps)
      : slice_(slice),
        overlaps_(overlaps),
        tag_(std::move(tag)),
        first_node_(static_cast<NodeIndex>(merged.nodes.size())),
        first_shard_(static_cast<ShardIndex>(merged.shards.size())),
        last_attempt_(merged.last_attempt) {}

  // False for what concerns the slice as a whole.
  template <class Type>
  bool operator()(Type& event) {
    if constexpr (requires { event.attempt; }) event.attempt += last_attempt_;
    if constexpr (requires { event.shard; }) event.shard += first_shard_;
    if constexpr (requires { event.turn; }) event.turn.shard += first_shard_;
    if constexpr (requires { event.node += first_node_; } && !std::is_same_v<Type, Drained>)
      event.node += first_node_;
    if constexpr (requires { adapt(event); }) adapt(event);
    return !kIsOneOf<Type, RunStarted, ProblemFound, RunStopping, SliceFinished, RunEnded>;
  }

 private:
  void rename_node(std::string& name) const {
    if (overlaps_.has_namesake(name)) name += "." + tag_;
  }

  void adapt(NodeJoined& event) const { rename_node(event.node.name); }
  void adapt(Drained& event) const { rename_node(event.node); }

  void adapt(RunResumed& event) const {
    event.first_node = first_node_;
    event.first_shard = first_shard_;
  }

  void adapt(ShardAdded& event) {
    ShardSpec& spec = event.spec;
    // A slice that still runs may have more shards by now.
    if (added_ < slice_.shards.size() && overlaps_.is_duplicate(slice_.shards[added_]))
      spec.role = Role::Duplicate;
    ++added_;
    if (spec.role != Role::Test)
      spec.task_name = tag_ + "/" + (spec.task_name.empty() ? spec.id : spec.task_name);
    for (Companion& companion : spec.company) companion.shard += first_shard_;
    if (spec.demand.guest_of) *spec.demand.guest_of += first_shard_;
    if (!spec.demand.on_nodes.empty()) rename_place(spec);
  }

  // The id of a shard of `each` has its nodes last in its brackets, as in s[n=1,gpu=node:0]/item.
  void rename_place(ShardSpec& spec) const {
    std::size_t end = spec.id.size() - spec.item.size();
    for (auto node = spec.demand.on_nodes.rbegin(); node != spec.demand.on_nodes.rend(); ++node) {
      const std::size_t length = node->size();
      const bool is_first = node + 1 == spec.demand.on_nodes.rend();
      const std::size_t start = spec.id.substr(0, end).rfind(is_first ? "=" + *node : *node);
      rename_node(*node);
      if (start == std::string::npos) continue;
      end = start + (is_first ? 1 : 0);
      spec.id.replace(end, length, *node);
    }
  }

  void adapt(AttemptStarted& event) const {
    for (Seat& seat : event.seats) seat.node += first_node_;
    if (event.server) *event.server += first_shard_;
    if (!event.company) return;
    event.company->task += first_shard_;
    event.company->task_name = tag_ + "/" + event.company->task_name;
  }

  const State& slice_;
  const Overlaps& overlaps_;
  std::string tag_;
  NodeIndex first_node_;
  ShardIndex first_shard_;
  AttemptId last_attempt_;
  std::size_t added_ = 0;
};

// An attempt that printed nothing has no folder.
Result<> copy_folder(const fs::path& from, const fs::path& to) {
  if (!is_folder(from)) return {};
  COORD_TRY(make_folders(to));
  std::error_code error;
  fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::overwrite_existing, error);
  if (error) return fail("can't copy {}: {}", quote(from.native()), error.message());
  return {};
}

}  // namespace

Result<> MergedRun::record(Entry entry) {
  COORD_TRY(apply(state_, entry));
  return directory_.append(journal_lines({&entry, 1}));
}

Result<> MergedRun::gather(RunStarted start, const std::vector<SliceRun>& slices) {
  COORD_TRY(record({{}, std::move(start)}));
  const Overlaps overlaps(slices);
  Duration longest{};
  std::map<int, int> copies;  // By the slice's number.
  for (const SliceRun& slice : slices) {
    const auto first_node = static_cast<NodeIndex>(state_.nodes.size());
    const auto first_shard = static_cast<ShardIndex>(state_.shards.size());
    const int number = slice.slice().number;
    const int copy = ++copies[number];
    Renumbering renumber(
        slice.state, fmt::format(fmt::runtime(copy > 1 ? "slice{}-{}" : "slice{}"), number, copy),
        state_, overlaps);
    COORD_TRY(read_entries(slice.folder / kJournalFile, [&](Entry entry) {
      return std::visit(renumber, entry.event) ? record(std::move(entry)) : Result<>();
    }));
    COORD_TRY(copy_logs(slice, first_node, first_shard));
    longest = std::max(longest, slice.state.now);
  }
  state_.now = longest;

  // In an unfinished slice, a failure whose hardware was still to be checked counts.
  for (ShardIndex index = 0; index < state_.shards.size(); ++index) {
    const Shard& shard = state_.shards[index];
    const auto has_ended = [](const Attempt& attempt) { return attempt.judgement.has_value(); };
    if (shard.verdict || !std::ranges::all_of(shard.attempts, has_ended)) continue;
    const Judgement unfinished{Outcome::NotRun, "its slice is unfinished"};
    COORD_TRY(record({longest, ShardEnded{index, shard.pending_verdict.value_or(unfinished)}}));
  }
  for (const SliceRun& slice : slices) {
    for (const Problem& problem : slice.state.problems) COORD_TRY(add_problem(problem));
  }
  return {};
}

Result<> MergedRun::copy_logs(const SliceRun& slice, NodeIndex first_node,
                              ShardIndex first_shard) const {
  for (std::size_t index = 0; index < slice.state.shards.size(); ++index) {
    const Shard& shard = slice.state.shards[index];
    for (const Attempt& attempt : shard.attempts) {
      const ShardSpec& merged = state_.shards.at(first_shard + index).spec;
      COORD_TRY(copy_folder(slice.folder / attempt_folder(shard.spec, attempt.number),
                            folder() / attempt_folder(merged, attempt.number)));
    }
  }
  for (const auto& [name, index] : slice.state.node_names) {
    const std::string& merged = state_.nodes.at(first_node + index).info.name;
    for (const Hook hook : {Hook::Setup, Hook::Teardown}) {
      COORD_TRY(copy_folder(slice.folder / hook_log(hook, name).parent_path(),
                            folder() / hook_log(hook, merged).parent_path()));
    }
  }
  return {};
}

Result<> MergedRun::add_problem(Problem problem) {
  const std::string text =
      fmt::format("{} {} {}", name_of(problem.kind), problem.suite, problem.text);
  if (!problem_texts_.insert(text).second) return {};
  return record({state_.now, ProblemFound{std::move(problem)}});
}

Result<> MergedRun::add_faults(const std::vector<Problem>& faults) {
  if (faults.empty()) return {};
  Strings reasons;
  for (const Problem& fault : faults) {
    COORD_TRY(add_problem(fault));
    reasons.emplace_back(split(fault.text, '\n').front());
  }
  const auto index = static_cast<ShardIndex>(state_.shards.size());
  COORD_TRY(
      record({state_.now, ShardAdded{{.id = std::string(kLackingSlicesId), .suite = "coord"}}}));
  return record({state_.now, ShardEnded{index, {Outcome::NotRun, join(reasons, "; ")}}});
}

Result<> MergedRun::label_failures(const BaseRuns& base) {
  for (ShardIndex index = 0; index < state_.shards.size(); ++index) {
    const Shard& shard = state_.shards[index];
    if (shard.attributions.empty() || !is_reported(shard)) continue;
    ShardAttributed event{.shard = index, .base = base.describe()};
    for (const auto& [id, of_slice] : shard.attributions) {
      event.cases[id].cause = of_slice.cause;
      event.cases[id].owners = of_slice.owners;
    }
    base.attribute(shard.spec, event.cases);
    COORD_TRY(record({state_.now, std::move(event)}));
  }
  return {};
}

Result<> MergedRun::end(std::optional<CoverageSummary> coverage) {
  COORD_TRY(record({state_.now, RunEnded{run_outcome(state_), std::move(coverage)}}));
  return sync_file(folder() / kJournalFile);
}

}  // namespace coord
