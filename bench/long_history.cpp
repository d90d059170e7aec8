// Writes a history of many runs, as a long-lived project would leave it, for regressions.py.
// Usage: long-history FILE RUNS SHARDS CASES_IN_EACH
#include <random>

#include "coordinator/history/history_file.h"
#include "coordinator/history/run_log.h"

namespace coord {
namespace {

// Each night one case in a thousand breaks, and a broken one is mended after ten nights on average.
Result<> write_history(const fs::path& file, int runs, int shards, int cases) {
  using enum CaseResult::Kind;
  auto database = begin_writing(file, {});
  COORD_TRY(database);
  auto logger = RunLogger::open(*database);
  COORD_TRY(logger);
  std::vector<ShardEntry> entries(shards);
  for (int shard = 0; shard < shards; ++shard) {
    ShardEntry& entry = entries[shard];
    entry.id = fmt::format("s[n={}]", shard);
    entry.measures.emplace_back(SeriesName{}, 0);
    for (int one = 0; one < cases; ++one) {
      entry.cases.push_back(
          {fmt::format("tests/models/test_module_{}.py::TestLayer::test_forward[{}]", shard, one)});
    }
  }

  std::mt19937 dice(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run measures the same file.
  std::normal_distribution noise(1.0, 0.03);
  for (int run = 0; run < runs; ++run) {
    for (ShardEntry& entry : entries) {
      entry.whole = Passed;
      entry.measures.front().second = 20 * noise(dice);
      for (ShardEntry::CaseEntry& one : entry.cases) {
        if (dice() % (one.result.kind == Failed ? 10 : 1000) == 0)
          one.result =
              one.result.kind == Failed ? CaseResult{} : CaseResult{Failed, 1 + run * 99'991U};
        one.wasted_gpu_seconds = one.result.kind == Failed ? 20 : 0;
        if (one.result.kind == Failed) entry.whole = Failed;
      }
      logger->add(entry);
    }
    COORD_TRY(logger->finish({.name = std::to_string(run),
                              .time = std::time(nullptr) - 86'400L * (runs - run),
                              .is_on_base = true}));
  }
  return database->execute("COMMIT");
}

}  // namespace
}  // namespace coord

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const auto number = [&](int place) { return coord::parse_number<int>(argv[place]).value_or(0); };
  const auto written = coord::write_history(argv[1], number(2), number(3), number(4));
  if (!written) fmt::print(stderr, "{}\n", written.error().message);
  return written ? 0 : 1;
}
