"""An MPI program. Each rank writes what it sees, and a sum over all, to FOLDER/rank-N.json."""

import json
import os
import sys
from pathlib import Path

from mpi4py import MPI

world = MPI.COMM_WORLD
report = {
    "sum": world.allreduce(world.Get_rank() + 1),
    "network": os.readlink("/proc/self/ns/net"),
    "env": {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("COORD_", "CUDA_", "MASTER_", "TEST_", "OMPI_MCA_btl_tcp"))
        or name.endswith(("RANK", "WORLD_SIZE", "NNODES"))
    },
}
folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
(folder / f"rank-{world.Get_rank()}.json").write_text(json.dumps(report))
print(f"hello from rank {world.Get_rank()}")
