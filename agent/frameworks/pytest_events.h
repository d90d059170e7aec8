// The plan that the agent gives its pytest plugin, and the events that come back.
#pragma once

#include <set>

#include "agent/frameworks/ledger.h"
#include "common/base/lines.h"
#include "common/launch/pytest_launch.h"

namespace coord {

inline constexpr int kNoTestsCollected = 5;  // pytest's exit code.

// How a fork server's child began.
struct WarmStart {
  bool is_warm = false;
  bool has_libraries = false;  // See Account::uses_libraries.
  Strings named;               // By `preload`.
  Strings libraries;           // That its conftests and tests took from the server.
  Strings refusals;            // Each is a library that the server lacks, and why.
  std::string why_afresh;      // Set if the child started again as a fresh process.

  // A note for the log. Empty if the process was never forked from a server.
  [[nodiscard]] std::string describe() const;
};

// Reads what coord_pytest.py writes: a JSON line for each thing that happens.
class PytestEvents {
 public:
  // A line that is torn or malformed is passed over, and its case then counts as unfinished.
  void feed(std::string_view bytes);

  [[nodiscard]] std::optional<Case> first_failure(const CaseFilter& counts = {}) const {
    return ledger_.first_failure(counts);
  }
  [[nodiscard]] Strings running_cases() const { return ledger_.running_cases(); }
  Account close(const ProcessEnd& end, bool only_lists = false);

  [[nodiscard]] const WarmStart& start() const { return start_; }
  // Some cases depend on others, so they can't run again alone.
  [[nodiscard]] bool is_entangled() const { return entangled_; }

  // For a discovery. The items have absolute paths, and the ids of their cases lack the file.
  [[nodiscard]] bool collected() const { return collected_; }
  [[nodiscard]] const std::string& complaint() const { return complaint_; }
  [[nodiscard]] const Strings& warnings() const { return warnings_; }
  [[nodiscard]] const std::vector<FoundItem>& items() const { return items_; }

  [[nodiscard]] PytestOrigin origin_of(const FoundItem& item) const;

 private:
  void read_line(std::string_view text);
  void begin_again(const std::string& why);
  FoundItem& item(const std::string& path);

  LineSplitter lines_{16 << 20};
  Ledger ledger_;
  bool collected_ = false;
  bool finished_ = false;
  bool entangled_ = false;
  bool has_found_ = false;  // All files. The discovery goes on only to find the empty ones.
  WarmStart start_;
  std::set<std::string> skipped_unrun_;
  std::string collecting_;  // The file of a company that is being imported.
  std::size_t deselected_ = 0;
  std::string complaint_;
  std::string why_not_run_;  // Of the first case that gave a reason.
  Strings warnings_;
  PytestOrigin origin_;
  std::multimap<std::string, std::string> kinds_;  // By path.
  std::vector<FoundItem> items_;
  std::unordered_map<std::string, std::size_t> item_places_;
};

struct PytestFile {
  std::string path;    // The shard's file,
  std::string target;  // the argument that leads pytest to it,
  std::string label;   // and its name in the results.
  Strings only;

  COORD_FIELDS(path, target, label, only)
};

// What the plugin is to do.
struct PytestPlan {
  std::string events;   // The file to write.
  std::string process;  // A short name that no other process of the run has.
  bool discover = false;
  bool markers = false;
  bool cases = false;    // It lists them,
  Strings case_markers;  // with the arguments of these.
  bool empty_files = false;
  std::vector<PytestFile> files;  // One, or a company.
  Strings also;                   // Globs.
  Strings others;
  Strings kinds;
  std::optional<CaseShare> share;

  [[nodiscard]] Result<> save(const fs::path& file) const;
  COORD_FIELDS(events, discover, markers, files, kinds, share, cases, case_markers, also, others,
               process, empty_files)
};

}  // namespace coord
