// Reads a shard's metrics on one node: from its ranks' output, and from $COORD_OUT.
#pragma once

#include "agent/process/site.h"

namespace coord {

class Gauges {
 public:
  explicit Gauges(const Site& site) : site_(site) {}
  void on_output(int rank, std::string_view bytes);
  // May block.
  Readings conclude();

 private:
  const Site& site_;
};

}  // namespace coord
