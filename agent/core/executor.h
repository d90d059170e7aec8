// Where an attempt's processes run: under a keeper, in a container, or forked from a server that
// has done their imports. It answers by calling the AttemptMachine, at once or later.
#pragma once

#include "agent/core/lifecycle.h"

namespace coord {

class Executor {
 public:
  virtual ~Executor() = default;

  // Before the harness prepares, which needs the variables of a container. The answer is `opened`.
  virtual void open() = 0;
  // After the harness has prepared, when the test's command is known. The answer is `warmed_up`.
  virtual void warm_up() = 0;
  // The attempt was stopped, so `open` and `warm_up` should answer as soon as they can.
  virtual void stop_waiting() = 0;

  // The answer is `stage_ended`, or `rank_ended` for each rank that it starts itself.
  virtual void run(const RunStage& order) = 0;
  // The answer is `cleared`.
  virtual void clear(Duration grace) = 0;
  // The attempt's processes can't be cleared, and are given up.
  virtual void drop() = 0;

  // Nothing more will run.
  virtual void close() = 0;
  [[nodiscard]] virtual bool is_closed() const = 0;
  virtual Strings take_warnings() = 0;
};

}  // namespace coord
