#include "coordinator/nodes/pod.h"

#include <algorithm>

#include "common/base/json.h"

namespace coord {
namespace {

// The user is `nobody`, whom most images know. Without one, an image that runs as root is refused.
constexpr std::string_view kPodDefaults = R"({
  "apiVersion": "v1",
  "kind": "Pod",
  "metadata": {"name": "coord", "labels": {"app.kubernetes.io/name": "coord"}},
  "spec": {
    "automountServiceAccountToken": false,
    "enableServiceLinks": false,
    "terminationGracePeriodSeconds": 5,
    "securityContext": {
      "runAsNonRoot": true, "runAsUser": 65534, "runAsGroup": 65534,
      "seccompProfile": {"type": "RuntimeDefault"}
    }
  }
})";

constexpr std::string_view kContainerDefaults = R"({
  "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}
})";

// The usual 64 MiB of /dev/shm are too little for NCCL and MPI.
constexpr std::string_view kPodLists = R"({
  "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
  "volumes": [{"name": "coord-home", "emptyDir": {}},
              {"name": "coord-shm", "emptyDir": {"medium": "Memory"}}],
  "volumeMounts": [{"name": "coord-home", "mountPath": "/coord"},
                   {"name": "coord-shm", "mountPath": "/dev/shm"}],
  "env": [{"name": "HOME", "value": "/coord"},
          {"name": "XDG_CACHE_HOME", "value": "/coord/.cache"},
          {"name": "COORD_POD_ADDRESS", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
          {"name": "COORD_POD_MACHINE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}]
})";

// The pod's first process. It gives the GPUs back when the agent has gone, as the agent does when
// its connection to coord closes, or when no agent has come for two minutes. Kubernetes would
// replace $(NAME) in it, and make one $ of two.
constexpr std::string_view kPodCommand = R"sh(trap 'exit 143' TERM
pause() { sleep 1 & wait $!; }
seconds=0
until [ -s /coord/agent.pid ]; do
  [ $((seconds += 1)) -le 120 ] || exit 1
  pause
done
read -r agent </coord/agent.pid
while kill -0 "$agent" 2>/dev/null; do pause; done)sh";

// Those entries of `own` whose `key` the template hasn't used.
void add_entries(Json& list, const Json& own, const char* key) {
  for (const Json& entry : own) {
    const auto is_same = [&](const Json& one) { return one.value(key, Json()) == entry.at(key); };
    if (std::none_of(list.begin(), list.end(), is_same)) list.push_back(entry);
  }
}

// The template's container with that name, or else its first.
Json& agent_container(Json& containers) {
  if (containers.empty()) containers.push_back(Json::object());
  const auto named = std::find_if(containers.begin(), containers.end(), [](const Json& one) {
    return one.value("name", "") == kAgentContainer;
  });
  return named != containers.end() ? *named : containers.at(0);
}

// A template may ask for another kind, such as amd.com/gpu or nvidia.com/mig-1g.10gb.
void ask_for_gpus(Json& container, int count) {
  if (count == 0) return;
  Json& limits = container["resources"]["limits"];
  std::string resource = "nvidia.com/gpu";
  for (const auto& limit : limits.items()) {
    if (limit.key().ends_with("/gpu") || limit.key().starts_with("nvidia.com/"))
      resource = limit.key();
  }
  limits[resource] = count;
  // A request for a GPU must equal its limit, which it does by default.
  if (Json& resources = container["resources"]; resources.contains("requests"))
    resources["requests"].erase(resource);
}

// So that `nodes: 2` means two machines where the cluster has them.
Json spread_over_machines(const std::string& run) {
  Json term{{"topologyKey", "kubernetes.io/hostname"}};
  term["labelSelector"]["matchLabels"][std::string(kRunLabel)] = run;
  return Json{{"weight", 1}, {"podAffinityTerm", term}};
}

std::string text_at(const Json& json, const char* pointer) {
  return json.value(Json::json_pointer(pointer), "");
}

// "Unschedulable: 0/3 nodes are available"
std::string reason_in(const Json& state) {
  const std::string reason = state.value("reason", "");
  const std::string message(trim(state.value("message", "")));
  return reason.empty() || message.empty() ? reason + message : reason + ": " + message;
}

Json list_at(const Json& json, const char* pointer) {
  return json.value(Json::json_pointer(pointer), Json::array());
}

