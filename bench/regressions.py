"""How soon `--order failures` finds a new failure, and what a long history costs.

A trace of nights is a CSV file with the columns seconds and nights, which has a letter for each
night: P passed, F failed, - did not run. Without one, jobs are drawn by a seed.
"""

import contextlib
import csv
import json
import random
import re
import shutil
import sqlite3
import statistics
import subprocess
from pathlib import Path
from typing import Any

from measuring import Bench, copies, words

NIGHTS_TO_LEARN = 10
# In seconds. `--order time` is stopped then, so its figure is a lower bound.
PATIENCE = 20
# Longer than a whole run. A bug that makes many cases hang counts with this time.
LONGEST_RUN = 180
ORDERS = ("time", "failures")
NETWORKX = Path("/usr/lib/python3/dist-packages/networkx")
# Each turns one line into a plausible mistake.
MISTAKES = [
    (" == ", " != "),
    (" < ", " >= "),
    (" > ", " <= "),
    (" + 1", " - 1"),
    (" not in ", " in "),
]


def call(bench: Bench, *command: object) -> str:
    return subprocess.run(
        words(command), cwd=bench.folder, capture_output=True, text=True, check=False
    ).stdout


def read_nights(path: Path | None) -> list[tuple[float, str]]:
    if path is not None:
        with path.open(newline="") as file:
            return [(float(row["seconds"]), row["nights"]) for row in csv.DictReader(file)]
    dice = random.Random(1)
    rates = [dice.choice([0.002, 0.01, 0.01, 0.1]) for _ in range(200)]
    return [
        (300 + dice.expovariate(1 / 1500), "".join("PF"[dice.random() < rate] for _ in range(30)))
        for rate in rates
    ]


def nights(bench: Bench) -> None:
    """the time to the first new failure of a nightly run on 16 GPUs, in each order"""
    jobs = read_nights(bench.nights_trace)
    flags = ["--simulate", "2x8", "--history", "history.db"]
    first: dict[str, list[float]] = {order: [] for order in ORDERS}
    ratios = []
    for night in range(len(jobs[0][1])):
        past = {f"j{n}": marks[: night + 1] for n, (_, marks) in enumerate(jobs)}
        past = {name: marks.replace("-", "") for name, marks in past.items() if marks[-1] != "-"}
        suites = {
            name: {"run": f"test {marks[-1]} = P", "estimate": f"{jobs[int(name[1:])][0]}s"}
            for name, marks in past.items()
        }
        (bench.folder / "coord.yaml").write_text(json.dumps({"suites": suites}))
        new = {name for name, marks in past.items() if marks.endswith("PF")}
        for order in ORDERS if night >= NIGHTS_TO_LEARN else ():
            plan = json.loads(call(bench, bench.coord, "plan", *flags, "--order", order, "--json"))
            ends = [shard["attempts"][0]["end"] for shard in plan["shards"] if shard["id"] in new]
            first[order] += [min(ends)] if ends else []
            ratios += [plan["seconds"] / plan["lower_bound_seconds"]] if order == "failures" else []
        # The run teaches the verdicts. Without its own durations, the trace's count.
        call(bench, bench.coord, "run", *flags)
        with contextlib.closing(sqlite3.connect(bench.folder / "history.db")) as history, history:
            history.execute("DELETE FROM timings")
    show_times(bench, f"{len(first['time'])} nights", first)
    ratio = statistics.median(ratios)
    figure = f"median {ratio:.3f}, at worst {max(ratios):.3f}"
    bench.show("the run over its bound", figure, "1.025", ratio <= 1.025)


def show_times(bench: Bench, what: str, first: dict[str, list[float]]) -> None:
    slow, quick = (statistics.median(first[order]) for order in ORDERS)
    figure = f"median {quick:.1f} s against {slow:.1f} s: {quick / slow:.2f}"
    bench.show(what, figure, "a fifth", quick <= slow / 5)


def executed_lines(bench: Bench, suite: dict[str, object]) -> dict[Path, set[int]]:
    """Counted from 1. No test can find a bug in another line, and to see that takes a whole run."""
    call(bench, *bench.manifest({**suite, "coverage": {"source": ["networkx"]}}))
    records = (bench.folder / ".coord/last/coverage/lcov.info").read_text().split("SF:")[1:]
    return {
        bench.folder / record.partition("\n")[0]: set(
            map(int, re.findall(r"^DA:(\d+),[1-9]", record, re.MULTILINE))
        )
        for record in records
    }


