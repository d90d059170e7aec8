// Reads a shard's metrics on one node: from its ranks' output, and from $COORD_OUT.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include "common/base/result.h"

#include "agent/metrics/last_match.h"
#include "agent/process/attempt_context.h"

namespace coord {

class Gauges {
 public:
  explicit Gauges(const AttemptContext& context);
  void on_output(int rank, std::string_view bytes);
  // May block.
  Readings conclude();

 private:
  struct Gauge {
    std::string name;
    Pattern pattern;
    std::map<int, LastMatch> ranks;
  };

  void read_input_file(Readings& readings) const;

  const AttemptContext& context_;
  std::vector<Gauge> gauges_;
};

// Each member as text. Takes the bare NaN and Infinity that Python writes, so that they fail by
// name.
Result<std::map<std::string, std::string>> parse_metrics_input(std::string_view text);

}  // namespace coord
