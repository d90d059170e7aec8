"""A failure that was seen stands, whatever is lost before the attempt's report."""

import os
import signal

import pytest

from support.fake_gpus import FakeGpus
from support.harness import COORD, listening_address, read_proc

# Every second attempt passes. The first leaves a process that makes its clean-up take 5 s.
LINGER = """
    [ "$COORD_ATTEMPT" = 1 ] || exit 0
    (trap '' TERM; : > "deaf$RANK"; exec sleep 600) &
    until [ -e "deaf$RANK" ]; do sleep 0.02; done
"""
FAILURES = {
    "exit": ("run: bash t.sh", "exit 1", "failed"),
    "crash": ("run: [bash, t.sh]", "kill -SEGV $$", "crashed"),
    "timeout": ("run: bash t.sh, timeout: 1s", "sleep 600", "timed_out"),
    "silence": ("run: bash t.sh, idle_timeout: 1s", "sleep 600", "timed_out"),
    "before": ("run: 'true', before: bash t.sh", "exit 1", "failed"),
    "after": ("run: 'true', after: bash t.sh", "exit 1", "failed"),
    "output": ("run: bash t.sh, expect: {not_output: WRONG}", "echo WRONG", "failed"),
    "two nodes": ("run: bash t.sh, launcher: per_rank, nodes: 2", 'exit "$RANK"', "failed"),
}


def kill_when_told(project, process, victim):
    journal = project.root / ".coord/last/journal.jsonl"

    def is_told():
        text = journal.read_text() if journal.exists() else ""
        return "attempt_failing" in text and "attempt_ended" not in text

    process.wait_until(is_told, "the failure is in the journal, before the attempt's end")
    for pid in process.family():
        if read_proc(pid, "comm").strip() == victim:
            os.kill(pid, signal.SIGKILL)
    process.wait()
    return project.finish(project.start(COORD, "resume"))


@pytest.mark.parametrize(
    ("kind", "victim"),
    [(kind, "coord") for kind in FAILURES]
    + [(kind, "coord-agent") for kind in ("exit", "timeout", "two nodes")],
)
def test_a_kill_during_the_clean_up_hides_no_failure(project, kind, victim):
    keys, ending, outcome = FAILURES[kind]
    project.write({"t.sh": LINGER + ending})
    process = project.start_run(f"suites: {{s: {{{keys}}}}}", simulate="2x1")
    run = kill_when_told(project, process, victim)
    assert (run.exit_code, run["s"].outcome, len(run.attempts)) == (1, outcome, 1)


def test_a_rank_that_fails_because_another_node_has_gone_is_no_verdict(project):
    script = """
        [ "$COORD_ATTEMPT" = 1 ] || exit 0
        if [ "$RANK" = 1 ]; then kill -STOP "$(ps -o ppid= $PPID)"; touch gone; sleep 600; fi
        until [ -e gone ]; do sleep 0.02; done
        exit 1
    """
    project.write({"t.sh": script})
    manifest = "suites: {s: {run: [bash, t.sh], launcher: per_rank, nodes: 2}}"
    run = project.run(manifest, "--node-timeout", "2s", simulate="3x1")
    assert (run.exit_code, [attempt.outcome for attempt in run.attempts]) == (0, ["lost", "passed"])


def crashing_once_with(*xids):
    """On as many GPUs as there are Xids, each of which reports one."""
    return f"""
        suites:
          s:
            gpus: {len(xids)}
            run: |
              [ "$COORD_ATTEMPT" = 1 ] || exit 0
              set -- {" ".join(map(str, xids))}
              for gpu in ${{CUDA_VISIBLE_DEVICES//,/ }}; do
                echo "$1" > "$FAKE_NVML_STATE/new"
                mv "$FAKE_NVML_STATE/new" "$FAKE_NVML_STATE/xid-$gpu"
                shift
              done
              kill -ABRT $$
        """


def test_an_xid_of_the_test_s_own_making_excuses_nothing(project):
    xids = [8, 11, 25, 32, 69, 109, 137, 999]
    FakeGpus(project, "ok " * 2 * len(xids))
    run = project.run(crashing_once_with(*xids), simulate=None)
    assert (run.exit_code, run["s"].attempt.outcome, run.quarantined) == (1, "crashed", {})
    assert run.results["shards"][0]["attempts"][0]["xids"] == xids
    assert "Xid 137: an illegal access to a peer" in run.console


@pytest.mark.parametrize(
    ("xid", "flags", "outcomes"),
    [
        (150, [], ["lost", "passed"]),
        (69, ["--xid", "69=hardware"], ["lost", "passed"]),
        (79, ["--xid", "13=hardware", "--xid", "79=test"], ["crashed"]),
    ],
)
def test_a_site_may_say_whose_fault_an_xid_is(project, xid, flags, outcomes):
    FakeGpus(project, "ok ok")
    run = project.run(crashing_once_with(xid), *flags, simulate=None)
    assert [attempt.outcome for attempt in run.attempts] == outcomes
    assert len(run.quarantined) == outcomes.count("lost")


def test_an_agent_s_own_word_on_an_xid_wins(project):
    FakeGpus(project, "ok ok")
    project.call(COORD, "keygen", "keys")
    listen = [
        "--listen",
        "tcp://127.0.0.1:0",
        "--key",
        "keys/coordinator.key",
        "--xid",
        "79=hardware",
    ]
    process = project.start_run(crashing_once_with(79), *listen, simulate=None)
    connect = ["--connect", listening_address(process), "--key", "keys/agent.key", "--once"]
    project.start(COORD, "agent", *connect, "--xid", "79=test")
    assert project.finish(process)["s"].attempt.outcome == "crashed"


@pytest.mark.parametrize("command", ["run", "agent"])
@pytest.mark.parametrize("rule", ["79", "79=gpu", "x=test", "-1=test"])
def test_a_wrong_xid_rule_is_refused_with_an_example(project, command, rule):
    refused = project.coord(command, f"--xid={rule}")
    assert (refused.exit_code, "109=hardware" in refused.stderr) == (2, True)
