// `--kubernetes`: coord creates plain pods, and starts an agent in each through `kubectl exec`,
// which also carries the agent's traffic. A pod that is taken away gets a successor.
#include <fcntl.h>
#include <poll.h>

#include <algorithm>

#include "common/base/hash.h"
#include "coordinator/nodes/fleet.h"
#include "coordinator/nodes/kubectl.h"

namespace coord {
namespace {

// How often the cluster is asked about the pods: while one is on its way, and otherwise.
constexpr Duration kEagerLooks = std::chrono::milliseconds(500);
constexpr Duration kCalmLooks = std::chrono::seconds(15);
// A test that makes the kubelet evict its pod must not do so for ever.
constexpr int kMostSuccessors = 10;

// One of the N pods that the run asked for, and in time its successors.
struct PodSlot {
  enum class Stage { Uncreated, Pending, Serving, AgentEnded, GivenUp };

  std::string name;
  Stage stage = Stage::Uncreated;
  std::string reason;  // Why it is not serving.
  bool agent_has_run = false;
  int successors = 0;
};

struct PodSurvey {
  std::string creation_error;
  Result<std::map<std::string, PodStatus>> pods;
};

NodeOptions for_pods(NodeOptions options) {
  options.tunnel = true;
  if (options.simulate) options.pods.count = static_cast<int>(options.simulate->names.size());
  if (options.simulate_gpus) options.pods.gpus = 0;
  return options;
}

class KubernetesNodes final : public NodeSource {
 public:
  explicit KubernetesNodes(NodeOptions options)
      : options_(for_pods(std::move(options))), fleet_(options_) {}

  Result<Socket> listen() override {
    auto kubectl = Kubectl::open(options_.pods, run_);
    COORD_TRY(kubectl);
    kubectl_ = std::move(*kubectl);
    return fleet_.listen();
  }

  Result<> start_agents() override {
    auto cleaner = Client::start(kubectl_.clean_up_command(), current_environment());
    COORD_TRY(cleaner);
    cleaner_ = std::move(*cleaner);
    std::string prelude(kPodPrelude);
    // Without a request for GPUs, NVIDIA's runtime gives a CUDA image all of the machine's.
    if (options_.pods.gpus == 0 && !options_.simulate_gpus)
      prelude += "export CUDA_VISIBLE_DEVICES=\n";
    const auto command = [this](const std::string& pod, const Strings& argv) {
      return kubectl_.exec_command(pod, argv);
    };
    COORD_TRY(fleet_.start({}, {command, current_environment(), std::move(prelude)}));
    for (int pod = 0; pod < options_.pods.count; ++pod) slots_.push_back({next_name()});
    return {};
  }

  void watch(Poller& poller) override {
    fleet_.watch(poller);
    poller.watch(worker_.fd());
    if (!slots_.empty() && worker_.idle()) poller.wake_in(next_look() - monotonic_now());
  }

  News news(bool child_ended) override {
    news_ = fleet_.news(child_ended);
    for (const Exit& exit : news_.exits) {
      const auto slot = std::ranges::find(slots_, exit.name, &PodSlot::name);
      if (slot == slots_.end() || slot->stage != Stage::Serving) continue;
      slot->stage = Stage::AgentEnded;
      slot->reason = exit.reason;
      slot->agent_has_run = exit.had_started;
    }
    worker_.deliver();
    if (!slots_.empty() && worker_.idle() && monotonic_now() >= next_look()) look();
    return std::exchange(news_, {});
  }

  [[nodiscard]] std::string progress(const State& state) const override {
    const auto joined = losses_by_name(state);
    const auto has_joined = [&](const PodSlot& slot) { return joined.contains(slot.name); };
    std::string text = fmt::format("{} of {} joined", std::ranges::count_if(slots_, has_joined),
                                   count_of(slots_.size(), "pod"));
    const auto late = std::ranges::find_if_not(slots_, has_joined);
    if (late != slots_.end() && !late->reason.empty())
      text += fmt::format(" ({}: {})", late->name, late->reason);
    return text;
  }

  [[nodiscard]] Roster roster(const State& state) const override {
    const Roster roster = is_any_on_its_way() ? Roster::Gathering : fleet_.roster(state);
    // The others go on while a successor comes.
    return roster == Roster::Gathering && has_lost_a_pod(state) ? Roster::Open : roster;
  }

  void shut_down(Duration limit) override {
    const Duration deadline = monotonic_now() + limit;
    slots_.clear();
    fleet_.shut_down(limit);
    if (!cleaner_) return;
    cleaner_->input.close();
    while (!cleaner_->has_ended() && monotonic_now() < deadline) poll(nullptr, 0, 10);
    if (cleaner_->has_succeeded() || !may_have_pods_) return;
    fmt::print(stderr, "warning: the run's pods may still be there\n  hint: {}\n",
               one_line(kubectl_.clean_up_line()));
  }

 private:
  using Stage = PodSlot::Stage;

  static bool has_lost_a_pod(const State& state) {
    return std::ranges::any_of(state.nodes, [](const Node& node) {
      return !node.from_earlier && node.lost && !node.info.host.empty();
    });
  }

