// `coord report`, `logs` and `repro`. They only need a run directory, which may be live, broken off
// or downloaded, and each has a command line of its own.
#pragma once

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace coord {

// `argv[0]` is the command's name. Each returns the exit code.
int report_command(int argc, char** argv);
int logs_command(int argc, char** argv);
int repro_command(int argc, char** argv);

// For the help, the completions and the man page.
void declare_report_flags(CLI::App& app);
void declare_logs_flags(CLI::App& app);
void declare_repro_flags(CLI::App& app);

}  // namespace coord
