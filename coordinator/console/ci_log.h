// The commands that coord itself gives to the CI system that reads its output.
#pragma once

#include "coordinator/report/causes.h"

namespace coord {

struct CiLog {
  enum class Kind { Plain, GitHub, GitLab };

  Kind kind = Kind::Plain;
  fs::path workspace;     // GitHub's annotations name files relative to it.
  fs::path step_summary;  // Empty: none is written.

  static CiLog from_environment();

  // `body` under a title that a click unfolds. In a plain log, only `body`.
  [[nodiscard]] std::string fold(std::string_view title, const std::string& body) const;
  // On GitHub: one for each cause, then for errors and for flaky, known and further cases, as many
  // as it will show.
  [[nodiscard]] std::string annotations(const State& state, const std::vector<Cause>& causes,
                                        const fs::path& run_folder) const;
};

// Markdown for GitHub's page of the job. `summary` is the console's, without colours.
std::string step_summary_text(const State& state, const std::vector<Cause>& causes,
                              std::string_view summary);

}  // namespace coord
