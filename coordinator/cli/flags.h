// For the files that declare flags. CLI11 is slow to compile: include this in few others.
#pragma once

#include <CLI/CLI.hpp>

#include "coordinator/cli/options.h"
#include "coordinator/cli/usage.h"

namespace coord {

// A flag with one value, which `read` checks and stores.
inline CLI::Option* add_value(CLI::App& app, const std::string& name, const std::string& type,
                              const std::string& help,
                              std::function<Result<>(const std::string&)> read) {
  const auto store = [name, read = std::move(read)](const std::string& text) {
    if (auto done = read(text); !done) throw CLI::ValidationError(name, done.error().message);
  };
  return app.add_option_function<std::string>(name, store, help)
      ->type_name(type)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

template <class Target>
CLI::Option* add_text(CLI::App& app, const std::string& name, const std::string& type,
                      Target& target, const std::string& help) {
  return add_value(app, name, type, help, [&target](const std::string& text) -> Result<> {
    if (text.empty()) return fail("the value is empty");
    target = text;
    return {};
  });
}

template <class Target>
void add_count(CLI::App& app, const std::string& name, Target& target, const std::string& help) {
  add_value(app, name, "N", help, [&target](const std::string& text) -> Result<> {
    constexpr int kMost = 1'000'000;
    const auto count = parse_number<int>(text);
    if (!count || *count < 1 || *count > kMost)
      return fail("{} is not a number from 1 to {}", quote(text), kMost);
    target = *count;
    return {};
  });
}

template <class Target>
void add_duration(CLI::App& app, const std::string& name, Target& target, const std::string& help) {
  add_value(app, name, "DURATION", help, [&target](const std::string& text) -> Result<> {
    const auto duration = parse_duration(text);
    COORD_TRY(duration);
    if (*duration == Duration{}) return fail("the duration must be more than 0");
    target = *duration;
    return {};
  });
}

inline void add_list(CLI::App& app, const std::string& name, const std::string& type,
                     Strings& target, const std::string& help) {
  app.add_option(name, target, help)->type_name(type)->allow_extra_args(false);
}

inline void add_run_word(CLI::App& app, std::string& run) {
  app.add_option("RUN", run, "A run directory (default: the last one)")->type_name("");
}

inline void add_shard_words(CLI::App& app, ShardAddress& address) {
  add_run_word(app, address.run);
  app.add_option("SHARD", address.shard,
                 "A shard's id, a unique part of the id, or the id of a case")
      ->type_name("");
}

inline void set_examples(CLI::App& app, const Strings& examples) {
  app.footer(examples.empty() ? "" : "Examples:\n  " + join(examples, "\n  "));
}

// What `app` declares, without its hidden flags.
CommandUsage usage_of(const CLI::App& app, const std::string& name);

// MANIFEST, and the flags that can stand for it.
void add_manifest_flags(CLI::App& app, WhatOptions& what, bool may_be_implied);
// Checks that either a manifest or those flags were given, and fills in the default manifest.
void settle_manifest(WhatOptions& what);

void add_report_flags(CLI::App& app, ReportCommand& command);
void add_logs_flags(CLI::App& app, LogsCommand& command);
void add_repro_flags(CLI::App& app, ReproCommand& command);
void add_history_flags(CLI::App& app, HistoryCommand& command);
void add_bisect_flags(CLI::App& app, BisectCommand& command);
void add_coverage_commands(CLI::App& app, MergeRequest& request);
void add_where_flags(CLI::App& app, NodeOptions& nodes);
// Adds the flags of $COORD_NODES, and checks that all fit together. The command line wins.
void apply_default_nodes(const CLI::App& given, NodeOptions& nodes);
void add_metric_flags(CLI::App& app, MetricOptions& options);
void add_save_baseline_flag(CLI::App& app, MetricOptions& options);
void add_slice_flags(CLI::App& app, std::optional<Slice>& slice);
void add_merge_flags(CLI::App& app, MergeCommand& command);
void add_coverage_flags(CLI::App& app, CoverageOptions& options);

}  // namespace coord
