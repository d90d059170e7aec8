"""`coord report` and `coord logs`, on runs that have ended, broken off, moved or still go on."""

import json
import os
import shlex
import shutil
import time

from support.harness import COORD
from support.journal_edits import edited_journal, events, page_data
from support.results import Run

WAITS = """
    suites:
      slow:
        retry: 1
        run: |
          echo "begun $COORD_ATTEMPT"
          until [ -e go ]; do sleep 0.02; done
          echo "ended $COORD_ATTEMPT"
          [ "$COORD_ATTEMPT" = 2 ]
    """


def test_a_moved_run_is_reported_again_and_nothing_outside_it_changes(project, tmp_path):
    run = project.run(
        """
        outputs: {failed_files: failed.txt, junit: copy.xml}
        suites:
          red: {run: 'echo "Error: no luck"; exit 3'}
          fast: {run: echo speed 5, metrics: {speed: {regex: 'speed (\\d)'}}}
        """,
        "--save-baseline",
        "base.json",
    )
    moved = run.folder.rename(tmp_path / "download")
    names = ("report.html", "results.json", "junit.xml", "metrics.csv")
    before = {name: (moved / name).read_bytes() for name in names}
    for path in [*(moved / name for name in names), project.root / "base.json"]:
        path.unlink()
    project.write({"failed.txt": "mine", "copy.xml": "mine"})

    assert "ended as failed" in project.call(COORD, "report", moved).stdout

    assert {name: (moved / name).read_bytes() for name in names} == before
    assert [cause["text"] for cause in page_data(moved)["causes"]] == ["Error: no luck"]
    assert project.lines("failed.txt") == project.lines("copy.xml") == ["mine"]
    assert not project.has("base.json")
    assert project.call(COORD, "logs", moved, "red").stdout == "Error: no luck\n"


def test_a_run_that_broke_off_is_green_at_no_line_of_its_journal(project):
    folder = project.run(
        """
        defaults: {run: echo 5}
        suites:
          series:
            matrix: {n: [1, 2]}
            metrics: {m: {regex: '(5)', scaling: {over: n, ideal: flat}}}
          sweep: {each: gpu, metrics: {m: {regex: '(5)'}}}
        """
    ).folder
    assert page_data(folder)["status"] == "passed"
    lines = (folder / "journal.jsonl").read_text().splitlines(keepends=True)
    for kept in range(1, len(lines)):
        (folder / "journal.jsonl").write_text("".join(lines[:kept]) + lines[kept][:20])
        assert "broke off" in project.call(COORD, "report").stdout
        run = Run(folder, None, "")
        run.check_invariants()
        assert (run.outcome, page_data(folder)["status"]) == ("incomplete", "broken_off")
        assert run.counts["not_run"] >= 1


def test_a_live_run_gets_a_page_and_its_logs_are_followed_through_a_retry(project):
    project.run("suites: {old: {run: 'true'}}", out="out")
    process = project.start_run(WAITS, "--out", "out")
    folder = project.root / "out"
    process.wait_until((folder / "logs/slow/1/output.log").exists, "it has begun")
    assert not (folder / "report.html").exists()
    follower = project.start(COORD, "logs", "out", "slow", "--follow")
    follower.wait_until(lambda: "begun 1" in follower.stdout, "it has caught up")

    assert "still going" in project.call(COORD, "report", "out").stdout
    data = page_data(folder)
    assert (data["status"], data["shards"][0]["outcome"]) == ("running", "running")
    assert not (folder / "results.json").exists()

    project.write({"go": ""})
    assert project.finish(process, "out").outcomes == {"slow": "flaky"}
    assert follower.wait().stdout == "begun 1\nended 1\nbegun 2\nended 2\n"
    assert follower.exit_code == 0
    assert page_data(folder)["status"] == "passed"
    assert project.call(COORD, "logs", "out", "slow").stdout == "begun 2\nended 2\n"
    assert "ended 1" in project.call(COORD, "logs", "out", "slow", "--attempt", 1).stdout


def test_logs_finds_shards_and_ranks_and_says_what_there_is(project):
    project.run(
        r"""
        suites:
          ranks: {launcher: per_rank, gpus: 2, run: 'echo "I am $RANK"'}
          noisy: {matrix: {n: [1, 2]}, run: 'printf "\033[31mred\033[0m \033]0;title\a"; false'}
          bossy: {run: 'echo ::error::forged'}
          never: {run: 'true', skip: not today}
        """
    )
    assert project.call(COORD, "logs", "ranks", "--rank", 1).stdout == "I am 1\n"
    assert project.call(COORD, "logs", "n=2").stdout == "red \\x1b]0;title\\x07\n"
    assert project.call(COORD, "logs", "n=2", "--raw").stdout.startswith("\033[31mred")
    assert project.call(COORD, "logs", "bossy").stdout == "\\::error::forged\n"
    for arguments, words in {
        ("noisy",): "fits 2 shards",
        ("nothing",): "these failed:\n    'noisy[n=1]'",
        (".coord/last",): "name a shard",
        ("never",): "has not run: not today",
        ("ranks", "--rank", 2): "no rank 2; its last is 1",
        ("ranks", "--attempt", 2): "no attempt 2",
        ("nowhere", "ranks"): "holds no run",
    }.items():
        refused = project.coord("logs", *arguments)
        assert (refused.exit_code, refused.stdout) == (2, "")
        assert words in refused.stderr


