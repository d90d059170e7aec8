#include "coordinator/run/test_run.h"

#include <algorithm>
#include <future>

#include "coordinator/console/progress_text.h"
#include "coordinator/report/result_files.h"
#include "coordinator/state/tally.h"
#include "coordinator/workspace/git.h"

namespace coord {

TestRun::TestRun(Coordinator core, EventLoop::Parts parts)
    : TestRun(History::load(core.state().run,
                            /*may_repair=*/true),
              core, parts) {}

TestRun::TestRun(History history, Coordinator& core, EventLoop::Parts& parts)
    : loop_(std::move(core), std::move(parts), std::move(history), *this, /*only_lists=*/false),
      control_(loop_.writer().path()),
      coverage_(loop_.writer().path(), loop_.worker(), loop_.secrets()) {
  if (const auto& slice = state().run.options.slice) slicer_.emplace(*slice);
}

int TestRun::run(Batch first) {
  if (state().is_resumed) {
    const auto open = std::count_if(state().shards.begin(), state().shards.end(),
                                    [](const Shard& shard) { return !shard.verdict; });
    loop_.console().say(fmt::format("Resuming {}: {} left\n",
                                    one_line(loop_.writer().path().native()),
                                    count_of(open, "shard")));
  }
  for (const Shard& shard : state().shards) coverage_.absorb(shard, loop_.writer().written());
  for (ShardIndex index = 0; index < state().shards.size(); ++index) {
    if (state().shards[index].attributions.empty()) attributor_.review(index);
  }
  loop_.begin(std::move(first));
  look_for_edits();
  if (run_tests()) {
    loop_.core().add({.shards = coverage_.analysis_tasks(state())});
    loop_.settle();
  }
  loop_.tear_down();
  loop_.record_end(loop_.worker().idle() ? make_last_checks() : std::nullopt);
  const RunOutcome outcome = report();
  loop_.leave();
  const int code = exit_code(state(), outcome, loop_.signal());
  // The process is about to end, and to free a million cases one by one would take a second.
  [[maybe_unused]] static const auto* const kept = new Coordinator(std::move(loop_.core()));
  return code;
}

// False if time ran out.
bool TestRun::run_tests() {
  const bool is_settled = loop_.settle();
  if (!slicer_) return is_settled;
  // A share of only some of the shards would differ from the one that a resumed run chooses.
  // But a search whose `needs` have failed must not keep the other suites from running.
  const auto is_unfinished_search = [&](const Shard& shard) {
    return finds_shards(shard.spec) && outcome_of(shard) == Outcome::NotRun &&
           (state().stopping || shard.spec.needs.empty());
  };
  const bool knows_all_shards =
      is_settled && std::ranges::none_of(state().shards, is_unfinished_search);
  const bool has_ended = knows_all_shards ? run_share() : is_settled;
  if (!slice_account_)
    loop_.add_problems({{Problem::Kind::Incomplete, "", "the slice's shards were never chosen"}});
  return has_ended;
}

bool TestRun::run_share() {
  // On the worker, since the agents must not miss a heartbeat.
  const auto slicer = std::make_shared<Slicer>(std::move(*slicer_));
  slicer_.reset();
  loop_.worker().post([this, slicer, root = state().run.rules.root] {
    return [this, choice = slicer->choose(root)]() mutable {
      if (state().ended) return;
      slice_account_ = std::move(choice.account);
      loop_.core().add({.shards = std::move(choice.shards)});
      if (!loop_.core().settled()) loop_.start_agents();
    };
  });
  return loop_.settle();
}

// The agents get ready while a long plan is written down.
void TestRun::on_planned(Batch& batch) {
  if (slicer_) slicer_->hold_back(batch);
  const auto runs = [](const ShardSpec& spec) { return spec.skip.empty(); };
  if (state().shards.empty() && std::any_of(batch.shards.begin(), batch.shards.end(), runs))
    loop_.start_agents();
}

void TestRun::look_for_edits() {
  if (state().run.request.commit.empty()) return;
  loop_.worker().post([this, rules = state().run.rules] {
    return [this, edits = edits_of(rules)] {
      if (edits && !state().ended) loop_.core().note_edits(*edits);
    };
  });
}

void TestRun::on_attempt_ended(const AttemptEnded& event) {
  const Shard& shard = state().shards[event.turn.shard];
  const Attempt& attempt = *shard.find_attempt(event.attempt);
  coverage_.absorb(shard, loop_.writer().written());
  // Its nodes couldn't tell that the attempt passed, so they sent their files anyway.
  if ((attempt.seats.size() > 1 || !shard.spec.metrics.empty()) &&
      is_green(event.judgement.outcome) && !shard.spec_of(event.turn.part).logs.keep_always) {
    loop_.writer().remove(attempt_folder(shard.spec, attempt.number) / kArtifactFolder);
  }
}

std::string TestRun::input_for(const ShardSpec& spec) const { return coverage_.input_for(spec); }

void TestRun::on_directory_restored() {
  loop_.writer().append_file(0, kLiveFile, control_.announcement());
}

void TestRun::watch(Poller& poller) {
  control_.watch(poller, [this](const std::string& request) { return answer(request); });
}

Result<std::string> TestRun::answer(const std::string& request) {
  constexpr std::string_view kDrain = "drain ";
  const Duration now = loop_.read_clock();
  if (request == "status") return status_text(state(), now, loop_.core().waits());
  if (!request.starts_with(kDrain) || state().ended)
    return fail("the run takes no such request now");
  return loop_.core().drain(request.substr(kDrain.size())).map([&](const std::string& text) {
    loop_.console().say(fmt::format("Draining: {}\n", one_line(text)));
    return one_line(text) + "\n";
  });
}

std::optional<CoverageSummary> TestRun::make_last_checks() {
  if (!was_cut_short(state())) {
    loop_.finish_plan();
    const auto& suites = loop_.planner().rules().suites;
    if (!state().run.options.slice) loop_.core().check_suites(suites);
    if (slice_account_) {
      slice_account_->suites = suites;
      loop_.core().finish_slice(std::move(*slice_account_));
    }
  }
  RunCoverage::Conclusion conclusion = coverage_.conclude(state());
  loop_.add_problems(std::move(conclusion.problems));
  return conclusion.summary;
}

RunOutcome TestRun::report() {
  RunOutcome outcome = run_outcome(state());
  // After a signal there is no time to wait for another run's lock. `coord merge` records slices.
  const bool records = loop_.signal() == 0 && !state().run.options.slice;
  std::future<Result<>> recorded =
      std::async([&] { return records ? loop_.history().record(state()) : Result<>(); });
  for (const Error& error : write_result_files(state(), loop_.writer().path())) {
    loop_.console().say(fmt::format("error: {}\n", error.message));
    outcome = std::max(outcome, RunOutcome::Incomplete);
  }
  if (const Result<> kept = recorded.get(); !kept) {
    loop_.console().say(
        fmt::format("warning: the history was not updated: {}\n", one_line(kept.error().message)));
  }
  loop_.console().summarise(state(), outcome);
  return outcome;
}

}  // namespace coord
