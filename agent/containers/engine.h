// What Docker or Podman is told. Neither command holds a variable's value: the container runs only
// a keeper, which gets the attempt's processes and their variables through a socket.
#pragma once

#include "agent/process/attempt_context.h"

namespace coord {

struct ContainerPlan {
  std::string engine;  // Its name.
  std::string image;
  std::string name;
  fs::path socket;  // Where its keeper calls.
  Launch run;
  Launch remove;
};

// `env` is the engine's own. May block.
Result<ContainerPlan> plan_container(const AttemptContext& context, const NodeInfo& node,
                                     Environment env);

// Gives the GPUs the ids that they have in the container.
void number_gpus_inside(AttemptContext& context);

}  // namespace coord
