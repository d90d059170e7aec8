#pragma once

#include <variant>

#include "coordinator/cli/past_run.h"
#include "coordinator/coverage/merge_files.h"
#include "coordinator/init/implied_manifest.h"
#include "coordinator/plan/planner.h"
#include "coordinator/run/settings.h"

namespace coord {

// The flags that say which manifest, and which of its shards.
struct WhatOptions {
  std::string manifest;
  ImpliedSuites implied;
  PlanOptions plan;
  std::optional<std::string> failed_in;
  std::optional<std::string> changed_since;
};

struct RunCommand {
  WhatOptions what;
  NodeOptions nodes;
  RunOptions run;
  Duration wait = std::chrono::minutes(10);
  std::optional<std::string> out;
  bool resumes = false;
  std::optional<std::string> history;
  std::optional<std::string> base;
  std::optional<OrderGoal> order;
  Strings where_flags;  // As given, for `resume`.

  [[nodiscard]] RunSettings settings() const { return {nodes, wait, what.plan.vars}; }
};

struct ListCommand {
  RunCommand discovery;
  bool json = false;
};

struct PlanCommand {
  RunCommand run;
  bool json = false;
};

struct CheckCommand {
  WhatOptions what;
};

// In these, an empty `run` stands for the last one.
struct ResumeCommand {
  std::string run;
  Strings where_flags;
  std::optional<Duration> wait;
  bool allow_changes = false;
  bool drop_damaged = false;
  std::optional<NodeOptions> nodes;  // In place of the run's and of `where_flags`.
};

struct StatusCommand {
  std::string run;
};

struct DrainCommand {
  std::string run;
  std::string place;
};

struct ReportCommand {
  std::string run;
};

struct LogsCommand {
  ShardAddress address;
  std::optional<int> rank;
  std::optional<int> attempt;
  bool follow = false;
  bool raw = false;
};

struct ReproCommand {
  ShardAddress address;
  std::string root;
  bool print = false;
  bool one_node = false;
  bool no_setup = false;
  Strings arguments;  // For the test.
};

struct HistoryCommand {
  std::string glob = "*";
  std::optional<std::string> history;
  std::string base;
  bool json = false;
  std::string html;
  std::string durations;
};

struct BisectCommand {
  ShardAddress address;
  std::string good;
  std::string metric;
  bool json = false;
  Strings where_flags;
};

struct MergeCommand {
  Strings runs;
  std::string out;
  std::optional<std::string> history;
  MetricOptions metrics;
};

struct KeygenCommand {
  std::string folder;
};

struct InitCommand {
  bool print = false;
};

// The schema, completions or the man page.
struct PrintCommand {
  std::string text;
};

// Help was printed, or the usage was wrong.
struct Done {
  int exit_code = 0;
};

using Invocation = std::variant<RunCommand, ListCommand, PlanCommand, CheckCommand, KeygenCommand,
                                ResumeCommand, StatusCommand, DrainCommand, ReportCommand,
                                LogsCommand, ReproCommand, HistoryCommand, BisectCommand,
                                MergeCommand, MergeRequest, InitCommand, PrintCommand, Done>;

Invocation parse_command_line(int argc, char** argv);

// If `given` names a source of nodes, it replaces the run's flags. Otherwise `given` is added to
// them, and the current folder becomes the one that the run's flags are relative to.
Result<NodeOptions> nodes_to_resume_on(const Request& request, const Strings& given);

}  // namespace coord
