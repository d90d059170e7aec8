#include "coordinator/manifest/other_keys.h"

#include <array>

namespace coord::manifest {
namespace {

// clang-format off
constexpr auto kOtherKeys = std::to_array<OtherKey>({
  {"", "version", Shape::Integer, "The version of the format: 1."},
  {"", "root", Shape::Text, "The workspace, relative to the manifest."},
  {"", "suites", Shape::Variables, "The suites, by name."},
  {"", "defaults", Shape::Group, "Suite keys that hold for all suites."},
  {"", "include", Shape::Texts, "Other manifests to read, with their suites."},
  {"", "vars", Shape::Variables, "Values for placeholders, which --var can replace."},
  {"", "outputs", Shape::Group, "Further copies of result files, under the root."},
  {"", "exit_codes", Shape::Group, "Exit codes to use in place of the default ones."},
  {"", "coverage_gate", Shape::Group, "The least coverage that passes."},
  {"", "setup", Shape::Command, "A command to run once on each node, before its shards."},
  {"", "teardown", Shape::Command, "A command to run once on each node, after its shards."},
  {"", "pass_env", Shape::Texts, "Names or globs of variables to copy from the coordinator."},
  {"", "secrets", Shape::Texts, "Variables to copy from the coordinator, and to mask."},
  {"", "ship", Shape::Texts, "Globs of files that git ignores, to send along with the workspace."},

  {"", "known_failures", Shape::Text, "A YAML file with the cases that may fail, under the root."},
  {"outputs", "failed_files", Shape::Text, "The paths of the failed items, one a line."},
  {"outputs", "failure_logs", Shape::Text, "The archive with the logs of the failures."},
  {"outputs", "junit", Shape::Text, "The JUnit XML."},
  {"outputs", "lcov", Shape::Text, "The coverage, as LCOV."},
  {"outputs", "cobertura", Shape::Text, "The coverage, as Cobertura XML."},
  {"outputs", "coverage_data", Shape::Text, "The data file of coverage.py."},

  {"exit_codes", "failed", Shape::Integer, "The exit code when a test, a metric or a gate failed."},
  {"exit_codes", "incomplete", Shape::Integer, "The exit code when some tests could not run."},
  {"exit_codes", "empty", Shape::Integer,
   "The exit code when a filter or a path matched nothing; may be 0."},

  {"coverage_gate", "min", Shape::Text, "The percentage of all lines that must be covered."},
  {"coverage_gate", "min_diff", Shape::Text,
   "The percentage of the lines changed since --diff-base that must be covered."},

  {"match", "path", Shape::Texts, "Globs on the item's path or name."},
  {"match", "id", Shape::Texts, "Globs on the shard's id."},
  {"match", "contents", Shape::Text, "A pattern that the item's file must contain."},
  {"match", "marker", Shape::Texts,
   "Names of pytest markers. The override is for the whole file that has one."},

  {"match", "case", Shape::Texts,
   "Globs on the ids of cases. Those cases run apart from the rest of their file."},
  {"match", "case_marker", Shape::Texts,
   "Names of pytest markers. The cases that have one run apart from the rest of their file."},
  {"metrics.scaling", "over", Shape::Text, "The matrix key that holds the size."},
  {"metrics.scaling", "ideal", Shape::Text, "How the metric should change with the size."},
  {"metrics.scaling", "min_efficiency", Shape::Text,
   "The least fraction of the ideal that passes."},
  {"metrics.scaling", "real_nodes", Shape::Flag,
   "Doesn't check `min_efficiency` on nodes that are simulated or share a machine."},
});
// clang-format on

}  // namespace

std::vector<OtherKey> other_keys(std::string_view parent) {
  std::vector<OtherKey> keys;
  for (const OtherKey& key : kOtherKeys) {
    if (key.parent == parent) keys.push_back(key);
  }
  return keys;
}

Names other_key_names(std::string_view parent) {
  Names names;
  for (const OtherKey& key : other_keys(parent)) names.push_back(key.name);
  return names;
}

}  // namespace coord::manifest
