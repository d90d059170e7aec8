// The commands. Each `execute` returns the exit code.
#pragma once

#include "coordinator/cli/options.h"

namespace coord {

// Prints the error, and returns the exit code for bad usage.
int refuse(const Error& error);
// Returns `code`, unless the text could not be written.
int print_and_exit(std::string_view text, int code);

int execute(RunCommand command);
int execute(const ResumeCommand& command);
int execute(const StatusCommand& command);
int execute(const DrainCommand& command);
int execute(ListCommand command);
int execute(PlanCommand command);
int execute(CheckCommand command);
int execute(const KeygenCommand& command);
int execute(const InitCommand& command);
int execute(const PrintCommand& command);
int execute(const ReportCommand& command);
int execute(const LogsCommand& command);
int execute(const ReproCommand& command);
int execute(const HistoryCommand& command);
int execute(const BisectCommand& command);
int execute(const MergeCommand& command);
int execute(const MergeRequest& request);
inline int execute(Done done) { return done.exit_code; }

}  // namespace coord
