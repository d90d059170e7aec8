// What the manifest's `container` says.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/fields.h"
#include "common/model/node_text.h"

namespace coord {

enum class Engine { Docker, Podman, Apptainer };
COORD_ENUM_NAMES(Engine, "docker", "podman", "apptainer")

struct Mount {
  NodeText source;  // Relative to the root, or absolute.
  NodeText target;  // Empty: the same path as on the node.
  bool read_only = false;

  COORD_FIELDS(source, target, read_only)
};

// Where all of an attempt's processes on one node run.
struct ContainerSpec {
  std::string image;
  std::optional<Engine> engine;  // None: whichever the node has.
  std::vector<Mount> mounts;
  std::vector<NodeText> args;  // For the engine's `run`.

  COORD_FIELDS(image, engine, mounts, args)
};

}  // namespace coord
