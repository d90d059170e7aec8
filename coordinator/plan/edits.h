// For --changed-since: the suites that were themselves changed, and run whatever `if_changed` says.
#pragma once

#include <map>

#include "coordinator/manifest/disk.h"

namespace coord::manifest {

// The ids of the matrix entries whose own files are among `changed`, and the names of the suites
// whose keys are not as they were on the disk `before`. If the manifest can't be read there, that
// is all suites.
Strings edited_suites(const fs::path& manifest, const std::map<std::string, std::string>& vars,
                      const Strings& changed, const Disk& now, const Disk& before);

}  // namespace coord::manifest
