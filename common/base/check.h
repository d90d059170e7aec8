// Checks of the program's own invariants.
#pragma once

namespace coord {

[[noreturn]] void broken_invariant(const char* what, const char* file, int line);

}  // namespace coord

// Stops the program on a bug of our own, in release builds too. No outside input may trip one.
#define COORD_CHECK(condition, what) \
  ((condition) ? static_cast<void>(0) : ::coord::broken_invariant(what, __FILE__, __LINE__))
