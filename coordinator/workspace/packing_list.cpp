#include "coordinator/workspace/packing_list.h"

#include <unistd.h>

#include <algorithm>
#include <unordered_map>

#include "common/base/hash.h"
#include "common/os/contents.h"
#include "common/os/files.h"
#include "common/os/find.h"
#include "common/os/host.h"
#include "coordinator/workspace/git.h"

namespace coord {
namespace {

// pytest passes over hidden folders and Python environments.
bool is_unsearched(const fs::path& path) {
  return path.filename().native().starts_with('.') || path_exists(path / "pyvenv.cfg") ||
         path_exists(path / "conda-meta");
}

bool holds_python(const fs::path& path) {
  // A link to a data set must not cost a pass over it.
  constexpr int kMostLookedAt = 10000;
  if (path.extension() == ".py") return is_file(path);
  std::error_code error;
  fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied,
                                         error);
  for (int seen = 0; entry != end(entry) && seen < kMostLookedAt; entry.increment(error), ++seen) {
    if (entry->path().extension() == ".py") return true;
  }
  return false;
}

std::set<fs::path> library_folders(const fs::path& program, const Linkage& linkage) {
  std::set<fs::path> folders;
  for (const std::string_view written : split(linkage.run_path, ':')) {
    fs::path folder = written;
    for (const std::string_view own : {"$ORIGIN", "${ORIGIN}"}) {
      if (written.starts_with(own))
        folder = program.parent_path().concat(written.substr(own.size()));
    }
    if (folder.is_absolute()) folders.insert(std::move(folder));
  }
  return folders;
}

class Picker {
 public:
  Picker(fs::path root, const fs::path& run_folder)
      : root_(std::move(root)), own_folders_{relative_if_under(run_folder, root_) + "/"} {
    // CI systems keep caches in the checkout, and this one changes while it is being shipped.
    std::error_code error;
    if (const std::string cache = user_cache_folder(); !cache.empty())
      own_folders_.push_back(relative_if_under(fs::weakly_canonical(cache, error), root_) + "/");
  }

  Result<> add_sources(const fs::path& folder) {
    const auto listed = is_in_work_tree(root_ / folder)
                            ? run_git(root_ / folder, {"ls-files", "-z", "--cached", "--others",
                                                       "--exclude-standard"})
                            : std::string();
    if (!listed) return fail("can't tell which files git ignores: {}", listed.error().message);
    // git lists nothing in a root that is itself ignored.
    if (listed->empty()) add_all(folder, false);
    for (const std::string& name : git_names(*listed)) {
      const fs::path path = folder / name;
      // The only folders that git names are other repositories.
      if (S_ISDIR(add(path, false)) && path_exists(root_ / path / ".git"))
        COORD_TRY(add_sources(path));
    }
    return {};
  }

  // `path` itself may be a link to a folder, as a build folder on another disk is.
  void add_all(const fs::path& path, bool is_built) {
    add(path, is_built);
    add_contents(path, is_built);
  }

  // `folders` are those of the programs that load it, since an RPATH serves their libraries too.
  void add_with_libraries(const fs::path& program, std::set<fs::path> folders = {}) {
    std::error_code error;
    const fs::path real = fs::canonical(root_ / program, error);
    add(program, true);
    if (error || !linked_.insert(real).second) return;
    add(real, true);
    // A library's names are a chain of links.
    for (fs::path link = root_ / program; fs::is_symlink(link, error); add(link, true))
      link = link.parent_path() / fs::read_symlink(link, error);
    const Linkage linkage = linkage_of(real);
    folders.merge(library_folders(real, linkage));
    for (const std::string& name : linkage.needed) {
      if (name.starts_with('/')) add_library(program, name, folders);
      for (const fs::path& folder : folders) add_library(program, folder / name, folders);
    }
  }

  // A program that came along as any other file may name the root too.
  Result<> add_libraries_of_all() {
    Strings programs;
    for (const auto& [path, entry] : entries_) {
      if (S_ISREG(entry.mode) && ((entry.mode & S_IXUSR) != 0 || contains(path, ".so")))
        programs.push_back(path);
    }
    for (const std::string& path : programs) {
      const Linkage linkage = linkage_of(root_ / path);
      const std::string paths = ":" + linkage.run_path + ":" + join(linkage.needed, ":");
      if (contains(paths, ":/")) add_with_libraries(path);
    }
    return misled_;
  }

  // pytest would collect ignored files too, and miss none that stayed behind. In the root itself,
  // what git ignores is mostly not the project's, so there only the links are looked at.
  void add_python_tests(const fs::path& target) {
    const std::string path = relative_if_under(target, root_);
    if (path.starts_with('/') || !searched_.insert(path).second) return;
    if (path == ".") {
      Strings links;
      for (const auto& [name, entry] : entries_) {
        if (S_ISLNK(entry.mode) && !is_unsearched(root_ / name)) links.push_back(name);
      }
      for (const std::string& link : links) add_python_tests(link);
      return;
    }
    const fs::path file = root_ / path;
    std::error_code error;
    if (fs::is_symlink(file, error)) {
      if (!holds_python(file) || add(path, false) == 0) return;
      entries_.at(path).leads_to_tests = true;
      return add_python_tests(fs::canonical(file, error));
    }
    if (file.extension() == ".py") add(path, false);
    for (fs::directory_iterator entry(file, error), end; entry != end; entry.increment(error)) {
      if (!is_unsearched(entry->path())) add_python_tests(entry->path());
    }
  }

  Tree finish() {
    Tree tree;
    for (auto& [path, entry] : entries_) {
      const auto below = entries_.lower_bound(path + "/");
      // Files were picked through this link, so it travels as a folder.
      if (S_ISLNK(entry.mode) && below != entries_.end() && below->first.starts_with(path + "/"))
        continue;
      tree.push_back(std::move(entry));
    }
    return tree;
  }

