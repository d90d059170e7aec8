"""The console, the run directory, the copies in `outputs`, and the exit code."""

import tarfile

import pytest

GREEN = "suites: {s: {run: echo fine}}"
RED = "suites: {s: {run: echo broken; false}}"


def test_a_finished_shard_gets_a_line_with_its_node(project):
    run = project.run("suites: {smoke: {run: echo quiet pass}}")
    assert any("smoke" in line and "sim1" in line for line in run.console.splitlines())
    assert "quiet pass" not in run.console
    assert run["smoke"].attempt.output == "quiet pass\n"


def test_a_failure_is_shown_while_others_still_run(project):
    process = project.start_run("""
        suites:
          bad: {run: seq 5000; printf '%s %s' last words; false}
          slow: {run: 'until [ -e seen ]; do sleep 0.02; done'}
        """)
    process.wait_until(lambda: "last words" in process.stdout, "the failure is shown")
    project.write({"seen": ""})
    run = project.finish(process)
    assert run.outcomes == {"bad": "failed", "slow": "passed"}
    assert len(run.console.splitlines()) < 1000


def test_each_run_gets_a_folder_that_git_ignores(project):
    first, second = project.run(RED), project.run(GREEN)
    assert first.folder != second.folder
    assert first.folder.parent == second.folder.parent == project.root / ".coord/runs"
    assert "*" in project.lines(".coord/.gitignore")
    assert (second.folder / "journal.jsonl").stat().st_size > 0
    assert (first.folder / "failure-logs.tar.gz").exists()
    assert not (second.folder / "failure-logs.tar.gz").exists()


def test_a_run_directory_holds_no_inherited_value(project):
    project.env["DEPLOY_TOKEN"] = "made-up-token"
    files = [path for path in project.run(RED).folder.rglob("*") if path.is_file()]
    assert files
    assert [file for file in files if b"made-up-token" in file.read_bytes()] == []


def test_files_in_the_out_folder_are_kept_after_a_failure_or_on_request(project):
    run = project.run("""
        defaults:
          before: echo data > "$COORD_OUT/trace"
          run: echo ran
        suites:
          passes: {gpus: 0}
          fails: {run: echo ran; false}
          keeps: {logs: {keep: always}}
        """)
    kept = {name for name, shard in run.shards.items() if (shard.attempt.out / "trace").exists()}
    assert kept == {"fails", "keeps"}
    with tarfile.open(run.folder / "failure-logs.tar.gz") as archive:
        files = [member.name for member in archive if member.isfile()]
    assert {name.split("/")[-1] for name in files if "fails" in name} == {"output.log", "trace"}
    assert not any("passes" in name for name in files)


def test_outputs_are_copied_and_old_ones_removed(project):
    project.write({"a.sh": "exit 1", "b.sh": "exit 0"})
    manifest = """
        outputs: {failed_files: failed.txt, failure_logs: logs.tar.gz, junit: ci/junit.xml}
        suites: {s: {files: ["*.sh"], run: "sh ${{ file }}"}}
        """
    run = project.run(manifest)
    assert project.lines("failed.txt") == ["a.sh"]
    assert tarfile.is_tarfile(project.root / "logs.tar.gz")
    assert (project.root / "ci/junit.xml").read_bytes() == (run.folder / "junit.xml").read_bytes()

    project.write({"a.sh": "exit 0"})
    project.run(manifest)
    assert project.lines("failed.txt") == []
    assert not project.has("logs.tar.gz")


def test_coverage_outputs_are_copied(project):
    project.write({"lib.py": "X = 1", "test_a.py": "import lib\ndef test_x(): assert lib.X == 1"})
    run = project.run("""
        outputs: {lcov: ci/lcov.info, coverage_data: ci/data}
        suites: {s: {pytest: [test_a.py], coverage: python}}
        """)
    assert run.line_hits()["lib.py"] == {1: True}
    for copy, original in {"ci/lcov.info": "lcov.info", "ci/data": "coverage.py.db"}.items():
        assert (project.root / copy).read_bytes() == (
            run.folder / "coverage" / original
        ).read_bytes()


FAILS = "fails: {run: 'false'}"
UNFIT = "unfit: {run: 'true', gpus: 8}"
STALE = "stale: {gtest: [moved]}"


@pytest.mark.parametrize(
    ("suites", "outcome", "exit_code"),
    [
        ([FAILS, UNFIT, STALE], "failed", 8),
        ([UNFIT, STALE], "incomplete", 9),
        ([STALE], "empty", 0),
    ],
)
def test_the_gravest_outcome_picks_the_exit_code(project, suites, outcome, exit_code):
    run = project.run(f"""
        exit_codes: {{failed: 8, incomplete: 9, empty: 0}}
        suites: {{{", ".join(suites)}}}
        """)
    assert (run.outcome, run.exit_code) == (outcome, exit_code)


def test_out_replaces_a_finished_run(project):
    project.run(RED, out="out")
    assert project.run(GREEN, out="out").exit_code == 0
    assert not project.has("out/failure-logs.tar.gz")


def test_out_refuses_a_folder_with_other_files(project):
    project.write({"out/thesis.tex": "precious"})
    assert project.start_run(GREEN, "--out", "out").wait().exit_code == 2
    assert [path.name for path in (project.root / "out").iterdir()] == ["thesis.tex"]


def test_out_refuses_a_live_run(project):
    manifest = "suites: {s: {run: 'touch ready; until [ -e go ]; do sleep 0.02; done'}}"
    live = project.start_run(manifest, "--out", "out")
    live.wait_until(lambda: project.has("ready"), "the first run is under way")
    assert project.start_run(GREEN, "--out", "out").wait().exit_code == 2
    project.write({"go": ""})
    assert project.finish(live, "out").exit_code == 0
