#include "coordinator/core/recorder.h"

#include "common/base/check.h"

namespace coord {

void Recorder::record(Event event) {
  if (std::holds_alternative<NodeJoined>(event) || std::holds_alternative<NodeLost>(event) ||
      std::holds_alternative<NodeChanged>(event) || std::holds_alternative<Quarantined>(event) ||
      std::holds_alternative<Drained>(event))
    ++node_changes_;
  const Result<> applied = apply(state_, step_.entries.emplace_back(Entry{now_, std::move(event)}));
  COORD_CHECK(applied.has_value(), applied.error().message.c_str());
}

}  // namespace coord
