#include "agent/metrics/gauges.h"

namespace coord {

void Gauges::on_output(int /*rank*/, std::string_view /*bytes*/) {}

Readings Gauges::conclude() {
  (void)site_;
  return {};
}

}  // namespace coord
