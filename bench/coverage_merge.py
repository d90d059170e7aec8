"""Times `coord coverage merge` beside `coverage combine` and `lcov -a`, and compares the results.

It needs coverage.py, lcov and GNU time. It exits with 1 if the results differ, or if at the full
size a target is missed.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import coverage

Command = Sequence[str | Path]
# With ten times the inputs, memory may grow by the longer command line and no more.
MOST_MEMORY_GROWTH = 1.5


@dataclass
class Cost:
    seconds: float
    peak_mib: float


@dataclass
class Contest:
    title: str
    inputs: int
    target: float | None  # How many times as fast as the peer.
    write: Callable[[Path, random.Random], None]
    peer: str
    peer_command: Callable[[list[Path], Path], Command]
    read: Callable[[Path], object]


def measure(command: Command, folder: Path) -> Cost:
    # A child of this process would report this process's memory as its own peak.
    peak = folder / "peak"
    start = time.perf_counter()
    subprocess.run(
        ["time", "-f", "%M", "-o", peak, *command],
        cwd=folder,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return Cost(time.perf_counter() - start, int(peak.read_text()) / 1024)


def write_python(file: Path, chance: random.Random, branches: bool) -> None:
    """As one test file of a project of 280 modules leaves it: most lines run on import."""
    lines = {
        f"/work/project/package/part{module % 20}/module{module}.py": [
            line for line in range(1, 600) if line % 12 == 0 or chance.random() < 0.01
        ]
        for module in range(280)
    }
    data = coverage.CoverageData(str(file))
    if branches:
        data.add_arcs({path: [(line, line + 1) for line in ran] for path, ran in lines.items()})
    else:
        data.add_lines(lines)


def read_python(file: Path) -> object:
    data = coverage.CoverageData(str(file))
    data.read()
    return {
        path: (sorted(data.lines(path) or []), sorted(data.arcs(path) or []))
        for path in data.measured_files()
    }


def write_lcov(file: Path, chance: random.Random) -> None:
    """1 MB: 200 sources, with functions, branches and 84,000 lines."""
    records = []
    for source in range(200):
        records += ["TN:", f"SF:/work/project/src/part{source % 20}/source{source}.cpp"]
        records += [f"FN:{line},_ZN7project8function{line}Ev" for line in range(1, 420, 35)]
        records += [
            f"FNDA:{chance.randrange(9)},_ZN7project8function{line}Ev" for line in range(1, 420, 35)
        ]
        for line in range(5, 420, 25):
            records += [f"BRDA:{line},0,{branch},{chance.randrange(3)}" for branch in (0, 1)]
        counts = chance.choices([0, 0, 1, 12, 345], k=420)
        records += [f"DA:{line},{count}" for line, count in enumerate(counts, 1)]
        records.append("end_of_record\n")
    file.write_text("\n".join(records))


def read_lcov(file: Path) -> object:
    found = set()
    for line in file.read_text().splitlines():
        if line.startswith("SF:"):
            source = line
        elif line.startswith(("DA:", "BRDA:", "FN:", "FNDA:")):
            found.add((source, line))
    return found


def combine(inputs: list[Path], out: Path) -> Command:
    return [sys.executable, "-m", "coverage", "combine", "--keep", f"--data-file={out}", *inputs]


def add_tracefiles(inputs: list[Path], out: Path) -> Command:
    added: list[str | Path] = [word for file in inputs for word in (Path("-a"), file)]
    return ["lcov", "--quiet", "--rc", "lcov_branch_coverage=1", *added, "-o", out]


CONTESTS = [
    Contest(
        "coverage.py files of lines",
        2000,
        10,
        partial(write_python, branches=False),
        "coverage combine",
        combine,
        read_python,
    ),
    Contest(
        "coverage.py files of branches",
        200,
        None,
        partial(write_python, branches=True),
        "coverage combine",
        combine,
        read_python,
    ),
    Contest("LCOV files of 1 MB", 200, 50, write_lcov, "lcov -a", add_tracefiles, read_lcov),
]


def hold(contest: Contest, coord: Path, size: float, folder: Path) -> bool:
    chance = random.Random(1)
    inputs = [Path(f"in{number}") for number in range(max(2, round(contest.inputs * size)))]
    for file in inputs:
        contest.write(folder / file, chance)

    def merge(files: list[Path]) -> Cost:
        costs = [
            measure([coord, "coverage", "merge", *files, "--out", "ours"], folder) for _ in range(3)
        ]
        return sorted(costs, key=lambda cost: cost.seconds)[1]

    tenth = merge(inputs[: max(1, len(inputs) // 10)])
    ours = merge(inputs)
    theirs = measure(contest.peer_command(inputs, folder / "theirs"), folder)
    equal = contest.read(folder / "ours") == contest.read(folder / "theirs")
    ratio = theirs.seconds / ours.seconds
    target = f" (target: {contest.target})" if contest.target else ""
    print(f"{len(inputs)} {contest.title}: results {'are equal' if equal else 'DIFFER'}")
    print(f"  {contest.peer:<22}{theirs.seconds:8.2f} s{theirs.peak_mib:7.1f} MiB")
    print(
        f"  {'coord coverage merge':<22}{ours.seconds:8.2f} s{ours.peak_mib:7.1f} MiB"
        f" ({tenth.peak_mib:.1f} MiB for a tenth of the files)"
    )
    print(f"  {ratio:.1f} times as fast{target}", flush=True)
    on_target = (
        ratio >= (contest.target or 0) and ours.peak_mib < MOST_MEMORY_GROWTH * tenth.peak_mib
    )
    return equal and (on_target or size < 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coord", type=Path, default=Path(__file__).parents[1] / "build/bin/coord")
    parser.add_argument("--size", type=float, default=1, help="a share of the full number of files")
    arguments = parser.parse_args()
    held = []
    for contest in CONTESTS:
        with tempfile.TemporaryDirectory() as folder:
            held.append(hold(contest, arguments.coord.resolve(), arguments.size, Path(folder)))
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
