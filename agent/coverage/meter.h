// How an attempt's processes are measured, and how their data is gathered.
#pragma once

#include <memory>
#include <optional>

#include "agent/frameworks/runner.h"

namespace coord {

struct Measurement {
  fs::path file;        // What the processes executed, for the coordinator. Empty if none said.
  std::string failure;  // Why the tool could not measure.
};

class Meter {
 public:
  virtual ~Meter() = default;
  // Once for each rank, after its runner has prepared it.
  virtual Result<> prepare(Launch& launch, int rank) = 0;
  // A process that reads the counters, once the test's processes are gone. May block.
  virtual std::optional<Launch> harvest() = 0;
  // May block.
  virtual Measurement gather() = 0;
};

// Null if the shard measures nothing. Changes `context.base`, so that the processes which aren't
// measured leave no counters in the build tree. `context` must outlive the meter.
std::unique_ptr<Meter> make_meter(AttemptContext& context);
// For Role::Analysis: finds the lines that no test reached.
std::unique_ptr<Runner> make_analysis(const AttemptContext& context);

}  // namespace coord
