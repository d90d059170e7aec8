"""Runs numba's `cudadrv` test files on its CUDA simulator, in four ways, two at a time.

It exits with 1 if the outcomes differ, or `preload` is not 5 times as fast as a process a file.
"""

import argparse
import gc
import importlib
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

AT_A_TIME = 2
TARGET = 5
MODULES = ["numba", "numba.cuda.testing"]
VARIABLES = {"NUMBA_ENABLE_CUDASIM": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
FLAGS = ["-q", "-p", "no:cacheprovider"]
BASELINE, PRELOAD = "a process a file", "coord with preload"

# Each case as its file, its name and its outcome.
Outcomes = list[tuple[str, str, str]]


def test_folder() -> Path:
    found = importlib.util.find_spec("numba")
    if found is None or found.origin is None:
        sys.exit(f"{sys.executable} has no numba; on Debian, install python3-numba")
    return Path(found.origin).parent / "cuda/tests/cudadrv"


def pytest_commands() -> list[list[str]]:
    files = sorted(test_folder().glob("test_*.py"))
    return [[str(file), *FLAGS, f"--junitxml={file.stem}.xml"] for file in files]


def junit_outcomes() -> Outcomes:
    outcomes = []
    for report in Path().glob("test_*.xml"):
        for case in ElementTree.parse(report).iter("testcase"):
            tags = {child.tag for child in case}
            good = "skipped" if "skipped" in tags else "passed"
            outcome = "failed" if tags & {"failure", "error"} else good
            outcomes.append((report.stem, case.attrib["name"], outcome))
        report.unlink()
    return outcomes


def coord_outcomes() -> Outcomes:
    shards = json.loads(Path(".coord/last/results.json").read_bytes())["shards"]
    return [
        (Path(shard["id"]).stem, case["id"].rpartition("::")[2], case["outcome"])
        for shard in shards
        for case in shard["cases"]
    ]


def call(*argv: object, check: bool = True) -> None:
    subprocess.run([str(word) for word in argv], stdout=subprocess.DEVNULL, check=check)


def process_a_file() -> None:
    def run(words: list[str]) -> None:
        call(sys.executable, "-m", "pytest", *words, check=False)

    with ThreadPoolExecutor(AT_A_TIME) as pool:
        list(pool.map(run, pytest_commands()))


def fork_loop() -> None:
    """The least that forking can cost: no discovery, no keeper, and no orderly exit."""
    pytest, *_ = [importlib.import_module(name) for name in ["pytest", *MODULES]]
    gc.freeze()
    commands = pytest_commands()
    for number, words in enumerate(commands):
        if number >= AT_A_TIME:
            os.wait()
        if os.fork() == 0:
            os._exit(pytest.main(words))
    for _ in commands[:AT_A_TIME]:
        os.wait()
    os._exit(0)


def run_coord(coord: Path, modules: list[str]) -> None:
    suite = {"pytest": [str(test_folder())], "python": sys.executable, "args": FLAGS}
    manifest = {"suites": {"numba": suite | ({"preload": modules} if modules else {})}}
    Path("coord.yaml").write_text(json.dumps(manifest))
    call(coord, "run", "coord.yaml", "--simulate", f"1x{AT_A_TIME}")


def compare(coord: Path, rounds: int) -> bool:
    script = Path(sys.path[0]) / Path(__file__).name
    ways: dict[str, tuple[Callable[[], None], Callable[[], Outcomes]]] = {
        BASELINE: (process_a_file, junit_outcomes),
        "coord": (lambda: run_coord(coord, []), coord_outcomes),
        PRELOAD: (lambda: run_coord(coord, MODULES), coord_outcomes),
        "a bare fork loop": (lambda: call(sys.executable, script, "--fork-loop"), junit_outcomes),
    }
    times: dict[str, list[float]] = {name: [] for name in ways}
    outcomes = []
    for _ in range(rounds):
        for name, (run, read) in ways.items():
            start = time.monotonic()
            run()
            times[name].append(time.monotonic() - start)
            outcomes.append(sorted(read()))
    seconds = {name: statistics.median(values) for name, values in times.items()}
    for name, value in seconds.items():
        print(f"{name:<20}{value:6.2f} s{seconds[BASELINE] / value:6.1f} x")
    agree = bool(outcomes[0]) and all(one == outcomes[0] for one in outcomes)
    print(f"{len(outcomes[0])} cases, with {'the same' if agree else 'DIFFERENT'} outcomes")
    is_fast = seconds[BASELINE] / seconds[PRELOAD] >= TARGET
    print(f"target: {TARGET} x with preload: {'met' if is_fast else 'MISSED'}")
    return agree and is_fast


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    built = Path(__file__).resolve().parents[1] / "build/bin/coord"
    parser.add_argument("--coord", type=Path, default=built)
    parser.add_argument("--rounds", type=int, default=5, help="the median of so many counts")
    parser.add_argument("--fork-loop", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.fork_loop:
        fork_loop()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    coord = arguments.coord.resolve()
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        os.environ.update(VARIABLES, XDG_CACHE_HOME=f"{folder}/cache")
        os.chdir(folder)
        return 0 if compare(coord, arguments.rounds) else 1


if __name__ == "__main__":
    sys.exit(main())
