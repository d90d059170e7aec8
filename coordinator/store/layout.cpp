#include "coordinator/store/layout.h"

#include <algorithm>

#include "common/base/hash.h"

namespace coord {
namespace {

constexpr std::size_t kMaxNameBytes = 80;
constexpr std::size_t kMaxPathBytes = 400;

// Also leaves out what Windows forbids, since run directories travel as CI artifacts.
std::string plain_name(std::string_view name) {
  std::string plain;
  while (!name.empty() && plain.size() < kMaxNameBytes) {
    const std::string_view character = name.substr(0, std::max<std::size_t>(utf8_length(name), 1));
    const bool keep = character.size() > 1
                          ? one_line(character) == character
                          : std::isalnum(static_cast<unsigned char>(name[0])) != 0 ||
                                contains("._-+=,[]@", character);
    plain += keep ? character : "_";
    name.remove_prefix(character.size());
  }
  // Digits alone would read as an attempt of the shard whose id ends one name earlier.
  if (plain.starts_with('.') || plain.find_first_not_of("0123456789") == std::string::npos) {
    plain.insert(0, "_");
  }
  return plain;
}

}  // namespace

fs::path folder_for_id(std::string_view id) {
  Strings names;
  std::size_t bytes = 0;
  for (const std::string_view name : split(id, '/')) {
    if (name.empty()) continue;
    if (bytes > kMaxPathBytes) {
      names.back() = plain_name(name);
    } else {
      bytes += names.emplace_back(plain_name(name)).size() + 1;
    }
  }
  std::string path = join(names, "/");
  // No plain name holds a tilde, so a changed id can't meet an unchanged one.
  if (path != id || path.empty()) path += "~" + short_hash(id, 10);
  return path;
}

fs::path attempt_folder(const ShardSpec& spec, int number) {
  const fs::path top =
      spec.role == Role::Test ? fs::path(kLogsFolder) : fs::path(kTasksFolder) / name_of(spec.role);
  return top / folder_for_id(spec.task_name.empty() ? spec.id : spec.task_name) /
         std::to_string(number);
}

fs::path attempt_folder(const ShardSpec& spec, const Attempt& attempt) {
  if (!attempt.company) return attempt_folder(spec, attempt.number);
  // A company has one attempt.
  return fs::path(kTasksFolder) / name_of(Role::Company) /
         folder_for_id(attempt.company->task_name) / "1";
}

fs::path hook_log(Hook hook, std::string_view node) {
  return fs::path(kTasksFolder) / name_of(hook) / folder_for_id(node) / kOutputLog;
}

std::string uploadable_path(std::string_view path) {
  constexpr std::size_t kMaxExtensionBytes = 10;
  Strings names;
  for (const std::string_view name : split(path, '/')) {
    std::string& stored = names.emplace_back(name);
    if (name.find_first_of("\":<>|*?\\\r\n") == std::string_view::npos) continue;
    stored = folder_for_id(name);
    // So that the file still opens as what it is.
    const std::string extension = fs::path(name).extension();
    if (extension.size() > 1 && extension.size() <= kMaxExtensionBytes &&
        plain_name(extension) == "_" + extension)
      stored += extension;
  }
  return join(names, "/");
}

bool is_contained(std::string_view path) {
  const auto names = split(path, '/');
  return std::none_of(names.begin(), names.end(), [](std::string_view name) {
    return name.empty() || name == "." || name == ".." || contains(name, {"\0", 1});
  });
}

}  // namespace coord
