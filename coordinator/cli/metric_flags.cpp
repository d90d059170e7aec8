#include "coordinator/cli/flags.h"

namespace coord {

void add_metric_flags(CLI::App& /*app*/, MetricOptions& /*options*/) {}

}  // namespace coord
