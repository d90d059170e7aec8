"""Other projects' pytest suites under plain pytest, xdist and coord, in turns, with two slots.

It exits with 1 if the outcomes of a case differ, or a target is missed. `./dev bench` fetches the
suites. coord gets the manifest of `coord init`, narrowed to the suite's files.
"""

import argparse
import importlib.util
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

SLOTS = 2
PLAIN, XDIST, MPIRUN = "pytest", f"pytest -n {SLOTS}", "mpirun pytest"
FIRST, AGAIN, SHARED = "coord, first run", "coord", "coord, isolate: none"
TARGETS = {AGAIN: 1.0, FIRST: 1.3, SHARED: 0.9}
WORST_OVER_TARGET = 1.2
MPI_TARGET = 1.3
ACCELERATE_FILES = (
    "data_loader dataclasses hooks kwargs_handlers launch logging memory_utils offload optimizer "
    "sagemaker tpu utils"
)
MPI4PY_FILES = "attributes cco_obj comm comm_topo datatype group op p2p_obj"

# Each case as its file, its name and its outcome.
Outcomes = list[tuple[str, str, str]]


@dataclass
class Suite:
    name: str
    python: Path
    files: list[str]  # In the current folder.
    env: dict[str, str] = field(default_factory=dict)
    args: list[str] = field(default_factory=list)

    def call(self, *argv: object) -> None:
        env = os.environ | self.env | {"PATH": f"{self.python.parent}:{os.environ['PATH']}"}
        done = subprocess.run(
            [str(word) for word in argv], env=env, capture_output=True, check=False
        )
        if done.returncode != 0:
            raise RuntimeError(f"{argv} failed:\n{(done.stdout + done.stderr)[-3000:].decode()}")

    def pytest(self, *flags: str, under: tuple[str, ...] = ()) -> Outcomes:
        # pytest fills the variable in, so each rank has a file.
        file = "junit$OMPI_COMM_WORLD_RANK.xml" if under else "junit0.xml"
        report = [f"--junitxml={file}", "-o", "junit_family=xunit1"]
        self.call(*under, self.python, "-m", "pytest", *self.files, *self.args, *flags, *report)
        outcomes = []
        for case in ElementTree.parse("junit0.xml").iter("testcase"):
            # The names of the file and of the class have dots between them.
            words = f"{case.attrib['classname']}.{case.attrib['name']}".split(".")
            file = next(word for word in words if word.startswith("test_"))
            outcome = "skipped" if case.find("skipped") is not None else "passed"
            outcomes.append(
                (file, case.attrib["name"] if case.attrib["classname"] else "", outcome)
            )
        return outcomes

    def write_manifest(self, coord: Path, name: str, **keys: object) -> None:
        Path("coord.yaml").unlink(missing_ok=True)
        self.call(coord, "init")
        keys = {"pytest": self.files, "args": self.args} | keys
        lines = "".join(f"    {key}: {json.dumps(value)}\n" for key, value in keys.items())
        text = re.sub(r"    pytest: .*\n", lambda _: lines, Path("coord.yaml").read_text(), count=1)
        Path(name).write_text(text)

    def coord(self, coord: Path, manifest: str, history: str) -> Outcomes:
        where = ["--simulate", f"1x{SLOTS}", "--jobs", SLOTS]
        self.call(coord, "run", manifest, *where, "--history", history)
        shards = json.loads(Path(".coord/last/results.json").read_bytes())["shards"]
        return [
            (Path(shard["id"]).stem, name_of(case["id"]), case["outcome"])
            for shard in shards
            for case in shard["cases"]
        ]


def name_of(case: str) -> str:
    head, bracket, parameters = case.partition("[")
    return head.rpartition("::")[2] + bracket + parameters if "::" in head else ""


def copy_installed(package: str, folder: str) -> list[str]:
    found = importlib.util.find_spec(package)
    if found is None or found.origin is None:
        sys.exit(f"{sys.executable} has no {package}; on Debian, install python3-{package}")
    shutil.copytree(Path(found.origin).parent / folder, "tests")
    return sorted(str(file) for file in Path("tests").glob("test_*.py"))


def unpack(build: Path, name: str) -> None:
    archives = sorted((build / "sources").glob(f"{name}-*.tar.gz"))
    if not archives:
        sys.exit(f"{build} has no sources of {name}; `./dev bench suites` fetches them")
    subprocess.run(["tar", "-xf", archives[-1], "--strip-components=1"], check=True)


