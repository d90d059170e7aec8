// What explains a failure: where an attempt ran, and which parts of its files to show.
#pragma once

#include "coordinator/report/diagnosis.h"
#include "coordinator/report/failed_cases.h"

namespace coord {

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
