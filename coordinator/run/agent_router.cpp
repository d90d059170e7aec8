#include "coordinator/run/agent_router.h"

#include "coordinator/run/preemption.h"
#include "coordinator/store/layout.h"

namespace coord {

AgentRouter::AgentRouter(Coordinator& core, RunWriter& writer, Console& console,
                         Provisions provisions, Socket socket, Welcome welcome, NodeSource& nodes)
    : core_(core),
      writer_(writer),
      console_(console),
      provisions_(std::move(provisions)),
      logs_(writer, provisions_.secrets()),
      socket_(std::move(socket)),
      hub_([this](const std::string& route,
                  Envelope envelope) { socket_.send(route, std::move(envelope)); },
           provisions_.complete(std::move(welcome), core.state().run.rules, writer.path()), *this),
      nodes_(nodes) {}

void AgentRouter::receive(Duration now) {
  // So that a flood of arrivals doesn't keep the loop from its timers.
  constexpr int kArrivalsInOneGo = 1000;
  now_ = now;
  if (packer_) packer_->deliver();
  for (int taken = 0; taken < kArrivalsInOneGo; ++taken) {
    std::optional<Arrival> arrival = socket_.receive();
    if (!arrival) {
      for (const std::string& refusal : socket_.take_refusals()) hub_.notice(refusal);
      return hub_.drop_silent(now);
    }
    hub_.receive(arrival->route, std::move(arrival->envelope), now);
  }
}

void AgentRouter::send(Send send, std::string bytes) {
  const AttemptId attempt = attempt_of(send.message);
  if (attempt <= writer_.last_attempt()) {
    hub_.send(send.node, send.message, std::move(bytes));
  } else {
    held_.emplace_back(std::move(send), std::move(bytes));
  }
}

void AgentRouter::release_sends() {
  for (auto& [held, bytes] : std::exchange(held_, {})) {
    const AttemptId attempt = attempt_of(held.message);
    if (attempt <= writer_.last_attempt() || !writer_.has_lost_journal()) {
      // Unless it has ended meanwhile, with its node or with the run.
      if (core_.state().running.contains(attempt)) send(std::move(held), std::move(bytes));
    } else {
      core_.receive(held.node, Report{attempt, {.ending = Ending::Refused}});
    }
  }
}

void AgentRouter::watch(Poller& poller, Duration now) {
  if (packer_) poller.watch(packer_->fd());
  poller.wake_in(hub_.flush(now) - now);
  socket_.watch(poller);
}

void AgentRouter::agent_exited(const std::string& name, const std::string& reason) {
  hub_.drop(name, reason);
  const State& state = core_.state();
  const auto known = state.node_names.find(name);
  if (state.stopping ||
      (known != state.node_names.end() && !state.nodes[known->second].from_earlier))
    return;
  // An agent that never joined is added as a lost node. It then shows in the results, and
  // --allow-unfit can't skip the shards that needed it.
  on_join({.node = {.name = name, .inventory = {.faulty = true}}, .fault = reason}, {});
}

bool AgentRouter::tear_down(Duration now, Duration patience) {
  const State& state = core_.state();
  if (!tearing_down_) {
    tearing_down_.emplace();
    prepared_at_ = now;
    const NodeRules& rules = state.run.rules.nodes;
    const bool has_hooks = !rules.setup.empty() || !rules.teardown.empty();
    for (NodeIndex node = 0; has_hooks && node < state.nodes.size(); ++node) {
      if (state.nodes[node].lost) continue;
      tearing_down_->insert(node);
      hub_.send(node, TearDown{});
    }
  }
  if (now - prepared_at_ < patience) return tearing_down_->empty();
  give_up_teardown("was silent for the --wait of " + format_duration(patience));
  return true;
}

void AgentRouter::give_up_teardown(const std::string& why) {
  const State& state = core_.state();
  if (!tearing_down_ || state.run.rules.nodes.teardown.empty()) return;
  for (const NodeIndex node : std::exchange(*tearing_down_, {}))
    on_notice(fmt::format("on {}, `teardown` {}", state.nodes[node].info.name, why));
}

std::string AgentRouter::preparations() const {
  const Strings names = hub_.preparing();
  return names.empty() ? "" : "; getting ready: " + shorten(join(names, ", "), 200);
}

Hub::NodeNumber AgentRouter::on_join(Join join, const Hello& hello) {
  const std::string name = join.node.name;
  if (const auto shipped = shipped_bytes_.extract(name); shipped && join.fault.empty())
    console_.say(
        fmt::format("Shipped {} KiB to {}\n", (shipped.mapped() + 1023) / 1024, one_line(name)));
  const NodeIndex node =
      core_.node_joined(std::move(join.node), join.has_copy, nodes_.is_local() ? hello.pid : 0);
  if (!join.fault.empty())
    core_.node_lost(node, explain(Hook::Setup, name, provisions_.secrets().masked(join.fault)), {});
  return node;
}

void AgentRouter::on_loss(Hub::NodeNumber node, const std::string& reason, Duration hold) {
  if (tearing_down_) tearing_down_->erase(node);
  for (const auto& [attempt, shard] : core_.state().running) logs_.finish(attempt, node);
  const std::string preemption = stop_if_preempted(core_, nodes_);
  core_.node_lost(node, preemption.empty() ? secrets().masked(reason) : preemption, hold);
}

void AgentRouter::on_message(Hub::NodeNumber node, Message message, std::string_view bytes) {
  secrets().hide_in(message, core_.state());
  if (const auto* chunk = std::get_if<FileChunk>(&message))
    return logs_.take(core_.state(), node, *chunk, bytes);
  if (auto* wanted = std::get_if<ArtifactSizes>(&message))
    return on_artifact_sizes(node, std::move(*wanted));
  if (const auto* notice = std::get_if<Notice>(&message)) {
    return hub_.notice(fmt::format("on {}, {}", core_.state().nodes[node].info.name, notice->text));
  }
  if (!excuse_if_preempted(message, core_, nodes_)) return;
  if (const auto* report = std::get_if<Report>(&message)) logs_.finish(report->attempt, node);
  if (const auto* done = std::get_if<TornDown>(&message)) {
    const std::string& name = core_.state().nodes[node].info.name;
    if (tearing_down_ && tearing_down_->erase(node) > 0 && !done->failure.empty())
      on_notice(
          one_line(fmt::format("on {}, {}", name, explain(Hook::Teardown, name, done->failure))));
    return;
  }
  core_.receive(node, std::move(message));
}

void AgentRouter::on_artifact_sizes(NodeIndex node, ArtifactSizes wanted) {
  const State& state = core_.state();
  const Attempt* attempt = state.running_attempt(wanted.attempt);
  if (attempt == nullptr) return;
  writer_.find_room(std::move(wanted), state.spec_of(attempt->turn).logs.max_bytes,
                    [this, node](const ArtifactRoom& room) { hub_.send(node, room); });
}

void AgentRouter::on_fetch(const Hub::Guest& guest, std::string request) {
  prepared_at_ = now_;
  if (!packer_) {
    packer_.emplace();
    shipper_ = std::make_shared<Shipper>(core_.state().run.rules, writer_.path());
  }
  packer_->post([this, guest, shipper = shipper_, request = std::move(request)] {
    Result<std::string> answer = shipper->answer(request);
    return
        [this, guest, parcel = std::move(answer), warnings = shipper->take_warnings()]() mutable {
          for (const std::string& warning : warnings) on_notice(warning);
          shipped_bytes_[guest.name] += parcel ? parcel->size() : 0;
          const Delivery delivery{parcel ? "" : parcel.error().message};
          hub_.deliver(guest, delivery, std::move(parcel).value_or(""));
        };
  });
}

void AgentRouter::on_hook_output(const Hub::Guest& guest, HookOutput output,
                                 std::string_view bytes) {
  constexpr std::size_t kTailBytes = 4000;
  logs_.take(guest.name, output, bytes);
  std::string& tail = hook_tails_[hook_log(output.hook, guest.name)] += bytes;
  tail.erase(0, tail.size() - std::min(tail.size(), kTailBytes));
  // What a server that `setup` started prints is no progress.
  if (output.has_returned) return;
  prepared_at_ = now_;
  const Duration patience =
      std::min<Duration>(core_.state().run.request.wait, std::chrono::minutes(1));
  Duration& mentioned =
      hooks_mentioned_.try_emplace({guest.session, output.hook}, now_).first->second;
  if (now_ - mentioned >= patience) {
    mentioned = now_;
    console_.say(
        fmt::format("`{}` still runs on {}; see {}\n", name_of(output.hook), one_line(guest.name),
                    one_line((writer_.path() / hook_log(output.hook, guest.name)).native())));
  }
}

void AgentRouter::on_notice(const std::string& text) {
  core_.add_problem({.text = secrets().masked(text)});
}

std::string AgentRouter::explain(Hook hook, const std::string& node, const std::string& failure) {
  const fs::path log = hook_log(hook, node);
  constexpr std::size_t kTailLines = 20;
  std::string tail = provisions_.secrets().masked(std::exchange(hook_tails_[log], {}));
  if (tail.ends_with('\n')) tail.pop_back();
  if (tail.empty()) return failure;
  const std::vector<std::string_view> lines = split(tail, '\n');
  std::string text = fmt::format("The end of `{}` on {}:\n", name_of(hook), one_line(node));
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), kTailLines)))
    text += fmt::format("    | {}\n", printable(line));
  console_.say(text);
  return fmt::format("{}; see {}", failure, log.native());
}

}  // namespace coord
