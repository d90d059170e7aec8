// A pod of `--kubernetes`, in the API's JSON: what coord asks for, and what the cluster reports.
#pragma once

#include <map>

#include "coordinator/nodes/node_source.h"

namespace coord {

inline constexpr std::string_view kAgentContainer = "agent";
// All pods of a run have the same value of this label.
inline constexpr std::string_view kRunLabel = "coord/run";

// For the start script. The pod ends with the process whose id this writes.
inline constexpr std::string_view kPodPrelude = R"sh(
echo $$ >/coord/agent.pid
set -- "$@" "--address=$COORD_POD_ADDRESS" "--label=$COORD_POD_MACHINE"
unset COORD_POD_ADDRESS COORD_POD_MACHINE
# A privileged container also sees the GPUs of other pods.
case $NVIDIA_VISIBLE_DEVICES in GPU-* | MIG-*)
  export CUDA_VISIBLE_DEVICES="${CUDA_VISIBLE_DEVICES-$NVIDIA_VISIBLE_DEVICES}" ;;
esac
)sh";

// The settings that a template may replace or, with null, remove. It has no lists, which a merge
// patch would replace whole.
std::string pod_defaults();

// Adds the agent's container and volumes to those defaults, after the template was merged into
// them.
Result<std::string> complete_pod(std::string_view merged, const PodOptions& options,
                                 const std::string& run);

// Empty unless the pod names one.
std::string namespace_of_pod(std::string_view pod);

// A list with a copy of the pod for each name, for `kubectl create`.
std::string named_pods(std::string_view pod, const Strings& names);

struct PodStatus {
  enum class Phase {
    Pending,
    Running,
    Ended,      // Or it can never start.
    TakenAway,  // Deleted, evicted or preempted.
  };
  Phase phase = Phase::Pending;
  std::string reason;  // May be empty.
  std::string machine;
};

// From `kubectl get pods --output=json`, by name.
Result<std::map<std::string, PodStatus>> read_pod_list(std::string_view text);

}  // namespace coord