 private:
  void add_library(const fs::path& program, const fs::path& library,
                   const std::set<fs::path>& folders) {
    if (!is_file(library)) return;
    if (lies_under(library, root_)) return add_with_libraries(library, folders);
    std::error_code error;
    const fs::path real = fs::canonical(library, error);
    if (error || !lies_under(real, root_)) return;
    misled_ = fail(
        "{} loads {} through a link to the root, and would do so in a copy too; build it under "
        "{}, link it with an RPATH that starts with $ORIGIN, or use --workspace shared",
        quote(relative_if_under(program, root_)), quote(library.native()), quote(root_.native()));
  }

  // A folder at a time, since a recursive iterator ends at the first one that it can't open.
  void add_contents(const fs::path& folder, bool is_built) {
    std::error_code error;
    for (fs::directory_iterator entry(root_ / folder, error), end; entry != end;
         entry.increment(error)) {
      const fs::path found = entry->path().lexically_relative(root_);
      if (found.extension() == ".o" && contains(found.native(), "CMakeFiles/")) continue;
      if (S_ISDIR(add(found, is_built))) add_contents(found, is_built);
    }
  }

  // Returns its mode, or 0 if it isn't shipped.
  mode_t add(const fs::path& given, bool is_built) {
    std::string path = relative_if_under(given, root_);
    if (path.ends_with('/')) path.pop_back();
    struct stat status {};
    if (path == "." || path.starts_with('/') || is_coord_state(path + "/") ||
        fs::path(path).filename() == ".git" || is_own(path + "/") ||
        lstat((root_ / path).c_str(), &status) != 0 ||
        !(S_ISREG(status.st_mode) || S_ISLNK(status.st_mode) || S_ISDIR(status.st_mode)) ||
        is_key(path, status)) {
      return 0;
    }
    TreeEntry& entry = entries_.try_emplace(path, TreeEntry::from_stat(path, status)).first->second;
    entry.is_built |=
        is_built && S_ISREG(status.st_mode) &&
        ((status.st_mode & S_IXUSR) != 0 || path.ends_with(".cmake") || contains(path, ".so"));
    std::error_code error;
    if (S_ISLNK(status.st_mode)) entry.content = fs::read_symlink(root_ / path, error);
    return status.st_mode;
  }

  [[nodiscard]] bool is_own(const std::string& path) const {
    return std::any_of(own_folders_.begin(), own_folders_.end(),
                       [&](const std::string& folder) { return path.starts_with(folder); });
  }

  // With the coordinator's key, a node could pose as the coordinator.
  [[nodiscard]] bool is_key(const std::string& path, const struct stat& status) const {
    constexpr off_t kSmallest = 100;
    constexpr off_t kLargest = 160;
    return S_ISREG(status.st_mode) && status.st_size >= kSmallest && status.st_size <= kLargest &&
           read_file(root_ / path, kLargest).value_or("").starts_with("coord-key ");
  }

  fs::path root_;
  Strings own_folders_;
  std::map<std::string, TreeEntry> entries_;
  std::set<fs::path> linked_;
  Result<> misled_;
  std::set<std::string> searched_;
};

Result<> add_hashes(Tree& tree, const fs::path& root) {
  const std::string cache = user_cache_folder();
  const fs::path memory = fs::path(cache) / "hashes" / short_hash(root.native(), 16);
  const Tree earlier = cache.empty() ? Tree{} : load_tree(memory);
  std::unordered_map<std::string_view, const TreeEntry*> known;
  for (const TreeEntry& entry : earlier) known.emplace(entry.path, &entry);

  // A file that is this young could change again without getting another time.
  const std::int64_t settled =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch() -
                               std::chrono::seconds(2))
          .count();
  Tree remembered;
  for (TreeEntry& entry : tree) {
    if (!S_ISREG(entry.mode)) continue;
    const auto found = known.find(entry.path);
    const auto stamp = [](const TreeEntry& one) {
      return std::tie(one.size, one.modified, one.changed);
    };
    const Result<std::string> hash = found != known.end() && stamp(*found->second) == stamp(entry)
                                         ? found->second->content
                                         : hash_file(root / entry.path, entry.size);
    COORD_TRY(hash);
    entry.content = *hash;
    if (entry.changed < settled) remembered.push_back(entry);
  }
  if (!cache.empty() && save_tree(memory, remembered))
    remove_files_older_than(memory.parent_path(), std::chrono::days(30));
  return {};
}

}  // namespace

Result<Tree> packing_list(const RunRules& rules, const fs::path& run_folder) {
  Picker picker(rules.root, run_folder);
  COORD_TRY(picker.add_sources({}));
  for (const std::string& folder : rules.nodes.builds) {
    if (lies_under(folder, rules.root)) picker.add_all(folder, true);
  }
  for (const Strings* globs : {&rules.nodes.ship, &rules.nodes.items, &rules.nodes.programs}) {
    for (const PathGlob& glob : compile_globs(*globs)) {
      for (const std::string& path : find_paths(rules.root, glob)) {
        if (path.starts_with('/')) continue;
        if (is_folder(fs::path(rules.root) / path)) {
          picker.add_all(path, true);
        } else {
          picker.add_with_libraries(path);
        }
      }
    }
  }
  for (const PathGlob& glob : compile_globs(rules.nodes.python_tests)) {
    for (const std::string& path : find_paths(rules.root, glob)) picker.add_python_tests(path);
  }
  COORD_TRY(picker.add_libraries_of_all());
  Tree tree = picker.finish();
  COORD_TRY(add_hashes(tree, rules.root));
  return tree;
}

}  // namespace coord
