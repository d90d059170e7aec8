#pragma once

#include <unordered_map>
#include <utility>

#include "common/model/run_rules.h"
#include "common/wire/parcels.h"

namespace coord {

// Answers the nodes' Fetch messages. The first one makes it list the root. Blocks.
class Shipper {
 public:
  Shipper(RunRules rules, fs::path run_folder)
      : rules_(std::move(rules)), run_folder_(std::move(run_folder)) {}

  Result<std::string> answer(std::string_view request);
  // About the globs of `ship` that match nothing. Each is given once.
  Strings take_warnings() { return std::exchange(warnings_, {}); }

 private:
  Result<> take_stock();
  Result<> read(const Range& range, std::string& out) const;

  RunRules rules_;
  fs::path run_folder_;
  std::optional<Result<>> stocked_;
  Strings warnings_;
  Ranges index_;
  // By hash.
  std::unordered_map<std::string, std::string> pages_;
  std::unordered_map<std::string, TreeEntry> files_;
};

}  // namespace coord
