#include "common/base/check.h"

#include <cstdio>
#include <cstdlib>

namespace coord {

void broken_invariant(const char* what, const char* file, int line) {
  std::fprintf(stderr, "coord: internal error at %s:%d: %s\n", file, line, what);
  std::abort();
}

}  // namespace coord
