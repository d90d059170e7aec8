"""Adds up a gradient over all MPI ranks, and checks the sum on each of them."""

import os
import sys

import numpy as np
from mpi4py import MPI

from tinylm.devices import place, visible


def main() -> None:
    world = MPI.COMM_WORLD
    rank, size = world.Get_rank(), world.Get_size()
    # Without this, ranks that never met would each add up a world of one, and agree.
    if size != int(os.environ["WORLD_SIZE"]):
        sys.exit(f"MPI joined {size} ranks, not {os.environ['WORLD_SIZE']}")

    local_rank = int(os.environ["LOCAL_RANK"])
    gradient = place(np.full(1024, rank + 1, dtype=np.float32), local_rank)
    total = np.empty_like(gradient)
    world.Allreduce(gradient, total, op=MPI.SUM)

    expected = size * (size + 1) // 2
    if not np.all(total == expected):
        sys.exit(f"rank {rank}: the sum is {total}, not {expected}")
    node, gpu = os.environ["COORD_NODE"], visible()[local_rank]
    print(f"rank {rank} of {size}, on GPU {gpu} of {node}: the sum is {expected}")


if __name__ == "__main__":
    main()
