// Mistakes in a manifest, and how they are shown: with their place, their line and a hint.
#pragma once

#include <set>
#include <span>

#include "common/base/text.h"
#include "coordinator/manifest/source.h"

namespace coord::manifest {

struct Diagnostic {
  Position at;
  std::string what;
  std::string hint;
};

// `file:line:column: SEVERITY: what`, the line itself with a caret, and the hint.
std::string render(const Diagnostic& diagnostic, std::string_view severity = "error");

// Collects mistakes so that they can be shown together. A place is reported once, however many
// shards trip over it.
class Diagnostics {
 public:
  void add(Position at, std::string what, std::string hint = {});

  // Counts repeats too, so a caller can tell whether a step of its own went wrong.
  [[nodiscard]] std::size_t reports() const { return reports_; }
  // Whether one more would be shown. Spares the search for a hint that no one would see.
  [[nodiscard]] bool would_show(Position at) const;
  // What was added since the last call, in the order of the text. Empty if nothing was.
  std::string take();

 private:
  std::vector<Diagnostic> fresh_;
  std::set<std::pair<const Source*, std::size_t>> places_;
  std::size_t left_out_ = 0;
  std::size_t reports_ = 0;
};

using Names = std::vector<std::string_view>;

// `did you mean "x"?` if a name is close to `word`, or else a list of the names, if they are few.
std::string suggest(std::string_view word, const Names& names);

}  // namespace coord::manifest
