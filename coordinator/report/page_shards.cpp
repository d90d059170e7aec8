#include <algorithm>

#include "common/os/find.h"
#include "common/os/process.h"
#include "coordinator/report/evidence.h"
#include "coordinator/report/page_parts.h"
#include "coordinator/report/repeat_commands.h"
#include "coordinator/report/track_record.h"
#include "coordinator/state/rounds.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord::page {
namespace {

// The bytes that one kind of data may still take. The last piece may overdraw it.
class Allowance {
 public:
  explicit Allowance(std::size_t bytes) : left_(bytes) {}

  [[nodiscard]] bool is_spent() const { return left_ == 0; }
  template <class Write>
  bool spend(const DataWriter& data, const Write& write) {
    if (is_spent()) return false;
    const std::size_t before = data.size();
    write();
    left_ -= std::min(left_, data.size() - before);
    return true;
  }

 private:
  std::size_t left_;
};

// Those that matter most come first, and so get the allowances.
std::vector<const Shard*> by_weight(const State& state) {
  const auto weight = [](const Shard* shard) {
    if (!is_reported(*shard)) return 5;
    if (is_failure(outcome_of(*shard))) return fails_run(*shard) ? 0 : 1;
    if (outcome_of(*shard) == Outcome::Flaky) return 2;
    return is_green(outcome_of(*shard)) ? 4 : 3;
  };
  std::vector<const Shard*> shards;
  for (const Shard& shard : state.shards) {
    if (is_reported(shard) || !shard.attempts.empty()) shards.push_back(&shard);
  }
  std::stable_sort(shards.begin(), shards.end(),
                   [&](const Shard* a, const Shard* b) { return weight(a) < weight(b); });
  return shards;
}

class ShardWriter {
 public:
  ShardWriter(DataWriter& data, const State& state, const fs::path& run_folder,
              const PageOptions& options)
      : data_(data),
        state_(state),
        run_folder_(run_folder),
        is_live_(options.is_live),
        read_until_(monotonic_now() + options.reading_time) {}

  Places write() {
    Places places;
    CaseCounts total;
    std::size_t shards = 0;
    std::size_t known = 0;
    data_.key("shards").list(by_weight(state_), [&](const Shard* shard) {
      const std::vector<Case>* plain = is_reported(*shard) ? cases_of_plain_pass(*shard) : nullptr;
      std::vector<Case> merged;
      if (plain == nullptr && is_reported(*shard)) merged = final_cases(*shard);
      const std::vector<Case>& cases = plain != nullptr ? *plain : merged;
      shards += is_reported(*shard) ? 1 : 0;
      total.add(cases);
      known += count_cases(merged, CaseOutcome::Failed) - count_unexcused(merged);
      if (outlines_.is_spent()) return;
      const std::size_t place = places.size();
      places.emplace(shard, place);
      if (!is_one_case(shard->spec)) note_slow_cases(place, cases);
      data_.object([&] { write_shard(*shard, cases); });
    });
    write_counts(total);
    data_.member("known_count", known);
    data_.member("shard_count", shards);
    data_.key("slowest").list(slowest_,
                              [&](const SlowCase& one) { data_.row(one.shard, one.id, one.time); });
    return places;
  }

 private:
  struct SlowCase {
    Duration time;
    std::size_t shard;
    std::string id;
  };

  void note_slow_cases(std::size_t shard, const std::vector<Case>& cases) {
    constexpr std::size_t kSlowest = 10;
    for (const Case& one : cases) {
      if (one.time <= (slowest_.size() < kSlowest ? Duration{} : slowest_.back().time)) continue;
      const auto faster = std::find_if(slowest_.begin(), slowest_.end(),
                                       [&](const SlowCase& slow) { return slow.time < one.time; });
      slowest_.insert(faster, {one.time, shard, one.id});
      if (slowest_.size() > kSlowest) slowest_.pop_back();
    }
  }

  void write_counts(const CaseCounts& counts) {
    data_.key("counts").row(counts[CaseOutcome::Skipped], counts[CaseOutcome::Passed],
                            counts[CaseOutcome::NotRun], counts[CaseOutcome::Failed]);
  }

