#include "coordinator/cli/flags.h"
#include "coordinator/store/baseline_file.h"

namespace coord {

void add_metric_flags(CLI::App& app, MetricOptions& options) {
  add_value(app, "--baseline", "FILE", "Fail metrics that are worse than in this file",
            [&options](const std::string& file) -> Result<> {
              if (file.empty()) return fail("the value is empty");
              auto baseline = read_baseline(file);
              if (!baseline) return fail("{}; --save-baseline makes one", baseline.error().message);
              options.baseline_file = file;
              options.baseline = std::move(*baseline);
              return {};
            });
  add_save_baseline_flag(app, options);
}

void add_save_baseline_flag(CLI::App& app, MetricOptions& options) {
  add_value(app, "--save-baseline", "FILE", "Save the metrics of passing shards in this file",
            [&options](const std::string& file) -> Result<> {
              if (file.empty()) return fail("the value is empty");
              // Check the file now, and not after hours of measuring.
              if (const auto old = read_baseline_to_update(file); !old)
                return fail("{}; repair it, or name a new file", old.error().message);
              std::error_code error;
              options.save_baseline = fs::weakly_canonical(fs::absolute(file, error), error);
              if (error) return fail("can't use {}: {}", quote(file), error.message());
              return {};
            });
}

}  // namespace coord
