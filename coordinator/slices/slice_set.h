// Whether the slices that `coord merge` is given add up to one whole run.
#pragma once

#include "common/os/files.h"
#include "coordinator/state/state.h"

namespace coord {

struct SliceRun {
  fs::path folder;
  std::string name;  // The folder as the user gave it.
  State state;       // Its options have a `slice`.
  Fd lock;

  [[nodiscard]] const Slice& slice() const { return *state.run.options.slice; }
};

struct SliceSet {
  std::vector<SliceRun> slices;  // By number, without the stale ones.
  // One for each slice that is missing, doubled, unfinished or stale.
  std::vector<Problem> faults;
};

// `given` isn't empty. `head` is the commit of the checkout in which they are merged, if there is
// one. Where they disagree, those of `head` are right, or else the majority, or else the newest.
SliceSet sort_out_slices(std::vector<SliceRun> given, const std::string& head);

}  // namespace coord
