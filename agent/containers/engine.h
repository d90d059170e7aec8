// What Docker, Podman or Apptainer is told. No command holds a variable's value: the container runs
// only a keeper, which gets the attempt's processes and their variables through a socket.
#pragma once

#include "agent/containers/accounts.h"
#include "agent/process/attempt_context.h"

namespace coord {

// What only a first container of an image can show. With these, it is started once more.
struct DockerRemedies {
  bool keeps_memlock = false;        // The daemon may not raise that limit.
  std::optional<Accounts> accounts;  // The image's, if they lack the agent's user.
};

struct ContainerPlan {
  Engine engine = Engine::Docker;
  std::string image;
  std::string name;
  fs::path socket;  // Where its keeper calls.
  Launch run;
  std::optional<Launch> remove;  // None if the container is only the client's descendants.
  // Whether each remedy would change anything.
  bool raises_memlock = false;
  bool may_add_user = false;
};

// `env` is the engine's own. May block.
Result<ContainerPlan> plan_container(const AttemptContext& context, const NodeInfo& node,
                                     Environment env, const DockerRemedies& remedies);

// A folder for $HOME, where the image has none for the user.
Result<fs::path> make_container_home(const AttemptContext& context);

// Gives the GPUs the ids that they have in the container.
void number_gpus_inside(AttemptContext& context, Engine engine);

}  // namespace coord
