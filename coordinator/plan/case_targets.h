// The targets of a pytest suite that name cases, as FILE::CASE.
#pragma once

#include "common/base/glob.h"
#include "common/model/findings.h"
#include "coordinator/manifest/keys.h"

namespace coord::manifest {

class CaseTargets {
 public:
  CaseTargets(const std::vector<Placed>& written, const fs::path& root);

  // Adds the globs with which a discovery finds the cases that might be meant.
  void add_to(CaseQuery& query) const;
  // Globs on the item's cases that are named. Empty if it runs whole.
  Strings globs_for(const FoundItem& item);
  // The targets that have named no case so far, though their files could be read.
  [[nodiscard]] std::vector<Diagnostic> gaps() const;

 private:
  struct Target {
    Placed written;
    PathGlob file;
    std::string name;  // With its "::".
    bool is_idle = true;
  };

  std::vector<PathGlob> whole_;
  std::vector<Target> targets_;
};

}  // namespace coord::manifest
