// What git says of the code that a run tests. Each answer is fetched once, when it is first needed,
// since a green run needs few of them. Any thread may ask, and may then block.
#pragma once

#include <future>
#include <mutex>

#include "coordinator/history/lineage.h"
#include "coordinator/state/events.h"
#include "coordinator/workspace/change.h"

namespace coord {

// A digest of the run's --var flags, for LoggedRun::settings.
std::string settings_of(const Request& request);

class Checkout {
 public:
  // `runs` are the history's.
  Checkout(const RunStarted& run, std::vector<LoggedRun> runs);

  [[nodiscard]] const fs::path& root() const { return root_; }
  [[nodiscard]] const Lineage& lineage() const { return lineage_.get(); }
  [[nodiscard]] bool is_dirty() const { return is_dirty_.get(); }
  // Since the fork, and on the base since its last run.
  [[nodiscard]] const Change& change() const { return change_.get(); }
  [[nodiscard]] const Change& change_between(const std::string& from, const std::string& to) const;

 private:
  fs::path root_;
  std::shared_future<Lineage> lineage_;
  std::shared_future<bool> is_dirty_;
  std::shared_future<Change> change_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<std::string, std::string>, Change> changes_;
};

}  // namespace coord