  void write_shard(const Shard& shard, const std::vector<Case>& cases) {
    outlines_.spend(data_, [&] { write_outline(shard, cases); });
    data_.key("cases").list(cases, [&](const Case& one) {
      if (shard.verdict || one.outcome != CaseOutcome::NotRun || !is_live_) write_case(one);
    });
    // Its last attempts decided it.
    std::vector<const Attempt*> attempts;
    for (auto one = shard.attempts.rbegin(); one != shard.attempts.rend(); ++one)
      attempts.push_back(&*one);
    data_.member("attempt_count", attempts.size());
    data_.key("attempts").list(attempts, [&](const Attempt* attempt) {
      if (attempts_.is_spent()) return;
      data_.object([&] {
        attempts_.spend(data_, [&] { write_attempt(shard.spec_of(attempt->turn.part), *attempt); });
        if (monotonic_now() < read_until_ && is_reported(shard))
          excerpts_.spend(data_, [&] { write_evidence(shard, *attempt); });
      });
    });
  }

  void write_outline(const Shard& shard, const std::vector<Case>& cases) {
    const bool is_open = is_live_ && !shard.verdict;
    const bool runs = std::any_of(shard.attempts.begin(), shard.attempts.end(),
                                  [](const Attempt& one) { return !one.judgement; });
    data_.member("id", shard.spec.id);
    data_.member("suite", shard.spec.suite);
    data_.member("outcome", !is_open ? name_of(outcome_of(shard)) : runs ? "running" : "waiting");
    if (!is_open)
      data_.member("reason", shard.verdict ? shard.verdict->reason : "the run broke off");
    if (!is_reported(shard)) data_.member("task", shard.spec.role);
    const Attempt* telling = is_failure(outcome_of(shard)) ? telling_attempt(shard) : nullptr;
    if (telling != nullptr) data_.member("telling", telling->number);
    const ShardSpec& spec = telling != nullptr ? shard.spec_of(telling->turn.part) : shard.spec;
    if (spec.role != Role::Test || spec.demand.nodes > 1)
      data_.key("rerun").text(rerun_command(state_.run, shard.spec), 16 << 10);
    if (shard.verdict && shard.verdict->is_known) data_.member("known", true);
    if (shard.is_soft()) data_.member("soft", true);
    if (const auto record = track_record_of(shard)) {
      data_.member("remark", track_remark(shard));
      if (record->is_flaky()) data_.member("often_flaky", true);
    }
    CaseCounts counts;
    counts.add(cases);
    write_counts(counts);
  }

  void write_case(const Case& one) {
    (one.outcome > CaseOutcome::Passed || one.flaky ? bad_cases_ : good_cases_).spend(data_, [&] {
      data_.array([&] {
        data_.text(one.id, 500);
        data_.value(static_cast<int>(one.outcome));
        data_.value(one.time);
        const bool is_marked = one.flaky || !one.known.empty();
        if (one.message.empty() && one.details.empty() && !is_marked) return;
        data_.text(one.message);
        const bool has_details = !one.details.empty() &&
                                 details_.spend(data_, [&] { data_.text(one.details, 16 << 10); });
        if (!is_marked) return;
        if (!has_details) data_.text("");
        data_.text(one.known, 500);
        data_.value(one.flaky);
      });
    });
  }

  void write_attempt(const ShardSpec& spec, const Attempt& attempt) {
    const Judgement judgement =
        attempt.judgement.value_or(Judgement{Outcome::Lost, is_live_ ? "" : "the run broke off"});
    data_.member("number", attempt.number);
    data_.member("outcome",
                 attempt.judgement || !is_live_ ? name_of(judgement.outcome) : "running");
    if (!judgement.reason.empty()) data_.member("reason", judgement.reason);
    data_.member("start", attempt.start);
    data_.member("end", attempt.judgement ? attempt.end : state_.now);
    data_.key("seats").list(attempt.seats, [&](const Seat& seat) {
      data_.row(seat.node, seat.gpus, static_cast<double>(seat.share) / kWholeGpu);
    });
    Strings notes;
    const std::optional<std::int64_t> peak = attempt.usage().peak_gpu_mib;
    for (const NodeReport& report : attempt.reports) {
      notes.insert(notes.end(), report.warnings.begin(), report.warnings.end());
      for (const std::string& leftover : report.leftovers)
        notes.push_back("left behind: " + leftover);
    }
    notes.resize(std::min<std::size_t>(notes.size(), 20));
    if (!notes.empty()) data_.member("notes", notes);
    if (peak) data_.member("peak_mib", peak);
    if (spec.launcher != Launcher::None && !is_green(judgement.outcome)) write_ranks(attempt);
  }

