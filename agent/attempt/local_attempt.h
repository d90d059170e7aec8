// An attempt's folders, ports, frameworks and launcher on this node, put together.
#pragma once

#include "agent/attempt/rank.h"
#include "agent/containers/engine.h"
#include "agent/core/harness.h"
#include "agent/core/lifecycle.h"
#include "agent/coverage/meter.h"
#include "agent/frameworks/runner.h"
#include "agent/launchers/rank_launcher.h"
#include "agent/metrics/gauges.h"
#include "agent/process/keeper_channel.h"
#include "agent/process/ports.h"
#include "agent/process/sanitizer_scanner.h"
#include "agent/process/shared_memory.h"
#include "agent/workspace/artifacts.h"
#include "agent/workspace/attempt_folders.h"
#include "agent/workspace/scratch_folder.h"

namespace coord {

// This node, as all of its attempts find it.
struct AgentNode {
  NodeInfo node;
  Environment env;    // The agent's own.
  Environment given;  // Over `env`, for one run: setup's exports, `pass_env` and `secrets`.
  std::shared_ptr<ScratchFolder> scratch;
};

class LocalAttempt {
 public:
  LocalAttempt(Assignment assignment, std::string input);

  // These may block. `reserve` fails if the node isn't ready, `prepare` if the shard is wrong.
  Result<> reserve(const AgentNode& agent_node, const Welcome& run);
  [[nodiscard]] Result<ContainerPlan> plan_container(const AgentNode& agent_node,
                                                     const DockerRemedies& remedies) const;
  Result<> prepare(const AgentNode& agent_node);
  // Call it before `prepare`. The attempt then inherits the container's variables, not the agent's.
  void enter_container(Engine engine, keeping::Greeting greeting) {
    container_ = {engine, std::move(greeting)};
  }

  struct Stream {
    fs::path fifo;
    std::optional<int> rank;
    std::function<void(std::string_view)> tap;
  };
  std::vector<Stream> streams();
  // Empty if the stage has nothing to do.
  std::vector<RankLauncher::Process> begin_stage(const RunStage& order);
  // Before Stage::Harvest. May block, and needs nothing that the other methods change.
  void plan_harvest() { harvest_ = meter_->harvest(); }
  // Null for a number that isn't on this node.
  Rank* find_rank(int number);

  struct Results {
    NodeReport report;
    // Both are named as in the attempt's log folder.
    std::vector<Artifact> files;
    std::vector<Artifact> artifacts;  // What the test has left.
  };
  // May block.
  Results conclude(const Collect& order, const HangNotes& notes);

  // These two are only for an attempt that runs a service.
  [[nodiscard]] const std::string& log_end() const { return log_end_; }
  std::string take_stacks();
  // When a framework last wrote to the files in which it captures output.
  [[nodiscard]] fs::file_time_type last_capture() const;

  [[nodiscard]] const AttemptContext& context() const { return context_; }
  [[nodiscard]] const PortLease& ports() const { return ports_; }
  [[nodiscard]] Prepared prepared() const {
    return {ports_.ports(), survey_.has_value(), meter_ != nullptr};
  }
  RankLauncher& launcher() { return *launcher_; }

 private:
  [[nodiscard]] bool has_launcher() const { return context_.spec().launcher != Launcher::None; }
  [[nodiscard]] fs::path rank_fifo(int rank) const;
  [[nodiscard]] fs::path stacks_file() const { return context_.scratch / "stacks.txt"; }
  [[nodiscard]] Launch inspector() const;
  [[nodiscard]] fs::path probe_log() const { return context_.scratch / "probe.log"; }
  [[nodiscard]] Launch probe() const;
  [[nodiscard]] std::string read_stacks() const;
  void keep_log_end(std::string_view bytes);
  void add_hang_report(Results& results, const HangNotes& notes) const;
  // Without a rank, for the stream that all of its processes share.
  void scan_for_sanitizers(std::optional<int> rank, std::string_view bytes);
  void add_sanitizer_report(NodeReport& report);

  std::optional<AttemptFolders> folders_;
  AttemptContext context_;
  struct EnteredContainer {
    Engine engine;
    keeping::Greeting greeting;
  };
  std::optional<EnteredContainer> container_;
  PortLease ports_;
  std::map<int, Rank> ranks_;
  std::unique_ptr<RankLauncher> launcher_;
  std::unique_ptr<Meter> meter_;
  Gauges gauges_{context_};
  std::optional<Launch> survey_;
  std::optional<Launch> harvest_;
  Snapshot snapshot_;
  std::map<std::optional<int>, SanitizerScanner> sanitizers_;
  std::optional<SharedMemory> shared_memory_;
  std::string log_end_;
  bool prepared_ = false;
  bool was_inspected_ = false;
  Stage stage_ = Stage::Before;
};

}  // namespace coord
