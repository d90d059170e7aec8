"""Lets coord-inspect ask a PyTorch process for its rank, and for its last collectives.

A rank that waits in a collective runs no Python, so the answer comes from a C signal handler that
takes the GIL. That may upset the process, so only one that is about to be killed is asked. No
thread is started and nothing of PyTorch is replaced, so a test that passes never notices.
"""

import os
import sys

# No `from __future__`, which Python 3.6 lacks, and no import that would slow every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The function through which each launcher enters a rank, its file, and the variable with the rank.
ENTRIES = {
    "_wrap": ("torch/multiprocessing/spawn.py", "i"),
    "_run": ("torch/testing/_internal/common_distributed.py", "rank"),
}
DEFAULT_GROUP = "0"


def launchers_rank() -> int:
    """For one that has not joined its group yet. -1 if it is no rank."""
    for innermost in sys._current_frames().values():
        frame: Any = innermost
        while frame is not None:
            file, variable = ENTRIES.get(frame.f_code.co_name, ("", ""))
            if file and frame.f_code.co_filename.endswith(file):
                return int(frame.f_locals[variable])
            frame = frame.f_back
    return -1


def last_collectives(recorder: "Any") -> "Any":
    import json

    last: Any = {}
    has_forgotten = False
    for dump in ("_dump_fr_trace_json", "_dump_nccl_trace_json"):
        trace = json.loads(getattr(recorder, dump)()) if hasattr(recorder, dump) else {}
        entries = trace.get("entries", [])
        has_forgotten |= bool(entries) and entries[0]["record_id"] > 0
        for entry in entries:
            if not entry["is_p2p"]:
                group, name = entry["process_group"][0], entry["profiling_name"].split(":")[-1]
                last[group] = max(last.get(group, (0, "")), (entry["collective_seq_id"], name))
    if not has_forgotten:
        last.setdefault(DEFAULT_GROUP, (0, ""))
    return [{"group": group, "number": one[0], "name": one[1]} for group, one in last.items()]


def answer(_signal: int) -> None:
    import json

    record: Any = {}
    try:
        distributed = sys.modules["torch.distributed"]
        record["rank"] = launchers_rank()
        if distributed.is_initialized():
            record.update(rank=distributed.get_rank(), world_size=distributed.get_world_size())
            record["entered"] = last_collectives(sys.modules["torch"]._C._distributed_c10d)
    except Exception as error:  # Whatever another version of PyTorch does, the rest still counts.
        record["error"] = repr(error)
    os.write(sys.modules["coord_stacks"].outlets[-1], json.dumps(record).encode() + b"\n")


class ImportWatcher:
    """It finds no module. It only sees PyTorch arrive, which brings ctypes along."""

    handler: object = None  # It must outlive its installation.

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> None:
        if fullname == "torch.distributed" and self.handler is None and "ctypes" in sys.modules:
            ctypes = sys.modules["ctypes"]
            ImportWatcher.handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(answer)
            ctypes.CDLL(None).signal(SIGNAL, self.handler)


SIGNAL = int(os.environ["COORD_FLIGHT_SIGNAL"])
sys.meta_path.insert(0, ImportWatcher())
