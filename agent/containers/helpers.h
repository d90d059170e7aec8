// coord's own programs in a container. An image may lack their libraries, or have another C
// library, so they run there with this node's loader and libraries, which nothing else sees.
#pragma once

#include <map>

#include "common/base/text.h"
#include "common/os/files.h"

namespace coord {

// The files to mount, by their paths in the container.
Result<std::map<fs::path, fs::path>> helper_files();

// The same command for a container. Only one that starts a helper program changes.
Strings in_container(Strings argv);

}  // namespace coord
