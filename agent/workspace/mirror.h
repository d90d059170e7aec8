// Makes this node's copy of the workspace equal to the coordinator's, whatever earlier runs did to
// it. Each step blocks.
#pragma once

#include <deque>
#include <map>

#include "agent/workspace/shelf.h"
#include "common/base/hash.h"
#include "common/wire/parcels.h"

namespace coord {

class Mirror {
 public:
  Mirror(Shelf shelf, std::string origin)
      : shelf_(std::move(shelf)), root_(shelf_.folder() / "root"), origin_(std::move(origin)) {}

  // Takes the answer to the last Fetch; the first Fetch has no ranges. Returns those of the next,
  // or none when the copy is whole.
  Result<Ranges> take(std::string_view parcel);
  [[nodiscard]] const fs::path& root() const { return root_; }

 private:
  // A content that is being fetched.
  struct Want {
    Range whole;
    std::vector<TreeEntry*> files;  // None for a page.
    std::uint64_t received = 0;
    Hasher hasher;
  };
  enum class Phase { Index, Pages, Files };

  Result<> take_index(std::string_view text);
  Result<> take_bytes(std::string_view bytes);
  Result<> plan_files();
  void prune(const fs::path& folder, const std::map<std::string_view, TreeEntry*>& wanted,
             const std::map<std::string_view, const TreeEntry*>& had);
  Result<> make_unless_file(const TreeEntry& entry) const;
  Result<> want_or_copy(std::map<std::string, std::vector<TreeEntry*>> missing);
  Result<> complete(const std::vector<TreeEntry*>& files) const;
  Result<> stamp(TreeEntry& entry) const;
  [[nodiscard]] Ranges next_ranges() const;

  Shelf shelf_;
  fs::path root_;
  std::string origin_;
  Phase phase_ = Phase::Index;
  Ranges index_;
  std::map<std::string, std::string> pages_;  // By hash.
  Tree earlier_;
  Tree tree_;  // A file's `changed` is 0 until it is in place.
  std::deque<Want> wants_;
};

}  // namespace coord
