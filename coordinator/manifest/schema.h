#pragma once

#include <string>

namespace coord::manifest {

// A JSON Schema for editors, from the reader's tables. It takes whatever the reader takes; the
// reader refuses more.
std::string json_schema();

}  // namespace coord::manifest
