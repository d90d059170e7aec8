#include "agent/workspace/mirror.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "agent/workspace/relocation.h"
#include "common/launch/test_launch.h"
#include "common/os/contents.h"

namespace coord {
namespace {

constexpr const char* kTreeFile = "tree";

Result<> copy_contents(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::copy_file(from, to, fs::copy_options::overwrite_existing, error);
  if (error) return fail("can't write {}: {}", one_line(to.native()), error.message());
  chmod(to.c_str(), S_IRUSR | S_IWUSR);
  return {};
}

Result<> append_to(const fs::path& path, std::string_view bytes, bool is_first) {
  const auto file = open_file(path, O_WRONLY | O_CREAT | (is_first ? O_TRUNC : O_APPEND), 0600);
  COORD_TRY(file);
  if (const auto written = write_all(file->get(), bytes); !written)
    return fail("can't write {}: {}", one_line(path.native()), written.error().message);
  return {};
}

}  // namespace

Result<Ranges> Mirror::take(std::string_view parcel) {
  const auto bytes = expand_parcel(parcel);
  COORD_TRY(bytes);
  COORD_TRY(phase_ == Phase::Index ? take_index(*bytes) : take_bytes(*bytes));
  if (wants_.empty() && phase_ == Phase::Pages) COORD_TRY(plan_files());
  if (!wants_.empty()) return next_ranges();
  COORD_TRY(save_tree(shelf_.folder() / kTreeFile, tree_));
  for (const TreeEntry& entry : tree_) {
    if (!entry.leads_to_tests || path_exists(root_ / entry.path)) continue;
    return fail(
        "the link {} leads to Python files in {}, which this node lacks; move them under the root, "
        "or set `root` to a folder that holds both",
        quote(entry.path), quote(entry.content));
  }
  // The mirror lives for the whole run to hold its shelf, but no longer needs the trees.
  tree_ = {};
  earlier_ = {};
  return Ranges{};
}

Result<> Mirror::take_index(std::string_view text) {
  auto index = read_ranges(text);
  COORD_TRY(index);
  index_ = std::move(*index);
  earlier_ = load_tree(shelf_.folder() / kTreeFile);
  for (std::string& page : pages_of(earlier_)) {
    const std::string hash = short_hash(page, 32);
    pages_[hash] = std::move(page);
  }
  for (const Range& page : index_) {
    if (!pages_.contains(page.hash)) wants_.push_back({page});
  }
  phase_ = Phase::Pages;
  return {};
}

Ranges Mirror::next_ranges() const {
  Ranges ranges;
  std::uint64_t room = kMaxParcelBytes;
  for (auto want = wants_.begin(); want != wants_.end() && room > 0; ++want) {
    ranges.push_back(
        {want->whole.hash, want->received, std::min(room, want->whole.size - want->received)});
    room -= ranges.back().size;
  }
  return ranges;
}

Result<> Mirror::take_bytes(std::string_view bytes) {
  while (!bytes.empty() && !wants_.empty()) {
    Want& want = wants_.front();
    const std::string_view part = bytes.substr(0, want.whole.size - want.received);
    bytes.remove_prefix(part.size());
    if (want.files.empty()) {
      pages_[want.whole.hash] += part;
    } else {
      COORD_TRY(append_to(root_ / want.files.front()->path, part, want.received == 0));
    }
    want.hasher.add(part);
    want.received += part.size();
    if (want.received < want.whole.size) break;
    if (want.hasher.finish() != want.whole.hash) {
      return fail("{} has changed since the run began", want.files.empty()
                                                            ? "the workspace's list of files"
                                                            : quote(want.files.front()->path));
    }
    COORD_TRY(complete(want.files));
    wants_.pop_front();
  }
  return {};
}

Result<> Mirror::plan_files() {
  phase_ = Phase::Files;
  std::uint64_t bytes = 0;
  for (const Range& range : index_) {
    auto page = read_page(pages_[range.hash]);
    COORD_TRY(page);
    for (TreeEntry& entry : *page) bytes += tree_.emplace_back(std::move(entry)).size;
  }
  pages_.clear();
  std::map<std::string_view, TreeEntry*> wanted;
  std::map<std::string_view, const TreeEntry*> had;
  for (TreeEntry& entry : tree_) wanted.emplace(entry.path, &entry);
  for (const TreeEntry& entry : earlier_) had.emplace(entry.path, &entry);
  unlink(root_.c_str());  // A test may have put a link in its place.
  COORD_TRY(make_folders(root_));
  prune({}, wanted, had);

  std::map<std::string, std::vector<TreeEntry*>> missing;
  for (TreeEntry& entry : tree_) {
    if (entry.changed != 0) continue;
    COORD_TRY(make_unless_file(entry));
    if (S_ISREG(entry.mode)) missing[entry.content].push_back(&entry);
  }
  COORD_TRY(want_or_copy(std::move(missing)));
  shelf_.make_room(bytes);
  return {};
}

// Keeps the files that are right and untouched. It follows no link: a test may have left any.
void Mirror::prune(const fs::path& folder, const std::map<std::string_view, TreeEntry*>& wanted,
                   const std::map<std::string_view, const TreeEntry*>& had) {
  chmod((root_ / folder).c_str(), S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);
  std::error_code error;
  for (fs::directory_iterator found(root_ / folder, error), end; found != end;
       found.increment(error)) {
    const std::string path = folder / found->path().filename();
    struct stat status {};
    if (lstat(found->path().c_str(), &status) == 0 && S_ISDIR(status.st_mode)) {
      prune(path, wanted, had);
      rmdir(found->path().c_str());  // If it is empty.
      continue;
    }
    const TreeEntry now = TreeEntry::from_stat(path, status);
    const auto entry = wanted.find(path);
    const auto old = had.find(path);
    const auto contents = [](const TreeEntry& one) {
      return std::tie(one.mode, one.content, one.is_built);
    };
    if (!S_ISREG(now.mode) || entry == wanted.end() || old == had.end() ||
        contents(*entry->second) != contents(*old->second) ||
        std::tie(now.changed, now.modified) !=
            std::tie(old->second->changed, old->second->modified) ||
        // An older agent may have left it so.
        (old->second->is_built && loads_from_origin(root_, path, origin_))) {
      unlink(found->path().c_str());
    } else if (entry->second->modified == now.modified) {
      entry->second->changed = now.changed;
    } else {
      (void)stamp(*entry->second);
    }
  }
}

Result<> Mirror::make_unless_file(const TreeEntry& entry) const {
  const fs::path path = root_ / entry.path;
  if (relative_if_under(path, root_) != entry.path)
    return fail("{} leaves the workspace", quote(entry.path));
  COORD_TRY(make_folders(S_ISDIR(entry.mode) ? path : path.parent_path()));
  if (S_ISLNK(entry.mode) &&
      symlink(with_root_moved(entry.content, origin_, root_.native()).c_str(), path.c_str()) != 0) {
    return fail("can't make the link {}: {}", one_line(path.native()), system_error_text());
  }
  return {};
}

// What this node has already, in this copy or another, isn't fetched again.
Result<> Mirror::want_or_copy(std::map<std::string, std::vector<TreeEntry*>> missing) {
  const auto copy_from = [&](const fs::path& root, const Tree& tree) -> Result<> {
    for (const TreeEntry& entry : tree) {
      const auto found = missing.find(entry.content);
      if (entry.changed == 0 || found == missing.end()) continue;
      const fs::path first = root_ / found->second.front()->path;
      if (!is_file(root / entry.path) || !copy_contents(root / entry.path, first) ||
          truncate(first.c_str(), static_cast<off_t>(entry.size)) != 0 ||
          hash_file(first, entry.size).value_or("") != entry.content) {
        continue;
      }
      COORD_TRY(complete(found->second));
      missing.erase(found);
    }
    return {};
  };
  COORD_TRY(copy_from(root_, tree_));
  // To read another copy's listing is worth it only for much.
  constexpr std::uint64_t kWorthALook = 256 << 10;
  for (const fs::path& other : shelf_.others()) {
    std::uint64_t bytes = 0;
    for (const auto& [hash, files] : missing) bytes += files.front()->size;
    if (bytes >= kWorthALook) COORD_TRY(copy_from(other / "root", load_tree(other / kTreeFile)));
  }
  for (auto& [hash, files] : missing) {
    if (const std::uint64_t size = files.front()->size; size > 0) {
      wants_.push_back({{.hash = hash, .size = size}, std::move(files)});
    } else {
      COORD_TRY(write_file(root_ / files.front()->path, ""));
      COORD_TRY(complete(files));
    }
  }
  // Neighbours compress better together.
  std::sort(wants_.begin(), wants_.end(),
            [](const Want& a, const Want& b) { return a.files.front() < b.files.front(); });
  return {};
}

// These files all get the same contents, which the first of them has already.
Result<> Mirror::complete(const std::vector<TreeEntry*>& files) const {
  for (const TreeEntry* entry : files) {
    if (entry != files.front())
      COORD_TRY(copy_contents(root_ / files.front()->path, root_ / entry->path));
  }
  for (TreeEntry* entry : files) {
    if (entry->is_built) COORD_TRY(relocate_file(root_, entry->path, origin_));
    COORD_TRY(stamp(*entry));
  }
  return {};
}

Result<> Mirror::stamp(TreeEntry& entry) const {
  constexpr std::int64_t kSecond = 1'000'000'000;
  const fs::path path = root_ / entry.path;
  const std::int64_t modified = std::max<std::int64_t>(entry.modified, 0);
  const std::array<timespec, 2> times{{{0, UTIME_NOW}, {modified / kSecond, modified % kSecond}}};
  struct stat status {};
  if (chmod(path.c_str(), entry.mode & ACCESSPERMS) != 0 ||
      utimensat(AT_FDCWD, path.c_str(), times.data(), 0) != 0 ||
      lstat(path.c_str(), &status) != 0) {
    return fail("can't write {}: {}", one_line(path.native()), system_error_text());
  }
  entry.changed = TreeEntry::from_stat({}, status).changed;
  return {};
}

}  // namespace coord
