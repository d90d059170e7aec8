#include "coordinator/report/formats.h"

#include "common/base/json_writer.h"
#include "coordinator/report/evidence.h"
#include "coordinator/report/metric_report.h"
#include "coordinator/report/track_record.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

class AttemptJson {
 public:
  AttemptJson(JsonWriter& out, const State& state, const ShardSpec& spec, const Attempt& attempt,
              const fs::path& run_folder)
      : out_(out),
        state_(state),
        spec_(spec),
        attempt_(attempt),
        run_folder_(run_folder),
        folder_(attempt_folder(spec, attempt)),
        has_files_(path_exists(run_folder / folder_)) {}

  void write() {
    const Judgement judgement =
        attempt_.judgement.value_or(Judgement{Outcome::Lost, "the run broke off"});
    const RankReport* culprit = first_failed_rank(attempt_.reports);
    out_.open('{');
    out_.key("number").integer(attempt_.number);
    out_.key("outcome").text(name_of(judgement.outcome));
    out_.key("reason").text(judgement.reason);
    write_exit(culprit != nullptr ? culprit->exit : attempt_.reports.front().exit);
    out_.key("start").real(to_seconds(attempt_.start));
    out_.key("end").real(to_seconds(attempt_.judgement ? attempt_.end : state_.now));
    write_nodes();
    write_path("log", kOutputLog);
    if (spec_.launcher != Launcher::None) write_ranks();
    write_remarks("leftovers", &NodeReport::leftovers);
    write_remarks("warnings", &NodeReport::warnings);
    write_usage(attempt_.usage());
    if (attempt_.is_warm()) out_.key("warm").boolean(true);
    if (attempt_.company) out_.key("company").text(attempt_.company->task_name);
    if (const int share = attempt_.seats.front().share; share < kWholeGpu)
      out_.key("gpu_share").real(static_cast<double>(share) / kWholeGpu);
    if (!attempt_.neighbours.empty()) out_.key("shared_gpu").boolean(true);
    if (has_file(hang_report_name(0))) write_path("hang_report", hang_report_name(0));
    out_.close('}');
  }

 private:
  [[nodiscard]] bool has_file(std::string_view name) const {
    return has_files_ && path_exists(run_folder_ / folder_ / name);
  }

  // Null if nothing was printed.
  void write_path(std::string_view key, std::string_view name) {
    out_.key(key);
    has_file(name) ? out_.text((folder_ / name).native()) : out_.null();
  }

  void write_exit(const std::optional<ExitStatus>& exit) {
    out_.key("exit_code");
    exit ? out_.integer(exit->code) : out_.null();
  }

  void write_nodes() {
    out_.key("nodes").open('[');
    for (const Seat& seat : attempt_.seats) {
      const NodeInfo& node = state_.nodes[seat.node].info;
      out_.open('{');
      out_.key("name").text(node.name);
      out_.key("gpus").open('[');
      for (const int gpu : seat.gpus) out_.text(node.inventory.gpus[gpu].id);
      out_.close(']');
      out_.close('}');
    }
    out_.close(']');
  }

  void write_usage(const Usage& usage) {
    if (usage.peak_gpu_mib) out_.key("peak_gpu_memory_mib").integer(*usage.peak_gpu_mib);
    if (usage.xids.empty()) return;
    out_.key("xids").open('[');
    for (const unsigned code : usage.xids) out_.natural(code);
    out_.close(']');
  }

  void write_ranks() {
    out_.key("ranks").open('[');
    for (std::size_t seat = 0; seat < attempt_.seats.size(); ++seat) {
      for (const RankReport& rank : attempt_.reports[seat].ranks) {
        out_.open('{');
        out_.key("rank").integer(rank.rank);
        out_.key("node").text(state_.nodes[attempt_.seats[seat].node].info.name);
        write_exit(rank.exit);
        write_path("log", rank_log_name(rank.rank));
        out_.close('}');
      }
    }
    out_.close(']');
  }

  // Those of all of its nodes, if there are any.
  void write_remarks(std::string_view key, Strings NodeReport::*kind) {
    bool any = false;
    for (const NodeReport& report : attempt_.reports) {
      for (const std::string& remark : report.*kind) {
        if (!std::exchange(any, true)) out_.key(key).open('[');
        out_.text(remark);
      }
    }
    if (any) out_.close(']');
  }

  JsonWriter& out_;
  const State& state_;
  const ShardSpec& spec_;
  const Attempt& attempt_;
  const fs::path& run_folder_;
  fs::path folder_;
  bool has_files_;
};

void write_attribution(JsonWriter& out, const Attribution& failure) {
  out.key("history").open('{');
  out.key("label").text(name_of(failure.label));
  for (const auto& [key, commit] :
       {std::pair{"last_pass", &failure.last_pass}, {"first_fail", &failure.first_fail}}) {
    out.key(key);
    commit->empty() ? out.null() : out.text(*commit);
  }
  out.close('}');
  write_texts(out.key("owners"), failure.owners);
}

void write_case_json(JsonWriter& out, const Shard& shard, const Case& one) {
  out.open('{');
  out.key("id").text(one.id);
  out.key("outcome").text(name_of(one.outcome));
  out.key("seconds").real(to_seconds(one.time));
  if (!one.message.empty()) out.key("message").text(one.message);
  if (!one.more_messages.empty()) write_texts(out.key("more_messages"), one.more_messages);
  if (one.flaky) out.key("flaky").boolean(true);
  if (!one.known.empty()) out.key("known").text(one.known);
  if (one.outcome == CaseOutcome::Failed) {
    const Attribution* attribution = shard.attribution_of(one.id);
    write_attribution(out, attribution != nullptr ? *attribution : Attribution{});
  }
  out.close('}');
}

}  // namespace

std::string shard_as_json(const State& state, const Shard& shard, const fs::path& run_folder) {
  std::string text;
  JsonWriter out(text);
  out.open('{');
  out.key("id").text(shard.spec.id);
  out.key("suite").text(shard.spec.suite);
  out.key("outcome").text(name_of(outcome_of(shard)));
  out.key("reason").text(shard.verdict.value_or(Judgement{}).reason);
  out.key("soft_fail").boolean(shard.is_soft());
  out.key("cases").open('[');
  for (const Case& one : final_cases(shard)) write_case_json(out, shard, one);
  out.close(']');
  out.key("metrics").open('{');
  for (const auto& [name, value] : reported_metrics(shard)) out.key(name).real(value);
  out.close('}');
  out.key("attempts").open('[');
  for (const Attempt& attempt : shard.attempts)
    AttemptJson(out, state, shard.spec_of(attempt.turn.part), attempt, run_folder).write();
  out.close(']');
  if (const auto record = track_record_of(shard)) {
    out.key("history").open('{');
    out.key("runs").natural(record->runs);
    out.key("failed_in_a_row").natural(record->failed_in_a_row);
    out.key("flaky_runs").natural(record->flaky_runs);
    out.key("new_failure").boolean(record->is_new_failure);
    out.close('}');
  }
  out.close('}');
  return text;
}

}  // namespace coord
