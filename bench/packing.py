"""`gpu_memory: auto` on stand-ins for GPUs, beside one test at a time.

A trace is a CSV file with the columns seconds and peak_gib. Without one, tests are drawn by a seed.
"""

import contextlib
import csv
import json
import os
import random
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from measuring import Bench

SPEED_UP = 50
# The stand-in for NVML takes such a file for memory that this process holds.
HOLD = 'echo {mib} > "$FAKE_NVML_STATE/use-0-$$"; exec sleep {seconds}'


def read_trace(path: Path | None) -> list[tuple[float, float]]:
    if path is None:
        seeded = random.Random(1)
        return [(seeded.randint(60, 240), seeded.choice([4, 4, 4, 7, 8, 12])) for _ in range(24)]
    with path.open(newline="") as file:
        return [(float(row["seconds"]), float(row["peak_gib"])) for row in csv.DictReader(file)]


@contextlib.contextmanager
def card(bench: Bench, model: str) -> Iterator[None]:
    state = bench.folder / "nvml"
    state.mkdir(exist_ok=True)
    library = bench.build / "fake-nvml"
    variables = {"LD_LIBRARY_PATH": library, "FAKE_NVML": model, "FAKE_NVML_STATE": state}
    with mock.patch.dict(os.environ, {name: str(value) for name, value in variables.items()}):
        yield


def packing(bench: Bench) -> None:
    """sharing a GPU by memory, beside one test at a time"""
    trace = read_trace(bench.memory_trace)
    suites = {
        f"t{number}": {"run": HOLD.format(mib=round(gib * 1024), seconds=seconds / SPEED_UP)}
        for number, (seconds, gib) in enumerate(trace)
    }
    manifest = {"defaults": {"gpu_memory": "auto"}, "suites": suites}
    (bench.folder / "coord.yaml").write_text(json.dumps(manifest))

    def coord(command: str, history: str, *flags: object) -> str:
        bench.cost_of([bench.coord, command, "--history", history, "--jobs", 16, *flags])
        return (bench.folder / "output").read_text()

    def planned(history: str) -> float:
        return float(json.loads(coord("plan", history, "--json"))["seconds"])

    def ran() -> float:
        coord("run", "short.db")
        return float(json.loads((bench.folder / ".coord/last/results.json").read_text())["seconds"])

    with card(bench, "l4"):
        alone = ran()
        # The same peaks, with the trace's own times.
        with contextlib.closing(sqlite3.connect(bench.folder / "short.db")) as short:
            short.execute("VACUUM INTO ?", [str(bench.folder / "full.db")])
        with contextlib.closing(sqlite3.connect(bench.folder / "full.db")) as full, full:
            rows = [(round(s * 1e6), f"t{n}".encode()) for n, (s, _) in enumerate(trace)]
            full.executemany("UPDATE timings SET micros = ? WHERE id = ?", rows)
        small, short_plan, packed = planned("full.db"), planned("short.db"), ran()
    with card(bench, "ok"):
        large = planned("full.db")

    in_turn = sum(seconds for seconds, _ in trace)
    bench.show("planned on 22 GiB", f"{small:.0f} s; {in_turn / small:.2f} times as fast")
    gain = in_turn / large
    bench.show("planned on 80 GiB", f"{large:.0f} s; {gain:.2f} times as fast", "8", gain >= 8)
    bench.show(
        f"run at 1/{SPEED_UP} of the time",
        f"{packed:.1f} s; {packed / short_plan:.3f} of its plan; "
        f"{alone / packed:.2f} times as fast",
        "within 10% of the plan",
        abs(packed / short_plan - 1) <= 0.1,
    )
