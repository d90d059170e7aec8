// coord-hostname.so: gives Open MPI 5's daemon the host name in $COORD_MPI_HOST. It tells nodes
// apart only by that name, and ranks on two nodes with the same one hang in their first collective.
#include <unistd.h>

#include <cstdlib>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" int gethostname(char* name, size_t size) noexcept {
  const char* own = std::getenv("COORD_MPI_HOST");  // NOLINT(concurrency-mt-unsafe)
  for (size_t i = 0; own != nullptr && i < size; ++i) {
    name[i] = own[i];
    if (own[i] == '\0') return 0;
  }
  return -1;
}