def plant_bug(file: Path, executed: set[int], dice: random.Random) -> bool:
    lines = file.read_text().splitlines(keepends=True)
    code = re.compile(r" +(if|elif|while|return) .*[^.\s]$|.* = ")
    places = [
        (number, old, new)
        for number, line in enumerate(lines)
        if number + 1 in executed
        for old, new in MISTAKES
        if old in line and code.match(line) and ">>>" not in line and "#" not in line
    ]
    if places:
        number, old, new = dice.choice(places)
        lines[number] = lines[number].replace(old, new, 1)
        file.write_text("".join(lines))
    return bool(places)


def planted(bench: Bench) -> None:
    """the time to the first failure of one-line bugs in networkx, in each order"""
    shutil.copytree(NETWORKX, bench.folder / "networkx")
    suite: dict[str, object] = {"pytest": "networkx", "gpus": 0, "case_timeout": "1m"}
    executed = executed_lines(bench, suite)
    bench.manifest(suite)
    (bench.folder / ".gitignore").write_text("__pycache__\n.pytest_cache\ncache\nlocks\n*.db\n")
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench"]
    for command in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "networkx"]):
        call(bench, *git, *command)
    call(bench, bench.coord, "run", "--history", "main.db")

    def time_to_fail(order: str, limit: int) -> float | None:
        # So that neither order learns from the other.
        shutil.copy(bench.folder / "main.db", bench.folder / "branch.db")
        flags = ["--base", "main", "--max-failures", 1, "--order", order, "--history", "branch.db"]
        call(bench, bench.coord, "run", *flags, "--deadline", limit)
        results: Any = json.loads((bench.folder / ".coord/last/results.json").read_text())
        cases = [case for shard in results["shards"] for case in shard["cases"]]
        if results["seconds"] >= limit:
            return limit
        is_found = any(case.get("history", {}).get("label") == "new" for case in cases)
        return results["seconds"] if is_found else None

    dice = random.Random(1)
    files = sorted(f for f in bench.folder.glob("networkx/**/*.py") if "tests" not in f.parts)
    dice.shuffle(files)
    first: dict[str, list[float]] = {order: [] for order in ORDERS}
    for file in files:
        if len(first["time"]) == bench.scaled(20):
            break
        call(bench, *git, "checkout", "-qfB", "bug", "main")
        if not plant_bug(file, executed.get(file, set()), dice):
            continue
        call(bench, *git, "commit", "-qam", "a bug")
        # A bug that no test finds says nothing of the order.
        if quick := time_to_fail("failures", LONGEST_RUN):
            slow = time_to_fail("time", PATIENCE) or PATIENCE
            first["failures"].append(quick)
            first["time"].append(slow)
            bench.show(file.name, f"{quick:.1f} s against {slow:.1f} s")
        else:
            bench.show(file.name, "no test finds it")
    show_times(bench, f"{len(first['time'])} bugs", first)


def long_history(bench: Bench) -> None:
    """a history of 100,000 cases and 365 runs"""
    file = bench.folder / "long.db"
    for shards, cases in ((bench.scaled(2000), 50), (bench.scaled(100_000), 1)):
        file.unlink(missing_ok=True)
        bench.cost_of([bench.build / "bench/long-history", file, 365, shards, cases])
        what = f"{shards} shards of {cases}"
        mib = file.stat().st_size / 2**20
        bench.show(f"{what}: size", f"{mib:.0f} MiB", "256 MiB", mib < 256)

        plan = ["plan", *bench.manifest(copies(shards, ["true"]))[2:], "--simulate", "1x0"]
        with_it, without = (
            min(bench.cost_of([bench.coord, *plan, "--history", one]).seconds for _ in range(3))
            for one in (file, "none.db")
        )
        figure = f"{with_it - without:.2f} s more than the {without:.2f} s without"
        bench.show(f"{what}: start", figure, "1 s", with_it - without < 1)
        seconds = bench.cost_of([bench.coord, "history", "--history", file, "--json"]).seconds
        bench.show(f"{what}: history", f"{seconds:.2f} s", "2 s", seconds < 2)
