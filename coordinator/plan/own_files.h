// Which files are a suite's own tests, as far as its keys tell. --changed-since runs a suite when
// one of them has changed, so where that is in doubt, a file counts.
#pragma once

#include "coordinator/manifest/suite.h"

namespace coord::manifest {

class OwnFiles {
 public:
  // `changed` is relative to the root, and must outlive this.
  OwnFiles(const Strings& changed, Context& context) : changed_(changed), context_(context) {}

  bool any_changed(const Suite& suite, const MatrixEntry& entry);
  // Whether `setup` or `teardown` names a changed file.
  bool any_named_by_hook(const Value& command);

 private:
  enum class Reach { Files, Folders };

  // Each of these says so of any changed file.
  bool is_target(Kind kind, const Draft& entry);
  [[nodiscard]] bool links_to_a_change(const PathGlob& target) const;
  bool is_collected_by_pytest(const Strings& words, const fs::path& cwd);
  bool is_named_in(const KeyValue& assignment, const Scope& scope, const fs::path& cwd);
  bool is_named_by(const Strings& words, const fs::path& cwd, Reach reach);
  // The words in the files that these words name.
  [[nodiscard]] Strings words_behind(const Strings& words, const fs::path& cwd) const;
  void add_words_of(const Value& value, const Scope& scope, Strings& words);
  // As it is written and with its links followed, both relative to the root.
  [[nodiscard]] std::vector<PathGlob> globs_for(const fs::path& path) const;

  const Strings& changed_;
  Context& context_;
  std::map<std::pair<std::string, Reach>, bool> named_;
  std::map<std::tuple<Kind, Strings, Strings>, bool> targeted_;
};

}  // namespace coord::manifest
