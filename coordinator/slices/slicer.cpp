#include "coordinator/slices/slicer.h"

#include <algorithm>

#include "common/base/hash.h"
#include "common/os/files.h"
#include "coordinator/slices/division.h"

namespace coord {
namespace {

// Git knows nothing of an untracked test, or of a folder that is no checkout. Programs are left
// out, since two builds of one source may differ.
std::string digest_of_test_files(const std::vector<ShardSpec>& shards, const fs::path& root) {
  std::set<std::string_view> files;
  for (const ShardSpec& spec : shards) {
    if (spec.framework == Framework::Pytest && spec.item_is_file) files.insert(spec.item);
  }
  Hasher hasher;
  for (const std::string_view file : files)
    (void)read_chunks(root / file, [&](std::string_view bytes) { hasher.add(bytes); });
  return hasher.finish();
}

}  // namespace

std::set<std::string> Slicer::with_their_needs(std::set<std::string> suites) const {
  for (Strings open(suites.begin(), suites.end()); !open.empty();) {
    const auto needs = needs_.find(open.back());
    open.pop_back();
    if (needs == needs_.end()) continue;
    for (const std::string& name : needs->second) {
      if (suites.insert(name).second) open.push_back(name);
    }
  }
  return suites;
}

void Slicer::hold_back(Batch& batch) {
  for (const ShardSpec& spec : batch.shards) {
    needs_[spec.suite].insert(spec.needs.begin(), spec.needs.end());
    if (spec.role != Role::Test) needed_by_tasks_.insert(spec.needs.begin(), spec.needs.end());
  }
  needed_by_tasks_ = with_their_needs(std::move(needed_by_tasks_));
  for (ShardSpec& spec : std::exchange(batch.shards, {})) {
    const bool is_test = spec.role == Role::Test;
    if (const auto known = slice_.durations.find(one_line(spec.id));
        is_test && known != slice_.durations.end())
      spec.estimate = known->second;
    const bool is_held = is_test && !needed_by_tasks_.contains(spec.suite);
    if (is_test && !is_held) shared_.push_back(spec.id);
    (is_held ? held_ : batch.shards).push_back(std::move(spec));
  }
}

Slicer::Choice Slicer::choose(const std::string& root) {
  std::set<std::string> needed;
  for (const ShardSpec& spec : held_) needed.insert(spec.needs.begin(), spec.needs.end());
  needed = with_their_needs(std::move(needed));
  // Those of `each` are for this runner's own nodes.
  const auto is_pinned = [](const ShardSpec& spec) { return !spec.demand.on_nodes.empty(); };
  std::vector<const ShardSpec*> divided;
  std::set<std::string> needed_here;
  for (const ShardSpec& spec : held_) {
    if (needed.contains(spec.suite)) continue;
    if (is_pinned(spec)) needed_here.insert(spec.needs.begin(), spec.needs.end());
    if (!is_pinned(spec)) divided.push_back(&spec);
  }
  std::sort(divided.begin(), divided.end(),
            [](const ShardSpec* a, const ShardSpec* b) { return a->id < b->id; });

  const std::vector<int> slice_of = divide(divided, slice_.count);
  std::set<const ShardSpec*> own;
  Hasher division;
  for (std::size_t index = 0; index < divided.size(); ++index) {
    const ShardSpec& spec = *divided[index];
    division.add(fmt::format("{} {} {}\n", slice_of[index], spec.skip.empty(), one_line(spec.id)));
    if (slice_of[index] + 1 != slice_.number) continue;
    own.insert(&spec);
    needed_here.insert(spec.needs.begin(), spec.needs.end());
  }
  needed_here = with_their_needs(std::move(needed_here));

  Choice choice{.account = {.division = division.finish(),
                            .test_files = digest_of_test_files(held_, root),
                            .divided = divided.size(),
                            .shared = std::move(shared_)}};
  for (ShardSpec& spec : held_) {
    const bool is_shared =
        needed.contains(spec.suite) ? needed_here.contains(spec.suite) : is_pinned(spec);
    if (is_shared) choice.account.shared.push_back(spec.id);
    if (is_shared || own.contains(&spec)) choice.shards.push_back(std::move(spec));
  }
  held_.clear();
  return choice;
}

}  // namespace coord
