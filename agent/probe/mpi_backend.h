#pragma once

#include <memory>

#include "agent/probe/backend.h"

namespace coord::probe {

std::unique_ptr<Backend> make_mpi_backend();

}  // namespace coord::probe
