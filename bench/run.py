"""Measures coord beside its peers. docs/performance.md has the method.

It exits with 1 if a target is missed. Nothing else should run on the machine meanwhile.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from batch_systems import batch_systems
from dispatch import dispatch, start
from driver_cost import driver_cost
from idle_agent import idle
from measuring import Bench, words
from packing import packing
from planning import planning
from regressions import long_history, nights, planted
from scale import cluster, tenfold

HERE = Path(__file__).resolve().parent


def run_script(bench: Bench, name: str, *flags: object) -> None:
    command = [sys.executable, HERE / name, "--coord", bench.coord, *flags]
    bench.missed += subprocess.run(words(command), check=False).returncode != 0


def schedules(bench: Bench) -> None:
    """schedules beside their lower bounds"""
    run_script(bench, "schedules.py", *bench.trace_flags)


def suites(bench: Bench) -> None:
    """other projects' pytest suites, beside plain pytest, xdist and mpirun"""
    run_script(bench, "suites.py")


def coverage(bench: Bench) -> None:
    """merging coverage, beside coverage.py and lcov"""
    run_script(bench, "coverage_merge.py", "--size", bench.size)


def shipping(bench: Bench) -> None:
    """shipping a workspace"""
    sizes = ["--megabytes", bench.scaled(1000), "--files", bench.scaled(20_000)]
    run_script(bench, "shipping.py", *sizes)


MEASURES: dict[str, Callable[[Bench], None]] = {
    measure.__name__.replace("_", "-"): measure
    for measure in (dispatch, batch_systems, start, cluster, tenfold, idle, driver_cost)
    + (schedules, planning, packing, nights, planted, long_history, suites, coverage, shipping)
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:<15}{measure.__doc__}" for name, measure in MEASURES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="the measures (default: all)")
    build = os.environ.get("COORD_BUILD_DIR", HERE.parent / "build")
    parser.add_argument("--build", type=Path, default=build, help="an optimised build folder")
    parser.add_argument(
        "--size", type=float, default=1, help="a share of the full numbers; targets need 1"
    )
    parser.add_argument(
        "--trace", type=Path, action="append", default=[], help="for schedules: a trace to plan"
    )
    parser.add_argument(
        "--sleeps", type=Path, help="for schedules: a short trace, to run as sleeps"
    )
    parser.add_argument("--memory-trace", type=Path, help="for packing: tests and their peaks")
    parser.add_argument("--nights-trace", type=Path, help="for nights: jobs and their verdicts")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in MEASURES:
            parser.error(f"there is no measure {name!r}; choose from {', '.join(MEASURES)}")
    if not arguments.size > 0:
        parser.error("--size must be above 0")
    if not (arguments.build / "bin/coord").exists():
        parser.error(f"{arguments.build} holds no bin/coord; `./dev build` makes it")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}")
    flags = [f"--trace={trace}" for trace in arguments.trace]
    flags += [f"--sleeps={arguments.sleeps}"] if arguments.sleeps else []
    missed = []
    for name in arguments.names or MEASURES:
        print(f"\n{name}: {MEASURES[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            # Apart from the leases and the history of this machine's real runs.
            os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
            os.environ["COORD_LOCK_DIR"] = f"{folder}/locks"
            build = arguments.build.resolve()
            traces = arguments.memory_trace, arguments.nights_trace
            bench = Bench(build, Path(folder), arguments.size, flags, *traces)
            MEASURES[name](bench)
        missed += [name] if bench.missed else []
    if missed:
        print(f"\nMissed a target: {', '.join(missed)}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
