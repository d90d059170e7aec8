// A shard as the manifest describes it, with every default, override and placeholder settled.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "common/base/duration.h"
#include "common/base/fields.h"
#include "common/base/text.h"
#include "common/model/container.h"
#include "common/model/coverage_rules.h"
#include "common/model/footprint.h"
#include "common/model/forecast.h"
#include "common/model/metrics.h"
#include "common/model/node.h"
#include "common/model/node_text.h"

namespace coord {

struct Command {
  std::vector<NodeText> argv;
  // The variables through which a script receives the values of its placeholders.
  std::map<std::string, NodeText> values;

  [[nodiscard]] bool empty() const { return argv.empty(); }
  COORD_FIELDS(argv, values)
};

// What a shard's GPUs and nodes must be. An empty member asks for nothing.
struct Requirements {
  std::string model;            // A glob, as on ids, that ignores case.
  std::int64_t memory_mib = 0;  // At least.
  Capability capability;        // At least.
  Strings labels;
  bool real_gpu = false;
  std::string vendor;

  [[nodiscard]] bool met_by(const NodeInfo& node) const;
  [[nodiscard]] bool met_by(const Gpu& gpu) const;

  auto operator<=>(const Requirements&) const = default;
  COORD_FIELDS(model, memory_mib, capability, labels, real_gpu, vendor)
};

// What an attempt holds while it runs. Counts are for each node.
struct Demand {
  int gpus = 0;
  int nodes = 1;
  int cpus = 0;
  bool exclusive = false;
  Strings locks;
  Strings node_locks;  // Each node has its own.
  // Shards with the same affinity run on one node, as long as that node can hold them.
  std::string affinity;
  // The count is a wish, and shrinks to what the largest node has.
  bool gpus_shrink = false;
  bool cpus_shrink = false;
  bool all_gpus = false;  // Then `gpus` is 1, the least that a node must have.
  int share = kWholeGpu;  // Less only where `gpus` is 1.
  Requirements needs;
  // For `each`: the only nodes that it may have, by name, and the UUID of a GPU that it must have.
  Strings on_nodes;
  std::string on_gpu;
  std::optional<Footprint> footprint;  // With `gpu_memory`. Then `share` is a whole GPU.
  std::string service;                 // The key of the service on whose node it runs.
  // A control, by its place in the run, on whose GPUs this one runs only to keep it company.
  std::optional<std::uint32_t> guest_of;

  [[nodiscard]] int share_of(const Gpu& gpu) const {
    if (gpu.is_exclusive) return kWholeGpu;
    return footprint ? footprint->share_of(gpu) : share;
  }

  COORD_FIELDS(gpus, nodes, cpus, exclusive, locks, affinity, gpus_shrink, cpus_shrink, all_gpus,
               share, needs, on_nodes, on_gpu, node_locks, footprint, service, guest_of)
};

// A server that shards use. Those with equal ones share a server.
struct ServiceSpec {
  Command run;
  Command ready;
  Duration ready_timeout = std::chrono::minutes(10);
  int gpus = 1;
  Requirements needs;
  Strings ports;
  std::map<std::string, NodeText> env;
  std::optional<ContainerSpec> container;
  int clients = 1;
  // These two are copied from the shards that use the service.
  bool exclusive = false;
  std::optional<CoverageSpec> coverage;
  std::string key;  // A digest of all the above.

  COORD_FIELDS(run, ready, ready_timeout, gpus, needs, ports, env, container, clients, exclusive,
               coverage, key)
};

// Why coord runs a shard. All but Test are its own tasks, and are reported only if they go wrong.
enum class Role {
  Test,
  Discovery,  // An agent finds a suite's items; the planner then makes shards of them.
  Expansion,  // The same for a suite that needs no agent to find them, but waits for `needs`.
  Analysis,   // An agent works out the statements and branches of the covered files.
  Control,    // A test runs again, to show whether its hardware or its start is to blame.
  Census,     // A test that is to be split only lists its cases, each as `not_run`.
  Company,    // Several tests share a process. Each then gets its own part of the attempt.
  Service,    // A server runs for as long as tests need it.
  Duplicate,  // In a merged run: another slice ran this shard too, and that result counts.
};
COORD_ENUM_NAMES(Role, "test", "discovery", "expansion", "analysis", "control", "census", "company",
                 "service", "duplicate")

// Whether each file has a process of its own.
enum class Isolation { File, None };
COORD_ENUM_NAMES(Isolation, "file", "none")

enum class Framework { Command, Pytest, Gtest, Ctest };
COORD_ENUM_NAMES(Framework, "command", "pytest", "gtest", "ctest")

enum class Launcher { None, Mpi, PerRank, PerNode };
COORD_ENUM_NAMES(Launcher, "none", "mpi", "per_rank", "per_node")

struct LogRules {
  Strings collect;
  Strings show;
  Strings drop;
  std::string grep;
  bool keep_always = false;

