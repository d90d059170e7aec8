"""What it costs to start a test, and to start a run."""

import shutil
import statistics

from measuring import Bench, Command, Cost, copies

TRUE = "/bin/true"
# CTest's time grows with the square of the tests.
CUT_OVER_XARGS = 5


def contestants(bench: Bench, tasks: int, jobs: int) -> dict[str, Command]:
    numbers = range(tasks)
    (bench.folder / "tasks").write_text("".join(f"{n}\n" for n in numbers))
    (bench.folder / "CTestTestfile.cmake").write_text(
        "".join(f"add_test(t{n} {TRUE})\n" for n in numbers)
    )
    (bench.folder / "build.ninja").write_text(
        f"rule r\n  command = {TRUE}\n" + "".join(f"build t{n}: r\n" for n in numbers)
    )
    return {
        # With -I, `true` gets no argument. One argument would make it load its locale.
        "xargs": ["xargs", "--arg-file=tasks", f"-P{jobs}", "-I{}", TRUE],
        "coord": [*bench.manifest(copies(tasks, [TRUE])), "--jobs", jobs],
        "ninja": ["ninja", f"-j{jobs}"],
        "ctest": ["ctest", f"-j{jobs}"],
    }


def race(
    bench: Bench, tasks: int, jobs: int, rounds: int, names: str = ""
) -> dict[str, list[Cost]]:
    """The contestants take turns, so that a busy spell of the machine hits them alike."""
    commands = contestants(bench, tasks, jobs)
    costs: dict[str, list[Cost]] = {name: [] for name in names.split() or commands}
    for _ in range(rounds):
        for name in costs:
            limit = max(CUT_OVER_XARGS * costs["xargs"][-1].seconds, 5) if name == "ctest" else None
            costs[name].append(bench.cost_of(commands[name], limit))
        bench.check_passed(tasks)
        shutil.rmtree(bench.folder / "Testing", ignore_errors=True)
        (bench.folder / ".ninja_log").unlink(missing_ok=True)
    return costs


def median_seconds(costs: list[Cost]) -> float:
    return statistics.median(cost.seconds for cost in costs)


def ratio(costs: list[Cost], others: list[Cost]) -> float:
    return statistics.median(a.seconds / b.seconds for a, b in zip(costs, others, strict=True))


def show_race(bench: Bench, tasks: int, costs: dict[str, list[Cost]]) -> None:
    for name, own in costs.items():
        over = "over " if any(cost.was_cut for cost in own) else ""
        figure = f"{over}{median_seconds(own) / tasks * 1e3:.2f} ms a task"
        figure += f", {over}{ratio(own, costs['xargs']):.2f} x xargs"
        if not over:
            figure += (
                f", {statistics.median(c.cpu_seconds for c in own) / tasks * 1e3:.2f} ms of CPU"
            )
        if name == "ctest":
            bench.show(name, figure, "coord is faster", ratio(costs["coord"], own) < 1)
        else:
            bench.show(name, figure)


def dispatch(bench: Bench) -> None:
    """2,000 and 20,000 runs of `true`, beside xargs, Ninja and CTest"""
    for jobs in (2, 8):
        seconds = []
        for tasks, rounds in ((bench.scaled(2000), bench.scaled(5)), (bench.scaled(20000), 1)):
            print(f" {tasks:,} tasks, {jobs} at a time")
            costs = race(bench, tasks, jobs, rounds)
            show_race(bench, tasks, costs)
            seconds.append(median_seconds(costs["coord"]))
        growth = seconds[1] / seconds[0]
        bench.show("ten times the tasks", f"{growth:.1f} x the time", "at most 12 x", growth <= 12)


def start(bench: Bench) -> None:
    """one trivial shard, from the command to its exit"""
    for name, costs in race(bench, 1, 1, bench.scaled(21)).items():
        milliseconds = median_seconds(costs) * 1e3
        target = "at most 100 ms" if name == "coord" else ""
        bench.show(name, f"{milliseconds:.0f} ms", target, milliseconds <= 100)