// What keeps a container from running, if anything does.
std::optional<PodStatus> container_obstacle(const Json& container) {
  using enum PodStatus::Phase;
  const Json state = container.value("state", Json::object());
  if (state.contains("waiting")) {
    const std::string word = text_at(state, "/waiting/reason");
    const bool is_final = word == "InvalidImageName" || word == "ErrImageNeverPull";
    return PodStatus{is_final ? Ended : Pending, reason_in(state.at("waiting"))};
  }
  if (!state.contains("terminated")) return std::nullopt;
  const int code = state.at("terminated").value("exitCode", 0);
  if (code == 0 && container.value("name", "") != kAgentContainer) return std::nullopt;
  return PodStatus{Ended, fmt::format("{} (code {})", reason_in(state.at("terminated")), code)};
}

PodStatus status_of_pod(const Json& pod) {
  using enum PodStatus::Phase;
  std::string unscheduled;
  for (const Json& condition : list_at(pod, "/status/conditions")) {
    const std::string fact = condition.value("type", "") + "=" + condition.value("status", "");
    if (fact == "DisruptionTarget=True") return {TakenAway, reason_in(condition)};
    if (fact == "PodScheduled=False") unscheduled = reason_in(condition);
  }
  if (!text_at(pod, "/metadata/deletionTimestamp").empty()) return {TakenAway, "it was deleted"};
  const std::string phase = text_at(pod, "/status/phase");
  // The kubelet has evicted it, or found that it had no room after all.
  if (phase == "Failed" && !text_at(pod, "/status/reason").empty())
    return {TakenAway, reason_in(pod.at("status"))};
  for (const Json& container : list_at(pod, "/status/initContainerStatuses")) {
    if (auto obstacle = container_obstacle(container)) return *obstacle;
  }
  for (const Json& container : list_at(pod, "/status/containerStatuses")) {
    if (container.value("name", "") == kAgentContainer)
      return container_obstacle(container).value_or(PodStatus{Running});
  }
  return {phase == "Failed" || phase == "Succeeded" ? Ended : Pending, unscheduled};
}

}  // namespace

std::string pod_defaults() { return std::string(kPodDefaults); }

Result<std::string> complete_pod(std::string_view merged, const PodOptions& options,
                                 const std::string& run) try {
  auto pod = parse_json(merged);
  COORD_TRY(pod);
  for (const auto& member : pod->items()) {
    if (!contains(Strings{"apiVersion", "kind", "metadata", "spec"}, member.key()))
      return fail("a Pod has no {}", quote(member.key()));
  }
  if (pod->at("kind") != "Pod") return fail("its kind is {}", json_text(pod->at("kind")));
  (*pod)["metadata"]["labels"][std::string(kRunLabel)] = run;
  const Json lists = Json::parse(kPodLists);
  Json& spec = (*pod)["spec"];
  spec["restartPolicy"] = "Never";
  add_entries(spec["tolerations"], lists.at("tolerations"), "key");
  add_entries(spec["volumes"], lists.at("volumes"), "name");
  spec["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"].push_back(
      spread_over_machines(run));

  Json& agent = agent_container(spec["containers"]);
  Json container = Json::parse(kContainerDefaults);
  // The API refuses a privileged container that may not gain privileges.
  if (agent.value(Json::json_pointer("/securityContext/privileged"), false))
    container = Json::object();
  container.merge_patch(agent);
  container["name"] = kAgentContainer;
  container["image"] = options.image;
  container["command"] = {"/bin/sh", "-c", kPodCommand};
  container.erase("args");
  add_entries(container["volumeMounts"], lists.at("volumeMounts"), "mountPath");
  add_entries(container["env"], lists.at("env"), "name");
  ask_for_gpus(container, options.gpus);
  agent = std::move(container);
  return json_text(*pod);
} catch (const Json::exception& error) {
  return fail("a value has the wrong type: {}", error.what());
}

std::string namespace_of_pod(std::string_view pod) {
  const Json name = Json::parse(pod).at("metadata").value("namespace", Json());
  return name.is_string() ? name.get<std::string>() : "";
}

std::string named_pods(std::string_view pod, const Strings& names) {
  Json list{{"apiVersion", "v1"}, {"kind", "List"}};
  Json copy = Json::parse(pod);
  for (const std::string& name : names) {
    copy["metadata"]["name"] = name;
    list["items"].push_back(copy);
  }
  return json_text(list);
}

Result<std::map<std::string, PodStatus>> read_pod_list(std::string_view text) try {
  const auto list = parse_json(text);
  COORD_TRY(list);
  std::map<std::string, PodStatus> pods;
  for (const Json& pod : list->at("items")) {
    PodStatus& status = pods[text_at(pod, "/metadata/name")] = status_of_pod(pod);
    status.machine = text_at(pod, "/spec/nodeName");
  }
  return pods;
} catch (const Json::exception& error) {
  return fail("kubectl printed no list of pods: {}", error.what());
}

}  // namespace coord
