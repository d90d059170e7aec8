// Globs on paths, and the simpler globs on ids.
#pragma once

#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "common/base/text.h"

namespace coord {

// A glob on paths. Within a name: `*`, `?`, `[a-z]`, and `\` before a character that is meant as
// it is. `**` stands for any number of folders, and `{a,b}` for either. As in a shell, a wildcard
// doesn't match the dot that starts a name. A path that equals the glob's text always matches.
class PathGlob {
 public:
  static Result<PathGlob> compile(std::string_view source);

  [[nodiscard]] bool matches(std::string_view path) const;
  // True if it matches `path` or a folder that holds it.
  [[nodiscard]] bool covers(std::string_view path) const;

  [[nodiscard]] const std::string& source() const { return source_; }
  // One list of names for each choice among the braces. An absolute path starts with "/".
  [[nodiscard]] const std::vector<Strings>& alternatives() const { return alternatives_; }

 private:
  std::string source_;
  std::vector<Strings> alternatives_;
};

// For globs that were checked when the manifest was read: one that is invalid is left out.
std::vector<PathGlob> compile_globs(const Strings& sources);

bool has_wildcard(std::string_view name);
bool name_matches(const std::string& glob, const std::string& name);

// A glob on shard ids: only `*` and `?` are special, and `*` crosses `/`.
bool id_matches(std::string_view glob, std::string_view id);
bool any_id_glob_matches(const Strings& globs, std::string_view id);

}  // namespace coord
