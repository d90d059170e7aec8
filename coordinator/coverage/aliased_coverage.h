// Coverage is added up under the real names of its files, and is stored and shown under aliases.
#pragma once

#include "common/coverage/part.h"
#include "common/model/coverage.h"
#include "common/os/files.h"
#include "coordinator/workspace/secret_values.h"

namespace coord {

// A part as LogReceiver has stored it. Its gaps are masked, and all else is restored.
Result<CoveragePart> read_part(const fs::path& file, const SecretValues& secrets);

SourceCoverage with_aliases(SourceCoverage sources, const SecretValues& secrets);
DiffCoverage with_aliases(DiffCoverage diff, const SecretValues& secrets);

}  // namespace coord
