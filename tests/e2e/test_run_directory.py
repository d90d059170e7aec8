"""The journal comes first, and a run directory that is damaged or deleted says how to go on."""

import json
import shutil

import pytest
import zmq

from support.harness import COORD, listening_address
from support.stand_in import StandInAgent

MARKING = """
    suites:
      s:
        matrix: {n: [1, 2, 3, 4, 5, 6, 7, 8]}
        run: 'echo "$COORD_SHARD" >> ran; [ ${{ matrix.n }} != 8 ] || ! mkdir failed'
"""
FAILING_SYNC = """
    #include <errno.h>
    int fdatasync(int fd) { errno = EIO; return -1; }
"""


def offset_of(journal, event, count):
    """Of the middle of the line with that event's count-th appearance."""
    at = -1
    for _ in range(count):
        at = journal.index(event.encode(), at + 1)
    return at


@pytest.fixture
def context():
    context = zmq.Context()
    yield context
    context.destroy(linger=0)


def start_with_stand_in(project, context, *env):
    """A coordinator with one shard, and an agent that it has welcomed."""
    project.write({"coord.yaml": "suites: {s: {run: 'true', gpus: 0}}"})
    project.call(COORD, "keygen", "keys")
    listen = ["--listen", "tcp://127.0.0.1:0", "--key", "keys/coordinator.key"]
    process = project.start("env", *env, COORD, "run", *listen)
    agent = StandInAgent(context, listening_address(process), project.root / "keys/agent.key")
    agent.hello("n", project.call(COORD, "--version").stdout.split()[-1])
    agent.receive("welcome")
    return process, agent


def test_no_attempt_is_assigned_that_the_journal_does_not_have(project, context):
    process, agent = start_with_stand_in(project, context)
    journal = project.root / ".coord/last/journal.jsonl"
    process.wait_until(lambda: "shard_added" in journal.read_text(), "the plan is written")
    project.call("prlimit", "--pid", *process.family(), f"--fsize={journal.stat().st_size}")
    agent.send({"type": "join", "node": {"cpus": 1}})
    agent.receive("farewell")
    assert process.wait().exit_code == 3


def test_a_result_that_could_not_be_synced_is_not_acknowledged(project, context):
    project.write({"sync.c": FAILING_SYNC})
    project.call("cc", "-shared", "-fPIC", "sync.c", "-o", "sync.so")
    process, agent = start_with_stand_in(project, context, f"LD_PRELOAD={project.root}/sync.so")
    agent.send({"type": "join", "node": {"cpus": 1}})
    attempt = agent.receive("assign")["assignment"]["attempt"]
    passed = {"ranks": [{"exit": {"code": 0}, "account": {"outcome": "passed"}}]}
    agent.send({"type": "report", "attempt": attempt, "report": passed})
    process.wait()

    stored = []
    while agent.socket.poll(0):
        stored.append(json.loads(agent.socket.recv_multipart()[0]).get("stored", 0))
    assert max(stored) < agent.header["number"]
    assert (process.exit_code, "can't sync" in process.stdout) == (3, True)
    results = json.loads((project.root / ".coord/last/results.json").read_text())
    assert results["outcome"] == "incomplete"


def test_a_damaged_journal_goes_on_from_its_last_sound_line_and_keeps_its_failures(project):
    whole = project.run(MARKING, simulate="1x1", out="run")
    journal = whole.folder / "journal.jsonl"
    sound = journal.read_bytes()
    at = offset_of(sound, "attempt_started", 5)
    damaged = sound[:at] + bytes(300) + sound[at + 300 :]
    journal.write_bytes(damaged)

    for command in (["resume", "run"], ["report", "run"], ["logs", "run", "n=1"]):
        refused = project.coord(*command)
        assert (refused.exit_code, "--drop-damaged" in refused.stderr) == (2, True)
    assert journal.read_bytes() == damaged

    run = project.finish(project.start(COORD, "resume", "run", "--drop-damaged"), "run")
    assert (run.exit_code, run.outcomes) == (1, whole.outcomes)
    assert "damaged" in run.problems
    assert (run.folder / "journal.jsonl.damaged").read_bytes() == damaged


