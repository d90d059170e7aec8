// Reads the file that `known_failures` names.
#pragma once

#include "common/model/known_failures.h"
#include "coordinator/manifest/documents.h"

namespace coord::manifest {

// The entries of every manifest that names such a file. The files join `documents.sources`.
KnownFailures read_known_failures(Documents& documents, Context& context);

}  // namespace coord::manifest
