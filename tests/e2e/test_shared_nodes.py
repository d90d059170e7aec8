"""Other people's programs, and other runs, on the same node."""

import signal
import time

import pytest

from support.fake_gpus import FakeGpus
from support.harness import is_alive

ONE_SHARD = "suites: {s: {run: touch ran}}"
UNTIL_GO = "touch holding; until [ -e go ]; do sleep 0.02; done"


def occupy(project, gpus, index):
    """Someone else's program takes half of a GPU. Returns its pid."""
    (pid,) = project.start("sleep", 600).family()
    gpus.write(f"use-{index}-{pid}", 40000)
    return pid


def test_a_busy_gpu_is_left_alone(project):
    pid = occupy(project, FakeGpus(project, "ok ok"), 0)
    run = project.run("suites: {s: {run: 'true', matrix: {n: [1, 2, 3]}}}", simulate=None)
    (node,) = run.results["nodes"]
    assert (run.exit_code, [gpu["state"] for gpu in node["gpus"]]) == (0, ["busy", "ok"])
    assert [attempt.gpus[node["name"]] for attempt in run.attempts] == [["1"]] * 3
    assert is_alive(pid)


def test_use_below_busy_above_is_no_reason_to_wait(project):
    occupy(project, FakeGpus(project, "ok"), 0)
    run = project.run(ONE_SHARD, "--busy-above", 60, simulate=None)
    assert (run.exit_code, run["s"].attempt.warnings) == (0, [])


def test_waiting_names_the_holder_and_is_no_part_of_the_timeout(project):
    gpus = FakeGpus(project, "ok")
    pid = occupy(project, gpus, 0)
    process = project.start_run("suites: {s: {run: touch ran, timeout: 3s}}", simulate=None)
    process.waits_for(pid)
    time.sleep(3)  # Only a wait that outlasts the timeout proves anything.
    assert not project.has("ran")

    (gpus.state / f"use-0-{pid}").unlink()

    run = project.finish(process)
    assert (run.exit_code, run.outcomes) == (0, {"s": "passed"})
    assert run["s"].attempt.start > 2.9


def test_wait_limits_the_waiting_and_allow_unfit_is_no_excuse(project):
    pid = occupy(project, FakeGpus(project, "ok"), 0)
    run = project.run(ONE_SHARD, "--wait", "1s", "--allow-unfit", simulate=None)
    assert (run.exit_code, run.outcomes) == (3, {"s": "not_run"})
    assert is_alive(pid) and not project.has("ran")


def test_two_runs_never_hold_the_same_gpu_or_port(project):
    FakeGpus(project, "ok ok ok")
    manifest = """
        suites:
          meet:
            gpus: 0
            run: mktemp met.XXXXXX; until [ "$(ls met.* | wc -l)" = 2 ]; do sleep 0.02; done
          s:
            needs: meet
            matrix: {gpus: [0, 1, 2, 3], copy: [a, b, c]}
            gpus: ${{ matrix.gpus }}
            ports: [PORT]
            run: |
              mkdir $PORT ${COORD_GPU_UUIDS//,/ }
              sleep 0.05
              rmdir $PORT ${COORD_GPU_UUIDS//,/ }
        """
    processes = {name: project.start_beside(name, manifest) for name in ("one", "two")}
    for name, process in processes.items():
        run = project.finish(process, name)
        assert (run.exit_code, run.counts) == (0, {"passed": 13})


def test_a_killed_run_frees_its_gpus_once_its_tests_are_gone(project):
    FakeGpus(project, "ok")
    doomed = project.start_beside(
        "doomed",
        """
        suites:
          stubborn:
            run: exec 9> held; flock 9; trap '' TERM; setsid sleep 600 & touch holding; sleep 600
        """,
    )
    doomed.wait_until(lambda: project.has("holding"), "its test runs")
    heir = project.start_beside("heir", "suites: {s: {run: flock --nonblock held true}}")
    heir.waits_for("stubborn")

    doomed.send(signal.SIGKILL)

    assert project.finish(heir, "heir").outcomes == {"s": "passed"}
    assert doomed.wait().exit_code == -signal.SIGKILL


@pytest.mark.parametrize(
    ("holder", "waiter"), [("exclusive: true", "gpus: 0"), ("gpus: 1", "exclusive: true")]
)
def test_exclusive_holds_across_runs(project, holder, waiter):
    FakeGpus(project, "ok ok")
    first = project.start_beside("first", f"suites: {{s: {{run: '{UNTIL_GO}', {holder}}}}}")
    first.wait_until(lambda: project.has("holding"), "its test runs")
    second = project.start_beside("second", f"suites: {{s: {{run: test -e go, {waiter}}}}}")
    second.waits_for()

    project.write({"go": ""})

    assert project.finish(first, "first").exit_code == 0
    assert project.finish(second, "second").exit_code == 0


def test_a_wide_shard_is_not_starved_by_another_runs_small_ones(project):
    FakeGpus(project, "ok ok")
    small = project.start_beside(
        "small",
        f"""
        suites:
          s:
            matrix: {{n: {list(range(40))}}}
            run: |
              {UNTIL_GO}
              if [ -e wide_ran ]; then touch overtaken; else sleep 0.$((RANDOM % 3 + 2)); fi
        """,
    )
    small.wait_until(lambda: project.has("holding"), "its tests run")
    wide = project.start_beside("wide", "suites: {s: {run: touch wide_ran, gpus: 2}}")
    wide.waits_for()

    project.write({"go": ""})

    assert project.finish(wide, "wide").exit_code == 0
    assert project.finish(small, "small").counts == {"passed": 40}
    assert project.has("overtaken")