@pytest.mark.parametrize(
    ("damaged", "last"),
    [
        ("attempt_started", "attempt_failing"),
        ("attempt_started", "attempt_ended"),
        ("shard_added", "attempt_failing"),
        ("shard_added", "run_ended"),
    ],
)
def test_a_failure_behind_the_damage_stands_through_every_resume(project, damaged, last):
    whole = project.run("suites: {s: {run: 'if mkdir once; then exit 1; fi'}}")
    journal = whole.folder / "journal.jsonl"
    text = journal.read_text()
    journal.write_text(text[: text.index("\n", text.index(last)) + 1].replace(damaged, "?"))
    for flags in (["--drop-damaged"], []):
        assert project.finish(project.start(COORD, "resume", *flags)).exit_code == 1


@pytest.mark.parametrize("start", [b"", b'{"su', b'{"sum":"12345678","at', bytes(500) + b"\n"])
def test_a_journal_without_a_start_gives_way_to_a_new_run(project, start):
    project.write({"run/live": ""})
    (project.root / "run/journal.jsonl").write_bytes(start)
    refused = project.coord("resume", "run")
    assert (refused.exit_code, "coord run --out" in refused.stderr) == (2, True)
    assert project.run("suites: {s: {run: 'true'}}", out="run").exit_code == 0


def test_an_empty_journal_does_not_make_a_folder_coord_s(project):
    project.write({"mine/journal.jsonl": "", "mine/notes.txt": "", "mine/logs/a": "kept"})
    refused = project.start_run("suites: {s: {run: 'true'}}", "--out", "mine").wait()
    assert (refused.exit_code, project.lines("mine/logs/a")) == (2, ["kept"])


def test_a_test_that_deletes_the_run_directory_is_named_and_costs_no_result(project):
    run = project.run(
        """
        suites:
          first: {run: echo first}
          noisy: {needs: first, run: 'echo a; until [ -e gone ]; do sleep 0.02; done; echo b'}
          cleaner:
            needs: first
            run: |
              until grep -qs a .coord/last/logs/noisy/1/output.log; do sleep 0.02; done
              rm -r .coord
              touch gone
          last: {needs: [cleaner, noisy], run: echo last}
        """
    )
    assert (run.exit_code, run.counts) == (0, {"passed": 4})
    assert ("deleted" in run.problems, "cleaner" in run.problems) == (True, True)
    assert (run["noisy"].attempt.output, project.lines(".coord/.gitignore")) == ("b\n", ["*"])
    assert project.call(COORD, "logs", "last").stdout.endswith("last\n")
    assert project.finish(project.start(COORD, "resume")).outcomes == run.outcomes


COVERED = "{coverage_gate: {min: 50}, suites: {s: {run: python3 m.py, coverage: python}}}"


@pytest.mark.parametrize("keeps_analysis", [True, False])
def test_resuming_a_finished_run_keeps_its_coverage(project, keeps_analysis):
    project.write({"m.py": "x = 1\n"})
    whole = project.run(COVERED)
    hits = whole.line_hits()
    if not keeps_analysis:
        shutil.rmtree(whole.folder / "tasks/analysis")
    run = project.finish(project.start(COORD, "resume"))
    assert (run.exit_code, run.results["coverage"]) == (0, whole.results["coverage"])
    assert run.line_hits() == hits
    assert ("Node sim1" in run.console) != keeps_analysis


def test_the_analysis_of_a_resumed_run_holds_for_the_next_resume(project):
    project.write({"test_a.py": "def test_a(): pass"})
    manifest = """
        defaults: {pytest: ., coverage: python}
        suites: {a: {gpus: 1}, b: {gpus: 2}, c: {gpus: 8}}
    """
    folder = project.run(manifest, simulate="1x1").folder
    for _ in range(2):
        project.coord("resume", "--simulate", "1x2")
    assert len(list((folder / "tasks/analysis").iterdir())) == 2