def accelerate(build: Path) -> Suite:
    unpack(build, "accelerate")
    return Suite(
        "accelerate",
        build / "venvs/accelerate/bin/python3",
        [f"tests/test_{name}.py" for name in ACCELERATE_FILES.split()],
        {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"},
        # Whether that case passes depends on the order.
        ["-k", "not test_accelerated_optimizer_pickling"],
    )


def numba(_: Path) -> Suite:
    files = copy_installed("numba", "cuda/tests/cudadrv")
    return Suite("numba", Path(sys.executable), files, {"NUMBA_ENABLE_CUDASIM": "1"})


def networkx(_: Path) -> Suite:
    files = copy_installed("networkx", "algorithms/tests")
    return Suite("networkx", Path(sys.executable), files[:40])


def mpi4py(build: Path) -> Suite:
    unpack(build, "mpi4py")
    files = [f"test/test_{name}.py" for name in MPI4PY_FILES.split()]
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return Suite("mpi4py", Path(sys.executable), files, as_root)


def take_turns(
    suite: Suite, ways: dict[str, Callable[[], Outcomes]], peer: str, rounds: int
) -> dict[str, float]:
    """Returns the median of each way's ratios to `peer`. A first round only fills the caches."""
    times: dict[str, list[float]] = {name: [] for name in ways}
    expected = sorted(ways[peer]())
    for name in ways.keys() & {AGAIN, SHARED}:
        ways[name]()
    for _ in range(rounds):
        for name, run in ways.items():
            start = time.monotonic()
            outcomes = run()
            times[name].append(time.monotonic() - start)
            if not outcomes or sorted(outcomes) != expected:
                sys.exit(f"{suite.name}: {name} differs in {set(outcomes) ^ set(expected)}")
    print(f"  {suite.name}: {len(suite.files)} files, {len(expected)} cases, equal outcomes")
    ratios = {}
    for name, own in times.items():
        ratios[name] = statistics.median(a / b for a, b in zip(own, times[peer], strict=True))
        print(f"    {name:<24}{statistics.median(own):6.2f} s{ratios[name]:6.2f} x", flush=True)
    return ratios


def beside_xdist(suite: Suite, coord: Path, rounds: int) -> dict[str, float]:
    suite.write_manifest(coord, "files.yaml")
    suite.write_manifest(coord, "shared.yaml", isolate="none")

    def first_run() -> Outcomes:
        Path("first.db").unlink(missing_ok=True)
        return suite.coord(coord, "files.yaml", "first.db")

    ways: dict[str, Callable[[], Outcomes]] = {
        PLAIN: suite.pytest,
        XDIST: lambda: suite.pytest(f"-n{SLOTS}"),
        FIRST: first_run,
        AGAIN: lambda: suite.coord(coord, "files.yaml", "files.db"),
        SHARED: lambda: suite.coord(coord, "shared.yaml", "shared.db"),
    }
    return take_turns(suite, ways, XDIST, rounds)


def beside_mpirun(suite: Suite, coord: Path, rounds: int) -> float:
    ranks = {"launcher": "mpi", "gpus": SLOTS}
    suite.write_manifest(coord, "files.yaml", **ranks)
    suite.write_manifest(coord, "shared.yaml", isolate="none", **ranks)
    ways = {
        MPIRUN: lambda: suite.pytest(under=("mpirun", "--oversubscribe", "-n", str(SLOTS))),
        AGAIN: lambda: suite.coord(coord, "files.yaml", "files.db"),
        SHARED: lambda: suite.coord(coord, "shared.yaml", "shared.db"),
    }
    return take_turns(suite, ways, MPIRUN, rounds)[SHARED]


def holds(what: str, ratio: float, target: float) -> bool:
    print(f"  {what:<38}{ratio:6.2f} x  {'ok' if ratio <= target else 'MISSED'}: {target:.2f}")
    return ratio <= target


def main() -> int:
    makers = {maker.__name__: maker for maker in (accelerate, numba, networkx, mpi4py)}
    parser = argparse.ArgumentParser(description=__doc__)
    built = Path(__file__).resolve().parents[1] / "build/bin/coord"
    parser.add_argument("--coord", type=Path, default=built)
    parser.add_argument("--rounds", type=int, default=3, help="the median of so many counts")
    parser.add_argument("--suite", action="append", choices=makers, help="default: all")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    coord, ratios, held = arguments.coord.resolve(), [], []
    for name in arguments.suite or makers:
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            os.chdir(folder)
            suite = makers[name](coord.parents[1])
            if name == "mpi4py":
                ratio = beside_mpirun(suite, coord, arguments.rounds)
                held.append(holds(f"{SHARED}, two ranks", ratio, MPI_TARGET))
            else:
                ratios.append(beside_xdist(suite, coord, arguments.rounds))
    for way, target in TARGETS.items() if ratios else ():
        own = [one[way] for one in ratios]
        held.append(holds(f"{way}: the median", statistics.median(own), target))
        held.append(holds(f"{way}: the worst", max(own), target * WORST_OVER_TARGET))
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
