// From a case's earlier results to the label of its failure. Where the evidence is at odds, the
// label is `unknown`.
#pragma once

#include <functional>
#include <span>

#include "coordinator/history/run_log.h"
#include "coordinator/state/attribution.h"

namespace coord {

struct Sighting : CaseResult {
  const LoggedRun* run = nullptr;

  [[nodiscard]] bool has_passed() const { return kind == Kind::Passed || kind == Kind::Flaky; }
};
using Sightings = std::vector<Sighting>;  // The oldest first.

// Failures in a row that a pass has ended, or a pass on a retry.
struct Spell {
  std::span<const Sighting> failures;
  const Sighting* before = nullptr;  // Null for a retry, and at the start.
  const Sighting* after = nullptr;

  // The same code has both passed and failed.
  [[nodiscard]] bool proves_flakiness() const;
  // It may have been a flake, or a bug that was soon mended.
  [[nodiscard]] bool is_short() const { return failures.size() <= 2; }
};
std::vector<Spell> spells_in(std::span<const Sighting> sightings);

struct Precedent {
  // As in Lineage.
  Sightings before;
  Sightings after;
  Sightings own;
  std::string fork;
  bool is_on_base = false;  // And without edits, so all commits since its last run are the change.
  std::string head;         // Empty with edits.
  // The base's last run, if that had all of this manifest's shards.
  const LoggedRun* complete_run = nullptr;

  bool is_edited = false;  // The test's own file.
  bool is_close = false;   // The change is close to the test.
  // Whether the commits after the first, up to the second, are close to the test.
  std::function<bool(const std::string&, const std::string&)> were_close;
  // Whether those after this one, up to the fork, could have mended what the change then broke.
  std::function<bool(const std::string&)> may_have_mended;
};

// Without the owners.
Attribution attribute(const Precedent& precedent, std::uint32_t cause);

}  // namespace coord
