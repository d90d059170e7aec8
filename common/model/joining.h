// How an agent joins a run and leaves it.
//
//   Hello ▶  ◀ Welcome or Reject   (Fetch ▶  ◀ Delivery…)…   HookOutput… ▶   Join or Leave ▶
//   ◀ TearDown   HookOutput… ▶  TornDown ▶   ◀ Farewell
#pragma once

#include "common/model/attempt.h"

namespace coord {

enum class WorkspaceMode { Auto, Shared, Ship };
COORD_ENUM_NAMES(WorkspaceMode, "auto", "shared", "ship")

struct Hello {
  static constexpr std::string_view kType = "hello";
  std::string name;
  std::string process;  // The same in each of an agent process's sessions.
  std::string version;
  COORD_FIELDS(name, process, version)
};

struct Welcome {
  static constexpr std::string_view kType = "welcome";
  std::string root;
  std::string origin;  // The root on the coordinator. A node that has a copy changes `root`.
  Duration node_timeout{};
  std::string run;  // Unique to the run.
  int busy_percent = kDefaultBusyPercent;
  bool only_lists = false;  // No test will run, so nothing waits for a GPU.
  COORD_FIELDS(root, origin, node_timeout, run, busy_percent, only_lists)
};

struct Reject {
  static constexpr std::string_view kType = "reject";
  std::string reason;
  COORD_FIELDS(reason)
};

struct Join {
  static constexpr std::string_view kType = "join";
  NodeInfo node;
  COORD_FIELDS(node)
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
  COORD_FIELDS()
};

// The raw bytes that come with it are what `setup` or `teardown` printed.
struct HookOutput {
  static constexpr std::string_view kType = "hook_output";
  COORD_FIELDS()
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
