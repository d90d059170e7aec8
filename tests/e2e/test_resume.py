"""`resume`, `status` and `drain`."""

import signal

import pytest

from support.harness import COORD

# On one GPU these run in turn. The first attempt of `slow` stays until it is ended.
MANIFEST = """
    vars: {word: unset}
    defaults: {before: 'echo "$COORD_SHARD" >> ran', estimate: 1s}
    suites:
      first: {run: "exit $FIRST", estimate: 1h}
      slow:
        run: |
          exec 9> held
          flock --nonblock 9
          [ -e go ] || { touch started; sleep 600; }
      later: {pytest: tests, needs: slow, env: {WORD: "${{ vars.word }}"}}
      unselected: {run: "false"}
"""
FLAGS = ["--var", "word=set", "--suite", "first", "--suite", "later"]
TEST = "import os\ndef test_word():\n    assert os.environ['WORD'] == 'set'\n"


def break_off(project, number=signal.SIGKILL, first=0):
    project.env["FIRST"] = str(first)
    project.write({"tests/test_a.py": TEST})
    process = project.start_run(MANIFEST, *FLAGS, simulate="1x1")
    process.wait_until(lambda: project.has("started"), "the slow shard runs")
    process.send(number)
    process.wait()
    project.write({"go": ""})


def resume(project, *arguments):
    return project.finish(project.start(COORD, "resume", *arguments))


@pytest.mark.parametrize(
    ("number", "first", "interrupted"),
    [(signal.SIGKILL, 1, "lost"), (signal.SIGINT, 0, "cancelled")],
)
def test_a_run_is_finished_with_its_own_flags_and_keeps_its_verdicts(
    project, number, first, interrupted
):
    break_off(project, number, first)
    project.env["FIRST"] = str(1 - first)
    with (project.root / ".coord/last/journal.jsonl").open("a") as journal:
        journal.write('{"sum":"torn')

    run = resume(project)

    assert run.exit_code == first
    assert run.outcomes == {
        "first": "failed" if first else "passed",
        "slow": "passed",
        "later/tests/test_a.py": "passed",
    }
    assert [attempt.outcome for attempt in run["slow"].attempts] == [interrupted, "passed"]
    assert project.lines("ran") == ["first", "slow", "slow", "later/tests/test_a.py"]
    assert [node["name"] for node in run.results["nodes"]] == ["sim1"]

    again = resume(project, ".coord/last")
    assert (again.exit_code, again.outcomes, again.problems) == (first, run.outcomes, run.problems)
    assert len(project.lines("ran")) == 4


def test_a_journal_that_ends_at_any_line_resumes_to_the_same_result(project):
    project.write({"a": "", "b": ""})
    whole = project.run(
        """
        suites:
          listed: {list: [printf, '{"name": "x"}\\n{"name": "y"}'], run: "true", gpus: 0}
          stale: {files: [a, missing], run: "true", needs: listed}
        """
    )
    journal = whole.folder / "journal.jsonl"
    lines = journal.read_text().splitlines(keepends=True)
    assert whole.exit_code == 4
    # An attempt that was running would only add its wait.
    for count in range(1, len(lines)):
        kept = "".join(lines[:count])
        if kept.count('"attempt_started"') != kept.count('"node_reported"'):
            continue
        journal.write_text(kept)
        run = resume(project)
        assert (run.exit_code, run.outcomes, run.problems) == (4, whole.outcomes, whole.problems)
        assert len(run.attempts) == len(whole.attempts)


def test_a_changed_manifest_is_refused_and_nothing_is_lost(project):
    break_off(project)
    journal = (project.root / ".coord/last/journal.jsonl").read_bytes()
    project.write({"coord.yaml": MANIFEST.replace("exit $FIRST", "true")})
    refused = project.coord("resume")
    assert (refused.exit_code, "changed" in refused.stderr) == (2, True)
    assert (project.root / ".coord/last/journal.jsonl").read_bytes() == journal
    assert "coord resume" in project.coord("status").stdout


def test_a_run_that_could_not_write_says_so_and_resumes(project):
    project.write({"coord.yaml": "suites: {s: {run: 'true', matrix: {a: [1, 2, 3, 4, 5, 6]}}}"})
    limited = ["prlimit", "--fsize=6000", COORD, "run", "coord.yaml", "--simulate", "1x1"]
    process = project.start(*limited).wait()
    assert (process.exit_code, "journal.jsonl" in process.stdout) == (3, True)
    run = resume(project)
    assert (run.exit_code, run.counts) == (0, {"passed": 6})


