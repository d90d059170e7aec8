#pragma once

namespace coord {

// As a container's PID 1, a process inherits every orphan, and signals that it doesn't handle are
// dropped. There this forks and returns in the child, while PID 1 passes signals on, reaps, and
// exits as the child does. Call it first in `main`.
void act_as_init_if_first();

}  // namespace coord
