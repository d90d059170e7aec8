#pragma once

#include <unordered_map>

#include "common/base/glob.h"

namespace coord::manifest {

// Many globs, of which a lookup tries only those that share a whole name or a few letters with the
// text. Thousands of globs then cost little more than a few.
class GlobIndex {
 public:
  enum class Style {
    Path,  // PathGlob::covers
    Id,    // id_matches
  };

  explicit GlobIndex(Style style) : style_(style) {}
  GlobIndex(Style style, const Strings& globs);

  // A path glob that doesn't compile matches nothing.
  void add(const std::string& glob, std::size_t label);

  // The labels of the globs that match, ascending and each once.
  [[nodiscard]] std::vector<std::size_t> matches(std::string_view text) const;

 private:
  struct Glob {
    std::string id;
    PathGlob path;
    std::size_t label = 0;
  };

  void file_last_glob_under(const std::vector<std::string_view>& names);

  Style style_;
  std::vector<Glob> globs_;
  // Globs with neither are under the empty name.
  std::unordered_map<std::string, std::vector<std::size_t>> by_name_;
};

}  // namespace coord::manifest
