// Reads the `suites` of all manifests, with their defaults.
#pragma once

#include "coordinator/manifest/documents.h"
#include "coordinator/manifest/suite.h"

namespace coord::manifest {

struct Suites {
  std::vector<Suite> list;
  std::unordered_map<std::string, std::size_t> index_of;

  // What the suites point to. Suites that share a value share what is made of it.
  std::deque<Layer> layers;
  std::deque<Overrides> overrides;

  [[nodiscard]] Names names() const;
};

// Reads and checks all that holds for a suite as a whole, and each override on its own.
void read_suites(const Documents& documents, Suites& suites, Context& context);

}  // namespace coord::manifest
