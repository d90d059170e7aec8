// The top-level keys that hold for the whole run. A manifest wins over those that it includes.
#pragma once

#include "common/model/run_rules.h"
#include "coordinator/manifest/documents.h"

namespace coord::manifest {

// Fills the `vars` of `context`, with the values of --var over the declared ones.
void read_vars(const Documents& documents, const std::map<std::string, std::string>& given,
               Context& context);

Outputs read_outputs(const Documents& documents, Context& context);
ExitCodes read_exit_codes(const Documents& documents, Context& context);
CoverageGate read_coverage_gate(const Documents& documents, Context& context);
NodeRules read_node_rules(const Documents& documents, Context& context);

}  // namespace coord::manifest
