#include "coordinator/cli/past_run.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>

#include "coordinator/report/failed_cases.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"
#include "coordinator/store/run_directory.h"

namespace coord {
namespace {

using ShardList = std::vector<const Shard*>;

ShardList shards_where(const State& state, const std::function<bool(const Shard&)>& holds) {
  ShardList found;
  for (const Shard& shard : state.shards) {
    if (is_reported(shard) && holds(shard)) found.push_back(&shard);
  }
  return found;
}

std::string some_ids(const ShardList& shards) {
  constexpr std::size_t kMostIds = 10;
  std::string text;
  for (std::size_t i = 0; i < std::min(shards.size(), kMostIds); ++i)
    text += "\n    " + one_line(shell_word(shards[i]->spec.id));
  if (shards.size() > kMostIds) text += fmt::format("\n    and {} more", shards.size() - kMostIds);
  return text;
}

std::string shards_to_try(const State& state) {
  const ShardList failed =
      shards_where(state, [](const Shard& shard) { return is_failure(outcome_of(shard)); });
  if (!failed.empty()) return "\n  hint: these failed:" + some_ids(failed);
  const ShardList all = shards_where(state, [](const Shard& /*shard*/) { return true; });
  return all.empty() ? "" : "\n  hint: the run has these:" + some_ids(all);
}

}  // namespace

Result<PastRun> PastRun::open(const std::string& given) {
  PastRun run{.folder = find_run(given)};
  const fs::path journal = run.folder / kJournalFile;
  std::error_code error;
  if (const auto status = fs::symlink_status(journal, error);
      fs::exists(status) && !fs::is_regular_file(status)) {
    return fail("{} is not a plain file", quote(journal.native()));
  }
  COORD_TRY(check_is_run(run.folder));
  auto file = open_file(journal, O_RDONLY);
  COORD_TRY(file);
  // Before the replay, so that a run which ends meanwhile isn't taken for broken off.
  run.is_live = flock(file->get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (!run.is_live) run.lock = std::move(*file);
  auto state = replay_journal(journal);
  COORD_TRY(state);
  run.state = std::move(*state);
  if (!run.is_live) run.accept_pending_verdicts();
  return run;
}

void PastRun::accept_pending_verdicts() {
  for (Shard& shard : state.shards) {
    if (!shard.verdict) shard.verdict = shard.pending_verdict;
  }
}

Result<> PastRun::refuse_links() const {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    std::error_code gone;
    if (entry->is_symlink(gone) || entry->is_other(gone)) {
      return fail(
          "{} is a link or a special file, which coord never writes into a run directory\n  hint: "
          "remove it",
          quote(entry->path().native()));
    }
  }
  if (error) return fail("can't look through {}: {}", quote(folder.native()), error.message());
  return {};
}

ShardAddress ShardAddress::settled() const {
  if (!shard.empty() || is_file(fs::path(run) / kJournalFile)) return *this;
  return {"", run};
}

Result<const Shard*> find_shard(const State& state, const std::string& name) {
  if (name.empty()) return fail("name a shard{}", shards_to_try(state));
  const auto has_case = [&](const Shard& shard) {
    const std::vector<Case> cases = final_cases(shard);
    return std::any_of(cases.begin(), cases.end(), [&](const Case& one) { return one.id == name; });
  };
  ShardList found = shards_where(state, [&](const Shard& shard) { return shard.spec.id == name; });
  if (!found.empty()) return found.back();
  found = shards_where(state, has_case);
  if (found.empty())
    found = shards_where(state, [&](const Shard& shard) { return contains(shard.spec.id, name); });
  if (found.size() == 1) return found.front();
  if (found.empty()) return fail("the run has no shard {}{}", quote(name), shards_to_try(state));
  return fail("{} fits {} shards\n  hint: name one of them:{}", quote(name), found.size(),
              some_ids(found));
}

Result<const Attempt*> choose_attempt(const Shard& shard, std::optional<int> number) {
  if (shard.attempts.empty()) {
    return fail("{} has not run{}", quote(shard.spec.id),
                shard.verdict ? ": " + one_line(shard.verdict->reason) : "");
  }
  if (!number) {
    const Attempt* telling = is_failure(outcome_of(shard)) ? telling_attempt(shard) : nullptr;
    return telling != nullptr ? telling : &shard.attempts.back();
  }
  for (const Attempt& attempt : shard.attempts) {
    if (attempt.number == *number) return &attempt;
  }
  return fail("{} has no attempt {}; its last is {}", quote(shard.spec.id), *number,
              shard.attempts.back().number);
}

}  // namespace coord
