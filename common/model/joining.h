// How an agent joins a run and leaves it.
//
//   Hello ▶  ◀ Welcome or Reject   (Fetch ▶  ◀ Delivery…)…   HookOutput… ▶   Join or Leave ▶
//   ◀ TearDown   HookOutput… ▶  TornDown ▶   ◀ Farewell
#pragma once

#include "common/model/attempt.h"
#include "common/model/xid.h"

#include "common/model/gpu_sample.h"

namespace coord {

enum class WorkspaceMode { Auto, Shared, Ship };
COORD_ENUM_NAMES(WorkspaceMode, "auto", "shared", "ship")

struct Hello {
  static constexpr std::string_view kType = "hello";
  std::string name;
  std::string process;  // The same in each of an agent process's sessions.
  std::string version;
  int pid = 0;
  COORD_FIELDS(name, process, version, pid)
};

struct Welcome {
  static constexpr std::string_view kType = "welcome";
  std::string root;
  std::string origin;  // The root on the coordinator. A node that has a copy changes `root`.
  Duration node_timeout{};
  std::string run;  // Unique to the run.
  int busy_percent = kDefaultBusyPercent;
  XidRules xids;
  bool only_lists = false;  // No test will run, so nothing waits for a GPU.
  WorkspaceMode workspace = WorkspaceMode::Shared;
  std::string token_file;  // For Auto: a node that shares the root finds `run` in this file.
  Command setup;
  Command teardown;
  std::map<std::string, std::string> env;  // `pass_env` and `secrets`.
  Strings pass_env;                        // As written, for the variables of a node's batch job.
  Strings masked;  // The secrets' forms. A log is masked before it is wrapped or cut.
  COORD_FIELDS(root, origin, node_timeout, run, busy_percent, only_lists, workspace, token_file,
               setup, teardown, env, pass_env, masked, xids)
};

struct Reject {
  static constexpr std::string_view kType = "reject";
  std::string reason;
  COORD_FIELDS(reason)
};

struct Join {
  static constexpr std::string_view kType = "join";
  NodeInfo node;
  bool has_copy = false;  // Of the workspace.
  std::string fault;      // Why it could not get ready. Then it leaves at once.
  COORD_FIELDS(node, has_copy, fault)
};

// The agent runs nothing any more, and takes no more work.
struct Leave {
  static constexpr std::string_view kType = "leave";
  std::string reason;
  COORD_FIELDS(reason)
};

// The run is over.
struct Farewell {
  static constexpr std::string_view kType = "farewell";
  COORD_FIELDS()
};

// The raw bytes that come with these two are in the formats of parcels.h.
struct Fetch {
  static constexpr std::string_view kType = "fetch";
  COORD_FIELDS()
};

struct Delivery {
  static constexpr std::string_view kType = "delivery";
  std::string error;
  COORD_FIELDS(error)
};

enum class Hook { Setup, Teardown };
COORD_ENUM_NAMES(Hook, "setup", "teardown")

// The raw bytes that come with it are what `setup` or `teardown` printed.
struct HookOutput {
  static constexpr std::string_view kType = "hook_output";
  Hook hook = Hook::Setup;
  bool is_last = false;
  bool has_returned = false;  // So it is from a process that the hook has left, such as a server.
  COORD_FIELDS(hook, is_last, has_returned)
};

// A warning about the node that belongs to no attempt.
struct Notice {
  static constexpr std::string_view kType = "notice";
  std::string text;
  COORD_FIELDS(text)
};

struct TearDown {
  static constexpr std::string_view kType = "tear_down";
  COORD_FIELDS()
};

struct TornDown {
  static constexpr std::string_view kType = "torn_down";
  std::string failure;
  COORD_FIELDS(failure)
};

}  // namespace coord