  std::optional<std::uint64_t> max_bytes;  // Of one attempt's artifacts.
  COORD_FIELDS(collect, show, drop, grep, keep_always, max_bytes)
};

enum class RetryScope { Shard, Case };
COORD_ENUM_NAMES(RetryScope, "shard", "case")

struct RetryRules {
  int count = 0;
  Duration delay{};
  Strings only_if;  // Patterns in the output: one must be there.
  Strings unless;   // None may be there.

  RetryScope scope = RetryScope::Shard;

  COORD_FIELDS(count, delay, only_if, unless, scope)
};

// What a sanitizer's report in the output of a passing test does.
enum class SanitizerPolicy { Warn, Fail, Ignore };
COORD_ENUM_NAMES(SanitizerPolicy, "warn", "fail", "ignore")

// The cases that a Discovery names: those that match a glob or have a marker, and their families.
struct CaseQuery {
  Strings globs;
  Strings markers;

  [[nodiscard]] bool empty() const { return globs.empty() && markers.empty(); }
  COORD_FIELDS(globs, markers)
};

struct OutputRules {
  Strings required;
  Strings forbidden;

  COORD_FIELDS(required, forbidden)
};

// A ShardSpec has the parts below. A task copies some of its test's parts whole and leaves out the
// others, so a new member is right for tasks once it is in the right part.

// The folder, variables and container in which a shard's processes run.
struct ShardContext {
  std::string python = "python3";
  NodeText cwd;  // Relative to the root, or absolute.
  std::map<std::string, NodeText> env;
  Strings ports;
  std::optional<ContainerSpec> container;
  bool gpus_by_uuid = false;
};

// The process that runs.
struct ShardWork {
  Framework framework = Framework::Command;
  Command run;  // `run`; for a Discovery, `list`.
  std::vector<NodeText> args;
  // pytest's paths for a Discovery, or CTest's build folder. Relative to the root, or absolute.
  Strings targets;
  std::string detail;  // FoundItem::detail, which only its framework reads.
  Duration timeout = std::chrono::minutes(10);
  std::optional<Duration> idle_timeout;
  std::optional<Duration> case_timeout;
  Strings preload;
  bool preloads_libraries = false;  // `preload: auto`.
  Isolation isolation = Isolation::File;
  // If both are empty, it runs all cases. Otherwise it runs `cases`, which a discovery has found,
  // and those that match a glob: with more GPUs, a file may have cases that no discovery has seen.
  Strings cases;
  Strings case_globs;
  Strings other_cases;  // They match a glob, but are known not to belong here.

  [[nodiscard]] bool runs_all_cases() const { return cases.empty() && case_globs.empty(); }
};

// The processes that run before, after and beside the test's own.
struct ShardStages {
  Command before;
  Command after;
  Launcher launcher = Launcher::None;
  int ranks_per_node = 1;  // 0: one for each GPU that it gets.
  std::vector<NodeText> launcher_args;
  Command workers;  // With PerNode: what all nodes but the first run.
  Command ready;    // For a Service: tried until it passes, within `timeout`.
  // A Discovery has it only to say that its shards will.
  std::optional<ServiceSpec> service;
};

// What is measured and kept, and what a pass needs.
struct ShardChecks {
  std::optional<CoverageSpec> coverage;
  std::map<std::string, MetricSpec> metrics;
  std::map<std::string, std::string> matrix;  // Its values, only where it has metrics.
  LogRules logs;
  OutputRules expect;
  RetryRules retry;
  SanitizerPolicy sanitizers = SanitizerPolicy::Warn;
};

// When a shard runs.
struct ShardOrder {
  std::optional<Duration> estimate;
  // With `split: auto`: its file's length in percent of its suite's mean. 0 if that is unknown.
  int size_percent = 0;
  Forecast forecast;  // Nodes don't get it.
  // Suites that end first. A Test runs only if they passed; a Discovery or Expansion runs anyway.
  Strings needs;
  // Ids of shards in the same batch that end first, and of those that must also pass.
  Strings waits_for;
  Strings depends_on;
};

// One of the files that share a process.
struct Companion {
  std::uint32_t shard = 0;  // Its place in the run.
  std::string item;
  Strings cases;  // Empty: all of them.

