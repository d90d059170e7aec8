// Expands a suite's `matrix` into its entries.
#pragma once

#include "coordinator/manifest/context.h"
#include "coordinator/manifest/tree.h"

namespace coord::manifest {

// One combination of values. Each is text, or a map of texts that has a `name`.
struct MatrixEntry {
  std::string label;  // "[op=all_reduce,nodes=2]", or empty without a matrix.
  std::vector<Member> values;
};

struct Matrix {
  Names keys;  // Those that at least one entry has.
  std::vector<MatrixEntry> entries;
};

// What stands for a value in ids, and for ${{ matrix.K }}.
const std::string& name_of_value(const Value& value);

// Applies `exclude` and then `include`, as GitHub Actions does. Gives no entries after a mistake.
Matrix expand_matrix(const Value& matrix, Context& context);

}  // namespace coord::manifest
