"""Schedules over their lower bounds, beside fixed slices and ctest.

A trace is a CSV file with the columns seconds and gpus. It exits with 1 if a target is missed.
"""

import argparse
import csv
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

GPUS_ON_A_NODE = 8
Trace = list[tuple[float, int]]


def read_trace(path: Path) -> Trace:
    with path.open(newline="") as file:
        return [(float(row["seconds"]), int(row["gpus"])) for row in csv.DictReader(file)]


def generate(counts: dict[int, int], sigma: float, seconds_on_one_node: float) -> Trace:
    seeded = random.Random(1)
    trace = [
        (seeded.lognormvariate(0, sigma), gpus) for gpus in counts for _ in range(counts[gpus])
    ]
    seeded.shuffle(trace)
    scale = seconds_on_one_node / even_spread(trace, 1)
    return [(round(seconds * scale, 3), gpus) for seconds, gpus in trace]


def even_spread(trace: Trace, nodes: float) -> float:
    return sum(seconds * gpus for seconds, gpus in trace) / nodes / GPUS_ON_A_NODE


def lower_bound(trace: Trace, nodes: float) -> float:
    return max(even_spread(trace, nodes), *(seconds for seconds, _ in trace))


def fixed_slices(trace: Trace, nodes: int) -> float:
    """Each node takes a slice of the multi-GPU tests in turn, then each GPU a slice of the rest."""

    def longest_slice(times: list[float], count: int) -> float:
        size = max(1, -(-len(times) // count))
        return max((sum(times[at : at + size]) for at in range(0, len(times), size)), default=0)

    wide = longest_slice([seconds for seconds, gpus in trace if gpus > 1], nodes)
    narrow = [seconds for seconds, gpus in trace if gpus == 1]
    return wide + longest_slice(narrow, nodes * GPUS_ON_A_NODE)


def output(*argv: object, text: str = "") -> str:
    words = [str(word) for word in argv]
    return subprocess.run(words, input=text, capture_output=True, text=True, check=True).stdout


def seconds_of(*argv: object) -> float:
    start = time.perf_counter()
    output(*argv)
    return time.perf_counter() - start


class Schedules:
    def __init__(self, coord: Path, folder: Path):
        self._coord = coord
        self._folder = folder
        self.missed = False

    def _report(self, what: str, ratio: float, target: float, beside: str) -> None:
        self.missed |= ratio > target
        verdict = "" if ratio <= target else "  MISSED"
        print(f"  {what:<44}{ratio:6.3f}  (target {target}; {beside}){verdict}", flush=True)

    def _manifest(self, trace: Trace, with_estimates: bool) -> Path:
        suites = {
            f"t{number}": {"run": ["sleep", str(seconds)], "gpus": gpus}
            | ({"estimate": seconds} if with_estimates else {})
            for number, (seconds, gpus) in enumerate(trace)
        }
        path = self._folder / "coord.yaml"
        path.write_text(json.dumps({"suites": suites}))
        return path

    def _dry_runs(self, trace: Trace, *arguments: object) -> float:
        text = "".join(f"{seconds} {gpus}\n" for seconds, gpus in trace)
        return float(output(self._coord.parents[1] / "bench/dry-runs", *arguments, text=text))

    def predict(self, name: str, trace: Trace) -> None:
        manifest = self._manifest(trace, with_estimates=True)
        for nodes in (1, 4, 8):
            flags = ["--simulate", f"{nodes}x8", "--history", self._folder / "none", "--json"]
            plan = json.loads(output(self._coord, "plan", manifest, *flags))
            bound = lower_bound(trace, nodes)
            slices = f"fixed slices {fixed_slices(trace, nodes) / bound:.2f}"
            self._report(f"{name}, {nodes}x8: plan", plan["seconds"] / bound, 1.01, slices)
            noisy = self._dry_runs(trace, nodes, "noise", 20)
            self._report(f"{name}, {nodes}x8: durations off by 20%", noisy, 1.02, "20 seeds")
        unsplit = f"unsplit {lower_bound(trace, 16) / even_spread(trace, 16):.2f}"
        self._report(f"{name}, 16x8: split", self._dry_runs(trace, 16, "split", 10), 1.05, unsplit)

    def slice(self, name: str, trace: Trace, count: int = 8) -> None:
        """Each slice has a node, which is just wide enough for the widest test or has 8 GPUs."""
        manifest = self._manifest(trace, with_estimates=False)
        durations = self._folder / "durations"
        durations.write_text("".join(f"{one[0]}\tt{n}\n" for n, one in enumerate(trace)))
        for width in sorted({max(gpus for _, gpus in trace), GPUS_ON_A_NODE}):
            flags = ["--simulate", f"1x{width}", "--history", self._folder / "none", "--json"]
            flags += ["--durations", durations]
            plans = [
                json.loads(
                    output(self._coord, "plan", manifest, f"--slice={k + 1}/{count}", *flags)
                )
                for k in range(count)
            ]
            bound = lower_bound(trace, count * width / GPUS_ON_A_NODE)
            longest = max(plan["seconds"] for plan in plans)
            what = f"{name}, {count} slices of 1x{width}"
            self._report(what, longest / bound, 1.02, f"bound {bound:.0f} s")

    def _ctest_seconds(self, trace: Trace) -> float:
        lines = [
            f"add_test(t{number} sleep {seconds})\n"
            f'set_tests_properties(t{number} PROPERTIES RESOURCE_GROUPS "{gpus},gpus:1")\n'
            for number, (seconds, gpus) in enumerate(trace)
        ]
        (self._folder / "CTestTestfile.cmake").write_text("".join(lines))
        gpus = [{"id": str(gpu)} for gpu in range(GPUS_ON_A_NODE)]
        spec = self._folder / "gpus.json"
        spec.write_text(
            json.dumps({"version": {"major": 1, "minor": 0}, "local": [{"gpus": gpus}]})
        )
        ctest = ["ctest", "--test-dir", self._folder, "-j8", "--resource-spec-file", spec]
        seconds_of(*ctest)
        return seconds_of(*ctest)

    def sleep(self, name: str, trace: Trace) -> None:
        manifest = self._manifest(trace, with_estimates=False)
        run = [self._coord, "run", manifest, "--simulate", "1x8", "--history", self._folder / "db"]
        bound = lower_bound(trace, 1)
        first, second = seconds_of(*run) / bound, seconds_of(*run) / bound
        beside = (
            f"without history {first:.3f}, ctest with cost data "
            f"{self._ctest_seconds(trace) / bound:.3f}, "
            f"fixed slices {fixed_slices(trace, 1) / bound:.2f}"
        )
        self._report(f"{name}, 1x8: real sleeps", second, 1.02, beside)


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coord", type=Path, default=Path(__file__).parents[1] / "build/bin/coord")
    parser.add_argument("--trace", type=Path, action="append", help="to plan; may be repeated")
    parser.add_argument("--sleeps", type=Path, help="a short trace, to run as real sleeps")
    arguments = parser.parse_args(argv)
    traces = {path.stem: read_trace(path) for path in arguments.trace or []}
    sleeps = {arguments.sleeps.stem: read_trace(arguments.sleeps)} if arguments.sleeps else {}
    if not traces and not sleeps:
        traces = {"generated": generate({1: 800, 2: 100, 4: 80, 8: 20}, 1.5, 30_000)}
        sleeps = {"generated": generate({1: 90, 2: 15, 4: 10, 8: 5}, 1, 12)}
    with tempfile.TemporaryDirectory(prefix="schedules-") as folder:
        schedules = Schedules(arguments.coord.resolve(), Path(folder))
        for name, trace in traces.items():
            schedules.predict(name, trace)
            schedules.slice(name, trace)
        for name, trace in sleeps.items():
            schedules.sleep(name, trace)
    return int(schedules.missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