  COORD_FIELDS(shard, item, cases)
};

// What only coord's own tasks have.
struct TaskDetails {
  bool find_markers = false;  // For a Discovery.
  bool find_empty = false;    // Likewise: the files in which `args` select no case.
  CaseQuery find_cases;       // Likewise.
  // For a Discovery or an Expansion: its shards depend on the nodes, so it waits for them.
  bool awaits_nodes = false;
  std::string task_name;      // For a Control or a Company: its log folder, since `id` is a test's.
  bool checks_start = false;  // It is a Control of a test's start, and not of hardware.
  std::string serves;         // For a Service: its key.
  std::vector<Companion> company;  // For a Company or such a Control. They run in place of `item`.
};

struct ShardSpec : ShardContext, ShardWork, ShardStages, ShardChecks, ShardOrder, TaskDetails {
  std::string id;  // For a Discovery or an Expansion: the id without an item.
  std::string suite;
  // A file, relative to the root or absolute, or the name of a listed item. May be empty.
  std::string item;
  bool item_is_file = false;
  Role role = Role::Test;
  Strings tags;
  std::string skip;           // Why it is left out. Empty: it runs.
  bool skips_itself = false;  // `skip` is the framework's word, so its suite may count as empty.
  bool soft_fail = false;
  Demand demand;
  int split = 1;  // The most parts, or kSplitAuto.
  // The `cases` of each of these run apart from the rest, with settings of their own.
  std::vector<ShardSpec> apart;

  template <class Part>
  Part& part() {
    return *this;
  }

  COORD_FIELDS(id, suite, item, item_is_file, role, framework, run, python, args, targets,
               find_markers, detail, cwd, env, ports, before, after, timeout, launcher,
               ranks_per_node, coverage, logs, expect, demand, retry, needs, waits_for, depends_on,
               tags, skip, skips_itself, soft_fail, idle_timeout, gpus_by_uuid, awaits_nodes,
               task_name, metrics, matrix, launcher_args, workers, container, estimate, forecast,
               split, preload, case_timeout, cases, sanitizers, find_cases, apart, case_globs,
               other_cases, preloads_libraries, isolation, checks_start, company, find_empty,
               size_percent, ready, service, serves)
};

// True for a shard that is one case, and so has no cases of its own to report.
inline bool is_one_case(const ShardSpec& spec) {
  return spec.framework == Framework::Command || spec.framework == Framework::Ctest;
}

// Whether the results of the shard's attempts count as those of tests.
inline bool runs_tests(const ShardSpec& spec) {
  return spec.role == Role::Test || spec.role == Role::Company;
}

// Makes the shard's next process share nothing with other files: no warm start that coord chose,
// and no company.
inline void make_fresh(ShardWork& work) {
  work.preloads_libraries = false;
  work.isolation = Isolation::File;
}

// As `make_fresh`, and the shard also gets its GPUs to itself.
inline void make_plain(ShardSpec& spec) {
  make_fresh(spec);
  spec.demand.footprint.reset();
}

// For a task that only lists the test's cases: it needs no server, but a file may read the ports.
inline void forgo_service(ShardSpec& task, const std::optional<ServiceSpec>& service) {
  task.demand.service.clear();
  if (service) task.ports.insert(task.ports.end(), service->ports.begin(), service->ports.end());
}

// Whether the tasks that find a test's files and cases can use the same fork server as the test.
inline bool shares_server_with_tasks(const ShardSpec& test) {
  return !test.coverage && test.before.empty() && test.launcher == Launcher::None;
}

// `before` may rewrite what a library reads as it is imported, so it turns `preload: auto` off.
inline bool wants_preloading(const ShardSpec& spec) {
  return !spec.preload.empty() || (spec.preloads_libraries && spec.before.empty());
}

inline void forgo_preloading(ShardWork& task) {
  task.preloads_libraries = false;
  task.preload.clear();
}

// The id without its item.
inline std::string_view entry_of(const ShardSpec& spec) {
  const std::string_view id = spec.id;
  return spec.item.empty() ? id : id.substr(0, id.size() - spec.item.size() - 1);
}

// True if the other nodes only serve the first. One that has cases of its own is waited for.
inline bool ends_with_head(const ShardSpec& spec) {
  return spec.launcher == Launcher::PerNode && (!spec.workers.empty() || is_one_case(spec));
}

// Whether pytest could run this file beside others, and tell their results apart.
bool fits_company(const ShardSpec& spec);

// The unit of a split that holds this case.
std::string_view unit_of(Framework framework, std::string_view case_id);

// A glob on the cases that differ from this one only in their parameters. Empty if it has none.
std::string family_of(Framework framework, std::string_view case_id);

// The id of the case that stands for a whole shard.
inline const std::string& own_case_id(const ShardSpec& spec) {
  return spec.framework == Framework::Command || spec.item.empty() ? spec.id : spec.item;
}

}  // namespace coord
