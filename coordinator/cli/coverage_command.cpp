#include "coordinator/cli/commands.h"
#include "coordinator/cli/flags.h"

namespace coord {

void add_coverage_flags(CLI::App& /*app*/, CoverageOptions& /*options*/) {}

int coverage_command(int /*argc*/, char** /*argv*/) { return kUsageExitCode; }

}  // namespace coord