def test_neither_a_journal_nor_a_link_leads_out_of_the_run_directory(project, tmp_path):
    folder = project.run("suites: {s: {run: 'echo inside; false'}}").folder
    outside = tmp_path / "outside"
    (outside / "1").mkdir(parents=True)
    (outside / "1/output.log").write_text("private NCCL WARN\n")
    original = (folder / "journal.jsonl").read_bytes()
    for name in (str(outside), "../" * 20 + str(outside)):
        with edited_journal(folder) as entries:
            events(entries, "shard_added")[0]["spec"] |= {"id": name, "task_name": name}
            start = events(entries, "run_started")[0]
            start["rules"] |= {"root": str(outside), "outputs": {"junit": "j", "failed_files": "f"}}
            start["options"]["metrics"] = {"save_baseline": str(outside / "b")}
        project.call(COORD, "report")
        assert "private" not in json.dumps(page_data(folder))
        assert project.call(COORD, "logs", "outside").stdout == ""

    (folder / "journal.jsonl").write_bytes(original)
    shutil.rmtree(folder / "logs/s")
    (folder / "logs/s").symlink_to(outside)
    for arguments in (["report"], ["logs", "s"]):
        refused = project.coord(*arguments)
        assert (refused.exit_code, refused.stdout) == (2, "")
    assert sorted(path.name for path in outside.rglob("*")) == ["1", "output.log"]


def test_a_formula_stays_text_in_metrics_csv(project):
    run = project.run(
        """
        suites:
          s: {run: echo 5, metrics: {speed: {regex: '(\\d)', unit: "=cmd|' /C calc'!A0"}}}
        """
    )
    assert ",'=cmd|" in (run.folder / "metrics.csv").read_text()


def test_a_failure_counts_while_its_hardware_is_still_to_be_checked(project):
    process = project.start_run("""
        suites:
          long: {run: sleep 600, estimate: 1h}
          bad: {run: "echo 'ImportError: libcudnn.so.9'; exit 1"}
        """)
    process.wait_until(lambda: "FAIL" in process.stdout, "the failure shows")
    folder = (project.root / ".coord/last").resolve()
    snapshot = shutil.copytree(folder, project.root / "killed")
    journal = folder / "journal.jsonl"
    assert "verdict_pending" in journal.read_text()
    os.utime(journal, (time.time() - 100,) * 2)
    for run in (folder, snapshot):
        project.call(COORD, "report", run)
        assert [one["text"] for one in page_data(run)["causes"]] == ["ImportError: libcudnn.so.9"]
    assert page_data(folder)["seconds"] >= 100
    assert Run(snapshot, None, "").outcomes == {"long": "not_run", "bad": "failed"}


def test_the_last_run_may_be_one_with_out(project):
    manifest = "suites: {t: {run: cat message}}"
    project.write({"message": "first"})
    project.run(manifest, out="ci")
    assert not project.has(".coord")
    assert "--out" in project.coord("logs", "t").stderr
    for message, out in [("second", None), ("third", "ci"), ("fourth", None)]:
        project.write({"message": message})
        project.run(manifest, out=out)
        assert project.call(COORD, "logs", "t").stdout.strip() == message


def test_the_command_that_repeats_a_wide_shard_has_the_runs_nodes_and_variables(project):
    manifest = (
        "vars: {n: 1}\nsuites: {m: {run: 'test ${{ vars.n }} = 1', nodes: 2, launcher: per_node}}"
    )
    run = project.run(manifest, "--var", "n=2", simulate="2x1")
    command = page_data(run.folder)["shards"][0]["rerun"]
    assert command in run.console
    assert command in project.coord("repro", "m").stderr
    assert project.start(COORD, *shlex.split(command)[1:]).wait().exit_code == 1


def test_failures_whose_messages_begin_on_a_new_line_keep_their_causes(project):
    test = "import numpy.testing\ndef test_it(): numpy.testing.assert_{}([1.0], [2.0])"
    project.write({f"test_{n}.py": test.format(n) for n in ("allclose", "array_equal")})
    run = project.run("suites: {s: {pytest: ., gpus: 0}}")
    causes = sorted(one["text"] for one in page_data(run.folder)["causes"])
    assert causes[0] == "AssertionError: Arrays are not equal"
    assert causes[1].startswith("AssertionError: Not equal to tolerance")
