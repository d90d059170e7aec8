// The ranks of the job. Whatever the back end, they meet and agree on results through MPI.
#pragma once

#include "common/base/result.h"

namespace coord::probe {

// MPI itself ends the job if one of its calls fails.
struct World {
  int rank = 0;
  int size = 1;
  int local_rank = 0;

  static World join();
  // Fails if the launcher made more ranks than met here, as each would then measure itself alone.
  [[nodiscard]] Result<> check_size() const;
  // Ends every rank, since the others may be waiting for this one.
  [[noreturn]] void abort(const Error& error) const;
};

}  // namespace coord::probe
