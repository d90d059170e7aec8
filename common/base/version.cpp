#include "common/base/version.h"

namespace coord {

std::string_view version() { return COORD_VERSION; }

}  // namespace coord
