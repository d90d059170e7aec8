// What the manifest says about a run as a whole.
#pragma once

#include <map>
#include <vector>

#include "common/base/fields.h"
#include "common/model/known_failures.h"
#include "common/model/shard.h"

namespace coord {

inline constexpr int kUsageExitCode = 2;

struct ExitCodes {
  int failed = 1;
  int incomplete = 3;
  int empty = 4;

  COORD_FIELDS(failed, incomplete, empty)
};

// Further copies of result files, relative to the root. Empty: no copy.
struct Outputs {
  std::string failed_files;
  std::string failure_logs;
  std::string junit;
  std::string lcov;
  std::string coverage_data;
  std::string cobertura;

  COORD_FIELDS(failed_files, failure_logs, junit, lcov, coverage_data, cobertura)
};

struct SuiteRules {
  int min_passed = 0;
  bool allow_empty = false;

  // The command line chooses among its cases. It may then have none, if another such suite has.
  bool is_narrowed = false;

  COORD_FIELDS(min_passed, allow_empty, is_narrowed)
};

// What every node gets before its first shard.
struct NodeRules {
  Command setup;
  Command teardown;
  Strings pass_env;
  Strings secrets;  // Their names.
  // Shipped although git may ignore them: globs, globs of programs whose libraries come along, and
  // CTest's build folders.
  Strings ship;
  Strings programs;
  Strings builds;
  Strings items;         // Like `ship`, but they may match nothing.
  Strings python_tests;  // pytest's targets, whose *.py files all travel.

  COORD_FIELDS(setup, teardown, pass_env, secrets, ship, programs, builds, items, python_tests)
};

struct RunRules {
  std::string root;  // Absolute, without symbolic links.
  std::map<std::string, SuiteRules> suites;
  ExitCodes exit_codes;
  Outputs outputs;
  CoverageGate coverage_gate;
  NodeRules nodes;
  std::string manifest_hash;  // Of its text, with all that it includes.
  KnownFailures known_failures;

  COORD_FIELDS(root, suites, exit_codes, outputs, coverage_gate, nodes, manifest_hash,
               known_failures)
};

// Something that is wrong with the run and belongs to no one shard.
struct Problem {
  enum class Kind {
    Warning,     // Leaves the outcome alone.
    Empty,       // A filter or a path matched nothing.
    Incomplete,  // Something kept tests from running.
    Failed,      // A rule such as `min_passed` was broken.
    Invalid,     // A mistake in the manifest that showed only with the items in hand.
  };
  Kind kind = Kind::Warning;
  std::string suite;  // May be empty.
  std::string text;   // May have several lines.

  bool lasts = false;  // A resumed run could not find it again.
  COORD_FIELDS(kind, suite, text, lasts)
};
COORD_ENUM_NAMES(Problem::Kind, "warning", "empty", "incomplete", "failed", "invalid")

// Shards that join a run together.
struct Batch {
  std::vector<ShardSpec> shards;
  std::vector<Problem> problems;
};

}  // namespace coord