  std::string next_name() { return fmt::format("coord-{}-{}", run_, ++pods_named_); }

  [[nodiscard]] bool is_any_on_its_way() const {
    return std::ranges::any_of(slots_, [](const PodSlot& slot) {
      return slot.stage != Stage::Serving && slot.stage != Stage::GivenUp;
    });
  }

  [[nodiscard]] Duration next_look() const {
    return looked_at_ + (is_any_on_its_way() || !unwanted_.empty() ? kEagerLooks : kCalmLooks);
  }

  void look() {
    Strings wanted;
    for (const PodSlot& slot : slots_) {
      if (slot.stage == Stage::Uncreated) wanted.push_back(slot.name);
    }
    // The cleaner must not begin while pods are still being created.
    const auto held = std::make_shared<Fd>(
        wanted.empty() ? -1 : fcntl(cleaner_->input.get(), F_DUPFD_CLOEXEC, 0));
    worker_.post([this, kubectl = kubectl_, wanted, unwanted = std::exchange(unwanted_, {}), held] {
      if (!unwanted.empty()) (void)kubectl.delete_pods(unwanted);
      const Result<> created = wanted.empty() ? Result<>() : kubectl.create_pods(wanted, *held);
      held->close();
      const PodSurvey survey{created ? "" : created.error().message, kubectl.list_pods()};
      return [this, survey] { take(survey); };
    });
  }

  void take(const PodSurvey& survey) {
    const bool is_first = std::exchange(looked_at_, monotonic_now()) == Duration{};
    if (is_first && (!survey.creation_error.empty() || !survey.pods)) {
      news_.stop =
          "Kubernetes gave no pods: " +
          (survey.creation_error.empty() ? survey.pods.error().message : survey.creation_error);
      for (PodSlot& slot : slots_) slot.stage = Stage::GivenUp;
    }
    if (is_first)
      may_have_pods_ = !survey.pods ? survey.creation_error.empty() : !survey.pods->empty();
    for (PodSlot& slot : slots_) {
      if (slot.stage == Stage::GivenUp) continue;
      if (!survey.pods) {
        if (slot.stage != Stage::Serving) tell_wait(slot, survey.pods.error().message);
      } else if (const auto pod = survey.pods->find(slot.name); pod != survey.pods->end()) {
        follow(slot, pod->second);
      } else if (slot.stage != Stage::Uncreated) {
        replace(slot, "it was deleted");
      } else {
        // A quota may still count the pod that this one follows.
        tell_wait(slot, survey.creation_error);
      }
    }
  }

  void follow(PodSlot& slot, const PodStatus& status) {
    using enum PodStatus::Phase;
    if (status.phase == TakenAway) return replace(slot, status.reason);
    if (slot.stage == Stage::Serving) return;
    if (slot.stage == Stage::AgentEnded) {
      const std::string reason = status.phase == Ended ? status.reason : slot.reason;
      return slot.agent_has_run ? replace(slot, reason) : give_up(slot);
    }
    if (status.phase == Ended) {
      news_.exits.push_back({slot.name, "its pod can't run: " + status.reason});
      give_up(slot);
    } else if (status.phase == Running) {
      news_.remarks.push_back(fmt::format("{}: runs on {}", slot.name, status.machine));
      slot.stage = Stage::Serving;
      slot.reason.clear();
      fleet_.add(slot.name);
    } else {
      slot.stage = Stage::Pending;
      tell_wait(slot, status.reason);
    }
  }

  // The kubelet alternates between two reasons for an image that it can't pull.
  void tell_wait(PodSlot& slot, const std::string& reason) {
    if (reason.empty()) return;
    slot.reason = reason;
    const std::string line = fmt::format("{}: pending: {}", slot.name, reason);
    if (reason != "ContainerCreating" && told_.insert(line).second) news_.remarks.push_back(line);
  }

  void give_up(PodSlot& slot) {
    unwanted_.push_back(slot.name);
    slot.stage = Stage::GivenUp;
  }

  void replace(PodSlot& slot, const std::string& reason) {
    fleet_.dismiss(slot.name, "its pod is gone: " + reason);
    give_up(slot);
    const std::string old = slot.name;
    if (slot.successors < kMostSuccessors)
      slot = {.name = next_name(), .successors = slot.successors + 1};
    news_.remarks.push_back(fmt::format("{}: {}; {} takes its place", old, reason,
                                        slot.name != old ? slot.name : "no further pod"));
  }

  NodeOptions options_;
  std::string run_ = random_token().substr(0, 8);
  Fleet fleet_;
  Kubectl kubectl_;
  std::optional<Client> cleaner_;
  std::vector<PodSlot> slots_;
  Strings unwanted_;  // Pods to delete at the next look.
  int pods_named_ = 0;
  bool may_have_pods_ = true;  // False if the cluster refused them all.
  Duration looked_at_{};
  std::set<std::string> told_;
  News news_;
  Worker worker_;
};

}  // namespace

std::unique_ptr<NodeSource> kubernetes_nodes(NodeOptions options) {
  return std::make_unique<KubernetesNodes>(std::move(options));
}

}  // namespace coord