  void write_ranks(const Attempt& attempt) {
    const RankReport* first = first_failed_rank(attempt.reports);
    if (first != nullptr) data_.member("first_failed", first->rank);
    data_.key("ranks").array([&] {
      for (std::size_t seat = 0; seat < attempt.seats.size(); ++seat) {
        for (const RankReport& rank : attempt.reports[seat].ranks) {
          data_.row(rank.rank, attempt.seats[seat].node, rank.account.outcome,
                    shorten(rank.account.reason, 200));
        }
      }
    });
  }

  void write_evidence(const Shard& shard, const Attempt& attempt) {
    constexpr std::size_t kMostGreenAttempts = 200;
    constexpr std::size_t kMostFiles = 100;
    const bool failed = has_failed(attempt);
    if (!failed && ++green_attempts_ > kMostGreenAttempts) return;
    const AttemptFiles files = files_of(run_folder_, shard, attempt);
    Strings names = files_under(files.folder);
    std::vector<Excerpt> excerpts;
    if (failed) {
      const Diagnosis diagnosis = diagnose(files);
      data_.member("findings", diagnosis.findings);
      excerpts = gather_excerpts(files, diagnosis, shard.spec_of(attempt.turn.part).logs);
      if (!diagnosis.nccl_warnings.empty())
        excerpts.push_back({"NCCL's warnings", diagnosis.nccl_warnings});
      add_rank_tails(excerpts, files);
    } else if (contains(names, kOutputLog)) {
      excerpts.push_back({fmt::format("end of {}", kOutputLog),
                          read_tail(files.folder / kOutputLog, 30, 4 << 10).value_or("")});
    }
    data_.member("folder", attempt_folder(shard.spec, attempt).native());
    std::stable_partition(names.begin(), names.end(),
                          [](const std::string& name) { return name == kOutputLog; });
    names.resize(std::min(names.size(), kMostFiles));
    data_.member("files", names);
    data_.key("excerpts").list(excerpts, [&](const Excerpt& excerpt) {
      data_.array([&] {
        data_.text(excerpt.title);
        data_.text(excerpt.text, 32 << 10);
      });
    });
  }

  static void add_rank_tails(std::vector<Excerpt>& excerpts, const AttemptFiles& files) {
    constexpr std::size_t kMostRanks = 16;
    if (files.rank_logs.size() < 2) return;
    for (std::size_t i = 0; i < std::min(files.rank_logs.size(), kMostRanks); ++i) {
      if (files.rank_logs[i] == files.first_failed) continue;
      const std::string name = rank_log_name(files.rank_logs[i]);
      std::string text = read_tail(files.folder / name, 30, 4 << 10).value_or("");
      if (!text.empty()) excerpts.push_back({"end of " + name, std::move(text)});
    }
  }

  DataWriter& data_;
  const State& state_;
  const fs::path& run_folder_;
  bool is_live_;
  Duration read_until_;
  Allowance outlines_{4 << 20};
  Allowance attempts_{6 << 20};
  Allowance good_cases_{12 << 20};
  Allowance bad_cases_{6 << 20};
  Allowance details_{3 << 20};  // Of `bad_cases_`.
  Allowance excerpts_{4 << 20};
  std::size_t green_attempts_ = 0;
  std::vector<SlowCase> slowest_;
};

}  // namespace

Places add_shards(DataWriter& data, const State& state, const fs::path& run_folder,
                  const PageOptions& options) {
  return ShardWriter(data, state, run_folder, options).write();
}

}  // namespace coord::page
