#include "coordinator/report/diagnosis.h"

#include "common/base/lines.h"
#include "common/launch/mpirun_options.h"
#include "common/model/judge.h"
#include "common/model/xid.h"
#include "coordinator/report/collective_lag.h"
#include "coordinator/report/evidence.h"
#include "coordinator/report/nccl_warnings.h"
#include "coordinator/report/rank_groups.h"

namespace coord {
namespace {

constexpr std::size_t kRankStacksBytes = 16 << 20;
constexpr std::size_t kLogLineBytes = 16 << 10;

// The ranks of a node without a readable file show as ranks without a stack.
std::vector<RankStacks> read_nodes_stacks(const AttemptFiles& files) {
  std::vector<RankStacks> nodes;
  for (int seat = 0; seat < static_cast<int>(files.seats); ++seat) {
    const auto text = read_file(files.folder / rank_stacks_name(seat), kRankStacksBytes);
    if (!text) continue;
    auto stacks = read_rank_stacks(*text);
    if (stacks) nodes.push_back(std::move(*stacks));
  }
  return nodes;
}

void read_logs(const AttemptFiles& files,
               const std::function<void(std::optional<int> owner, std::string_view line)>& read) {
  const auto read_log = [&](const fs::path& name, std::optional<int> owner) {
    LineSplitter lines(kLogLineBytes);
    const LineSplitter::OnLine on_line = [&](std::string_view line) { read(owner, line); };
    (void)read_chunks(files.folder / name,
                      [&](std::string_view chunk) { lines.feed(chunk, on_line); });
    lines.finish(on_line);
  };
  for (const int rank : files.rank_logs) read_log(rank_log_name(rank), rank);
  if (files.rank_logs.empty()) read_log(kOutputLog, std::nullopt);
}

}  // namespace

AttemptFiles files_of(const fs::path& run_folder, const Shard& shard, const Attempt& attempt) {
  const ShardSpec& spec = shard.spec_of(attempt.turn.part);
  AttemptFiles files{.folder = run_folder / attempt_folder(shard.spec, attempt),
                     .seats = attempt.seats.size(),
                     .logs_are_by_node = spec.launcher == Launcher::PerNode,
                     .xids = attempt.usage().xids};
  if (spec.launcher == Launcher::None) return files;
  for (const NodeReport& node : attempt.reports) {
    for (const RankReport& rank : node.ranks) {
      files.rank_logs.push_back(rank.rank);
      if (rank.exit && rank.ended_at && !files.logs_are_by_node)
        files.exit_codes[rank.rank] = rank.exit->code;
    }
  }
  const RankReport* first = first_failed_rank(attempt.reports);
  if (first != nullptr && files.rank_logs.size() > 1) files.first_failed = first->rank;
  return files;
}

std::string Diagnosis::text() const {
  Strings parts;
  if (!findings.empty()) parts.push_back(join(findings, "\n") + "\n");
  if (!stacks.empty()) parts.push_back("Stacks, innermost call first\n" + stacks);
  if (!nccl_warnings.empty()) parts.push_back("NCCL's warnings\n" + nccl_warnings);
  return join(parts, "\n");
}

Diagnosis diagnose(const AttemptFiles& files) {
  const std::vector<RankStacks> nodes = read_nodes_stacks(files);
  RankGroups groups = group_ranks(nodes, files.exit_codes);
  NcclWarnings warnings(files.logs_are_by_node ? "node" : "rank");
  std::string_view other_mpi;
  read_logs(files, [&](std::optional<int> owner, std::string_view line) {
    warnings.read(owner, line);
    if (other_mpi.empty()) other_mpi = mpi::explain_refusal(line);
  });
  Strings findings = warnings.set_up_faults();
  if (!other_mpi.empty()) findings.emplace_back(other_mpi);
  if (!groups.summary.empty()) {
    Strings ranks = lag_lines(nodes);
    ranks.insert(ranks.begin(), std::move(groups.summary));
    findings.insert(findings.begin(), ranks.begin(), ranks.end());
  }
  for (const unsigned code : files.xids)
    findings.push_back("Its GPU reported " + describe_xid(code));
  return {std::move(findings), std::move(groups.stacks), warnings.text()};
}

Result<> write_diagnoses(const State& state, const fs::path& run_folder) {
  for (const Shard& shard : state.shards) {
    for (const Attempt& attempt : shard.attempts) {
      if (!has_failed(attempt)) continue;
      const AttemptFiles files = files_of(run_folder, shard, attempt);
      if (const std::string text = diagnose(files).text(); !text.empty())
        COORD_TRY(replace_file(files.folder / kDiagnosisFile, text));
    }
  }
  return {};
}

}  // namespace coord
