// What the attempts of a session share.
#pragma once

#include "agent/attempt/local_attempt.h"
#include "agent/core/session_machine.h"
#include "agent/leases/gpu_leases.h"
#include "agent/preload/preloader.h"
#include "agent/process/keepers.h"
#include "common/base/masking.h"
#include "common/os/worker.h"
#include "common/wire/link.h"

namespace coord {

struct SessionHost {
  const AgentNode& agent_node;
  Keepers& keepers;
  Worker& worker;
  GpuLeases& gpu_leases;
  NodeCondition& condition;
  SessionMachine& session;
  const Link& link;
  Welcome run;
  Preloader preloader{keepers, agent_node.scratch->path()};
  Masker masker{};                                   // Of the run's secrets.
  std::map<std::string, DockerRemedies> remedies{};  // By image.
};

}  // namespace coord
