#include "agent/attempt/attempt_driver.h"

#include "agent/attempt/container_executor.h"
#include "agent/attempt/fork_executor.h"

namespace coord {
namespace {

// Removing an attempt's folders may block, so the worker deletes the attempt. The worker's own jobs
// let go of it before they reply, so the last holder is always in the loop.
std::shared_ptr<LocalAttempt> make_local_attempt(Worker& worker, Assignment assignment,
                                                 std::string input) {
  return {new LocalAttempt(std::move(assignment), std::move(input)),
          [&worker](LocalAttempt* local) { worker.post_chore([local] { delete local; }); }};
}

std::unique_ptr<KeeperExecutor> make_executor(SessionHost& host,
                                              const std::shared_ptr<LocalAttempt>& local,
                                              AttemptMachine& machine) {
  if (local->context().spec().container)
    return std::make_unique<ContainerExecutor>(host, local, machine);
  if (Preloader::suits(local->context()) && !host.run.only_lists)
    return std::make_unique<ForkExecutor>(host, local, machine);
  return std::make_unique<KeeperExecutor>(host, local, machine);
}

}  // namespace

AttemptDriver::AttemptDriver(SessionHost& host, Assignment assignment, std::string input)
    : local_(make_local_attempt(host.worker, std::move(assignment), std::move(input))),
      harness_(host, local_, machine_),
      executor_(make_executor(host, local_, machine_)),
      machine_({.assignment = local_->context().assignment,
                .send = [&host](const Message& message) { host.session.send(message); },
                .node = host.condition,
                .leases = host.gpu_leases.machine(),
                .harness = harness_,
                .executor = *executor_},
               host.masker.masked(local_->context().spec().id), monotonic_now()) {}

void AttemptDriver::watch(Poller& poller) {
  executor_->follow_start(poller);
  const Duration now = monotonic_now();
  if (const auto due = machine_.advance(now)) poller.wake_in(*due - now);
  if (machine_.is_running()) harness_.watch(poller);
  // Last, since the executor's news may end the attempt and close what is watched above.
  executor_->watch(poller);
}

std::optional<Supplies::Consumer> AttemptDriver::as_consumer() const {
  const AttemptContext& context = local_->context();
  if (!machine_.is_set_up() || context.scratch.empty()) return std::nullopt;
  Supplies::Consumer consumer{context.spec().id, executor_->keeper_pid(), {context.scratch}};
  if (!lies_under(context.folders.out, context.scratch))
    consumer.folders.emplace_back(context.folders.out);
  return consumer;
}

}  // namespace coord
