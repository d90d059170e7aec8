"""History changes the order and explains failures, and `plan` predicts from it."""

import json
import signal
import sqlite3
import time

import pytest

from support.harness import COORD

MANIFEST = """
    defaults: {before: 'echo "$COORD_SHARD" >> order'}
    suites:
      quick: {run: "true"}
      slow: {run: sleep 1}
"""


def order_of(project, manifest=MANIFEST, *flags):
    project.write({"order": ""})
    run = project.run(manifest, "--history", "history.db", *flags, simulate="1x1")
    return run, project.lines("order")


def plan(project, *flags):
    return project.coord("plan", "coord.yaml", *flags)


def runs_by_case(project):
    cases = json.loads(project.call(COORD, "history", "--json").stdout)["cases"]
    return {case["id"]: case["runs"] for case in cases}


def test_the_longest_goes_first_once_it_is_known_and_history_beats_an_estimate(project):
    manifest = MANIFEST.replace('"true"', '"true", estimate: 1h')
    first, order = order_of(project, manifest)
    assert (order, "no history" in first.problems) == (["quick", "slow"], True)
    second, order = order_of(project, manifest)
    assert (order, second.problems) == (["slow", "quick"], "")
    predicted = json.loads(plan(project, "--simulate=1x2", "--history=history.db", "--json").stdout)
    assert first["slow"].attempt.end - first["slow"].attempt.start >= 1
    assert (1 <= predicted["seconds"] < 3600, predicted["limited_by"]) == (True, "slow")
    assert second.results["schedule"]["lower_bound_seconds"] <= second.results["seconds"]


@pytest.mark.parametrize("whole_bytes", [100, 4200])
def test_a_damaged_history_is_set_aside_with_a_warning(project, whole_bytes):
    order_of(project)
    file = project.root / "history.db"
    damaged = file.read_bytes()[:whole_bytes] + b"\xff" * 20000
    file.write_bytes(damaged)
    run, order = order_of(project)
    assert (run.exit_code, order, "history" in run.problems) == (0, ["quick", "slow"], True)
    assert (project.root / "history.db.damaged").read_bytes() == damaged
    assert order_of(project)[1] == ["slow", "quick"]


def test_another_programs_database_is_left_alone(project):
    with sqlite3.connect(project.root / "history.db") as database:
        database.execute("CREATE TABLE precious(x)")
    before = (project.root / "history.db").read_bytes()
    run, _ = order_of(project, "suites: {s: {run: 'true'}}")
    assert (run.exit_code, "another program" in run.problems) == (0, True)
    assert (project.root / "history.db").read_bytes() == before


def lock_history(project, how):
    order_of(project, "suites: {s: {run: 'true'}}")
    database = sqlite3.connect(project.root / "history.db", isolation_level=None)
    database.execute(f"BEGIN {how}")
    return database


def test_a_locked_history_holds_up_no_test_and_gets_the_run_once_it_is_free(project):
    database = lock_history(project, "EXCLUSIVE")
    began = time.monotonic()
    process = project.start_run("suites: {s: {run: touch ran}}", "--history", "history.db")
    process.wait_until(lambda: project.has("ran"), "the test has run")
    assert time.monotonic() - began < 10
    process.waits_for("history.db")
    database.rollback()
    run = project.finish(process)
    assert (run.exit_code, "locked" in run.problems) == (0, True)
    assert runs_by_case(project) == {"s": 2}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize(
    ("lock", "sign"), [("EXCLUSIVE", "out/journal.jsonl"), ("IMMEDIATE", "out/report.html")]
)
def test_a_signal_ends_the_wait_to_read_or_to_write(project, lock, sign, number):
    database = lock_history(project, lock)
    flags = ["--history", "history.db", "--out", "out"]
    process = project.start_run("suites: {s: {run: 'true'}}", *flags)
    process.wait_until(lambda: project.has(sign), "it is about to use the history")
    sent = time.monotonic()
    process.send(number)
    process.wait()
    assert time.monotonic() - sent < 5
    database.close()


def test_runs_at_the_same_time_all_count_and_old_shards_are_forgotten(project):
    project.write({"coord.yaml": "suites: {s: {run: 'true'}}"})
    order_of(project, "suites: {old: {run: 'true'}, s: {run: 'true'}}")
    with sqlite3.connect(project.root / "history.db") as database:
        database.executescript("UPDATE runs SET time = 0; UPDATE timings SET seen = 0")
    project.write({"coord.yaml": "suites: {s: {run: 'true'}}"})
    flags = ["--simulate", "1x1", "--history", "history.db"]
    runs = [project.start(COORD, "run", "coord.yaml", *flags) for _ in range(6)]
    assert [run.wait().exit_code for run in runs] == [0] * 6
    assert runs_by_case(project) == {"s": 6}
    assert database.execute("SELECT id FROM timings").fetchall() == [(b"s",)]


def test_the_summary_tells_new_failures_from_known_ones_and_lists_flaky_shards(project):
    test = "import os\ndef test_a(): assert False\ndef test_b(): assert not os.path.exists('b')\n"
    project.write({"test_x.py": test})
    manifest = """
        suites:
          py: {pytest: test_x.py}
          known: {run: "false"}
          fresh: {run: "[ ! -e b ]"}
          shaky: {run: '[ -e b ] || [ "$COORD_ATTEMPT" = 2 ]', retry: 1}
        """
    for _ in range(2):
        project.run(manifest, simulate="1x1")
    project.write({"b": ""})
    run = project.run(manifest, simulate="1x1")
    remarks = {
        line.split()[1].rstrip(":"): line for line in run.console.splitlines() if "  [" in line
    }
    assert remarks["known"].endswith("[known: as in the last 2 runs]")
    assert remarks["fresh"].endswith("[new]")
    assert remarks["py/test_x.py"].endswith("[new]")
    assert remarks["shaky"].endswith("[flaky in 2 of the last 2 runs]")


def test_a_plan_runs_nothing_and_says_what_would_help(project):
    project.write(
        {
            "tests/test_long.py": "open('ran', 'w')",
            "coord.yaml": """
                suites:
                  unit: {pytest: tests, estimate: 100s}
                  small: {run: touch ran, matrix: {n: [1, 2, 3]}, estimate: 10s}
                  pair: {run: touch ran, gpus: 2, estimate: 10s}
            """,
        }
    )
    text = plan(project, "--simulate", "1x4")
    assert text.exit_code == 0
    assert "5 shards in 1m40s" in text.stdout
    assert "limited by unit/tests/test_long.py" in text.stdout
    assert "more nodes would gain nothing; with `split`, at best 37.5s" in text.stdout
    small = plan(project, "--simulate", "1x1", "--json")
    assert (small.exit_code, json.loads(small.stdout)["seconds"]) == (3, 130)
    assert not project.has("ran")


def test_a_plan_that_is_far_above_its_bound_says_what_more_nodes_might_gain(project):
    manifest = "suites: {m: {matrix: {i: [1, 2, 3]}, run: 'true', estimate: 1h, gpus: 5}}"
    project.write({"coord.yaml": manifest})
    assert "with twice the nodes, at best 1h" in plan(project, "--simulate", "2x8").stdout
    assert "more nodes would gain nothing" in plan(project, "--simulate", "3x8").stdout


def test_a_stopped_run_gives_no_advice_on_its_schedule(project):
    run = project.run(
        "suites: {m: {matrix: {i: [1, 2, 3]}, run: sleep 600}}", "--deadline", "300ms"
    )
    assert run.outcome == "incomplete"
    assert "at best" not in run.console
