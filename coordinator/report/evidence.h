// What explains a failure: which attempts to look at, and which parts of their files.
#pragma once

#include "coordinator/report/diagnosis.h"

namespace coord {

// Also true for one that was cancelled after a case had failed.
bool has_failed(const Attempt& attempt);

// The last attempt that failed and did not merely carry on after a crash. May be null.
const Attempt* telling_attempt(const Shard& shard);

// What its GPUs reported while it ran.
std::set<unsigned> xids_of(const Attempt& attempt);

// The sum over its attempts.
Duration time_taken(const Shard& shard);

// "gpu1:0,1 gpu2:0,1", on one line and with no more than a few nodes.
std::string place_of(const State& state, const Attempt& attempt);
// The same for each of its nodes, however many.
Strings places_of(const State& state, const Attempt& attempt);

struct Excerpt {
  std::string title;
  std::string text;
};

// The end of the log of the rank that failed first and of the output, what `logs` asks to show, and
// the stacks of a hang. Reads the attempt's folder, so it may block.
std::vector<Excerpt> gather_excerpts(const AttemptFiles& files, const Diagnosis& diagnosis,
                                     const LogRules& rules);

// The end of the log of the rank that failed first. No text if there is no such rank.
Excerpt first_failure(const AttemptFiles& files);

}  // namespace coord