def test_a_live_run_tells_what_waits_and_gives_up_hardware(project):
    process = project.start_run(
        """
        suites:
          s:
            matrix: {n: [1, 2, 3, 4, 5, 6]}
            run: touch "on-$COORD_NODE-$CUDA_VISIBLE_DEVICES"; until [ -e go ]; do sleep 0.02; done
          then: {run: "true", needs: s}
        """,
        simulate="2x2",
    )
    process.wait_until(lambda: len(list(project.root.glob("on-*"))) == 4, "all GPUs work")

    status = project.call(COORD, "status").stdout
    assert "s[n=1]  for" in status
    assert "s[n=5] and 1 more  for 1 free GPU" in status
    assert 'then  for suite "s"' in status
    assert "live run" in project.coord("resume").stderr
    wrong = project.coord("drain", ".coord/last", "sim2:7")
    assert (wrong.exit_code, "it has 0, 1" in wrong.stderr) == (2, True)
    assert "s[n=" in project.call(COORD, "drain", ".coord/last", "sim1").stdout
    project.call(COORD, "drain", "sim2:0")
    project.write({"go": ""})

    run = project.finish(process)
    assert (run.exit_code, len(run.attempts)) == (0, 7)
    assert {run[name].attempt.gpu_names[0] for name in ("s[n=5]", "s[n=6]", "then")} == {"sim2:1"}
    assert "passed after" in project.call(COORD, "status").stdout
    assert project.coord("drain", "sim1").exit_code == 2


def test_a_run_is_resumed_over_an_uncommitted_edit_only_on_request(project):
    project.write({"code": "one", "junit.xml": "old"})
    project.call("git", "init", "-q")
    project.call("git", "add", ".")
    project.call("git", "-c", "user.name=t", "-c", "user.email=t@t.invalid", "commit", "-qm", "m")
    run = project.run("{outputs: {junit: junit.xml}, suites: {s: {run: 'true'}}}")
    assert (resume(project).exit_code, run.results["workspace"]["dirty"]) == (0, False)

    project.write({"code": "two"})
    refused = project.coord("resume")
    assert (refused.exit_code, "--allow-changes" in refused.stderr) == (2, True)
    run = resume(project, "--allow-changes")
    assert (run.exit_code, run.results["workspace"]["dirty"]) == (0, True)
    assert "were edited" in run.problems


def test_a_slurm_job_that_is_gone_is_named_and_no_bare_one_takes_its_place(project):
    gone = "#!/bin/sh\necho 'slurm_load_jobs error: Invalid job id specified' >&2\nexit 1\n"
    for name in ("srun", "salloc", "squeue", "scontrol"):
        project.write({f"bin/{name}": gone})
        (project.root / "bin" / name).chmod(0o755)
    project.env |= {"PATH": f"{project.root}/bin:{project.env['PATH']}", "SLURM_JOB_ID": "7"}
    run = project.run("suites: {s: {run: 'true'}}", "--slurm", simulate=None)
    assert (run.exit_code, "Slurm job 7 is gone" in run.console) == (3, True)

    del project.env["SLURM_JOB_ID"]
    refused = project.coord("resume")
    assert (refused.exit_code, "--slurm-args" in refused.stderr) == (2, True)


REQUEUED = """
    vars: {word: unset}
    defaults: {before: 'echo "$COORD_SHARD" >> ran'}
    suites:
      first: {run: "true"}
      second: {needs: first, run: '[ -e started ] || { touch started; sleep 600; }'}
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_same_command_goes_on_where_it_broke_off_and_otherwise_starts_anew(project, number):
    flags = ["--out", "out", "--resume"]
    process = project.start_run(REQUEUED, *flags)
    process.wait_until((project.root / "started").exists, "the second shard runs")
    process.send(number)
    process.wait()
    for other in (["--var", "word=other"], ["--suite", "first"], ["--repeat", "2"]):
        refused = project.start_run(REQUEUED, *flags, *other).wait()
        assert (refused.exit_code, "another commit, manifest" in refused.stderr) == (2, True)
    assert project.run(REQUEUED, "--resume", out="out").counts == {"passed": 2}
    assert project.lines("ran") == ["first", "second", "second"]
    assert project.run(REQUEUED, "--resume", out="out").counts == {"passed": 2}
    assert project.lines("ran")[3:] == ["first", "second"]
