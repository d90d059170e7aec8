// The top manifest and those that it includes.
#pragma once

#include "coordinator/manifest/context.h"
#include "coordinator/manifest/tree.h"

namespace coord::manifest {

struct Document {
  fs::path path;  // Resolved.
  const Value* top = nullptr;
  // The `defaults` that hold for its suites, the strongest first.
  std::vector<const Value*> defaults;
};

struct Documents {
  std::deque<Source> sources;
  Values values;
  std::vector<Document> list;  // Each after those that it includes, so the top one is last.
  bool complete = true;        // Every file was read.
};

// Also sets the root of `context`. Fails only if the top manifest can't be opened: other mistakes
// go to the context.
Result<> read_documents(const fs::path& manifest, Documents& documents, Context& context);

}  // namespace coord::manifest
