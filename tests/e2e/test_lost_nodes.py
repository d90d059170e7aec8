"""An agent or a keeper that dies or freezes takes its tests along, and fakes no verdict."""

import os
import signal

import pytest

from support.harness import COORD, read_proc

# The second attempt passes only if every process of the first has let go of the lock.
MANIFEST = """
    suites:
      s:
        run: |
          exec 9> held
          flock --nonblock 9
          if [ "$COORD_ATTEMPT" = 1 ]; then
            setsid sleep 600 &
            ln -s $PPID keeper
            sleep 600
          fi
    """


def start_and_find_keeper(project, *flags):
    process = project.start_run(MANIFEST, *flags, simulate="2x1")
    link = project.root / "keeper"
    process.wait_until(link.is_symlink, "the test runs")
    return process, int(os.readlink(link))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_the_shard_of_a_lost_agent_runs_elsewhere_once_its_processes_are_gone(project, number):
    process, keeper = start_and_find_keeper(project, "--node-timeout", "3s")
    agent = int(read_proc(keeper, "stat").rpartition(") ")[2].split()[1])
    assert agent in process.family()

    os.kill(agent, number)

    run = project.finish(process)
    assert (run.exit_code, [attempt.outcome for attempt in run.attempts]) == (0, ["lost", "passed"])
    assert run.nodes_used == {"sim1", "sim2"}


def test_a_killed_keeper_fails_the_shard_and_leaves_no_process(project):
    process, keeper = start_and_find_keeper(project)
    os.kill(keeper, signal.SIGKILL)
    run = project.finish(process)
    assert (run.exit_code, run["s"].outcome) == (1, "failed")


def test_a_test_that_kills_its_nodes_is_named_and_stopped(project):
    manifest = """
        suites:
          killer: {run: 'kill -KILL "$(ps -o ppid= $PPID)"; sleep 600'}
          others: {run: "true", matrix: {n: [1, 2, 3, 4, 5, 6]}}
        """
    run = project.run(manifest, simulate="4x1")
    assert (run.exit_code, run.counts) == (3, {"passed": 6, "not_run": 1})
    assert (len(run["killer"].attempts), "may be the cause" in run["killer"].reason) == (3, True)


FAILS_ONCE = """
    import os, time
    def test_first():
        assert os.environ["COORD_ATTEMPT"] != "1"
    def test_second():
        if os.environ["COORD_ATTEMPT"] == "1":
            time.sleep(600)
"""
LINGERS = "after: '[ $COORD_ATTEMPT != 1 ] || sleep 600'"


@pytest.mark.parametrize(
    ("suite", "victim", "outcome"),
    [
        ("pytest: test_a.py", "coord-agent", "failed"),
        ("pytest: test_a.py", "coord", "failed"),
        (f"run: '[ $COORD_ATTEMPT != 1 ]', {LINGERS}", "coord-agent", "failed"),
        ("pytest: test_a.py, retry: 1", "coord", "flaky"),
    ],
)
def test_a_failure_outlasts_the_loss_of_its_attempt(project, suite, victim, outcome):
    project.write({"test_a.py": FAILS_ONCE})
    process = project.start_run(f"suites: {{s: {{{suite}}}}}", simulate="2x1")
    journal = project.root / ".coord/last/journal.jsonl"
    process.wait_until(
        lambda: journal.exists() and "attempt_failing" in journal.read_text(), "it has failed"
    )
    for pid in process.family():
        if read_proc(pid, "comm").strip() == victim:
            os.kill(pid, signal.SIGKILL)
    if victim == "coord":
        process.wait()
        process = project.start(COORD, "resume")

    (shard,) = project.finish(process).shards.values()
    assert shard.outcome == outcome
    if suite == "pytest: test_a.py":
        assert shard.case_names["test_first"] == "failed"


def test_a_coordinator_that_stood_still_waits_for_its_agents_to_join_again(project):
    script = "[ -e go ] || { echo $PPID >> keepers; sleep 600; }"
    manifest = f"suites: {{s: {{run: '{script}', matrix: {{n: [1, 2, 3, 4, 5, 6]}}}}}}"
    process = project.start_run(manifest, "--node-timeout", "1s", simulate="2x1")
    process.wait_until(
        lambda: project.has("keepers") and len(project.lines("keepers")) == 2, "both work"
    )
    # As in the race in which the coordinator wakes before its agents have dialled again.
    agents = [pid for pid in process.family() if read_proc(pid, "comm") == "coord-agent\n"]
    for agent in agents:
        os.kill(agent, signal.SIGSTOP)
    process.waits_for("lost")
    project.write({"go": ""})
    for agent in agents:
        os.kill(agent, signal.SIGCONT)
    run = project.finish(process)
    assert (run.exit_code, run.counts) == (0, {"passed": 6})
