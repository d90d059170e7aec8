#include "coordinator/coverage/analysis.h"

#include "common/base/hash.h"
#include "common/base/json_fields.h"
#include "coordinator/coverage/aliased_coverage.h"
#include "coordinator/state/tally.h"
#include "coordinator/store/layout.h"

namespace coord {

ShardSpec analysis_task(const ShardSpec& test, CoverageTool tool) {
  const CoverageSpec given = test.coverage.value_or(CoverageSpec{});
  ShardSpec task{.role = Role::Analysis};
  CoverageSpec& coverage = task.coverage.emplace(CoverageSpec{.tool = tool});
  if (tool == CoverageTool::Python) {
    task.python = test.python;
    task.cwd = test.cwd;
    coverage.config = given.config;
  } else {
    coverage.source = given.source;
    coverage.branch = given.branch;
    coverage.program = given.program;
    coverage.build = given.build;
    coverage.exclude = given.exclude;
  }
  const std::string image = test.container ? test.container->image : "";
  task.id =
      "coverage-" +
      short_hash(join({task.python, task.cwd.encoded(), image, to_json_text(coverage)}, "\n"), 8);
  task.env = test.env;
  task.container = test.container;
  task.timeout = std::chrono::minutes(30);
  task.logs.keep_always = true;
  task.demand.cpus = 1;
  // Other nodes may lack the tools.
  task.demand.needs.labels = test.demand.needs.labels;
  return task;
}

std::string group_of_analysis(const ShardSpec& task) {
  return task.id.substr(0, task.id.find('-', task.id.find('-') + 1));
}

Result<CoveragePart> read_analysis(const fs::path& run_folder, const Shard& task,
                                   const SecretValues& secrets) {
  if (task.attempts.empty() || outcome_of(task) == Outcome::NotRun)
    return fail("the analysis did not run");
  const fs::path folder = run_folder / attempt_folder(task.spec, task.attempts.back().number);
  if (is_green(outcome_of(task)))
    return read_part(folder / kArtifactFolder / kAnalysisFile, secrets);
  const std::string said = read_tail(folder / kOutputLog, 5, 2000).value_or("");
  return fail("the analysis failed: {}",
              said.empty() ? task.verdict.value_or(Judgement{}).reason : said);
}

}  // namespace coord
