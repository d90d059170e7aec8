"""What release 1 stored still opens whole. tests/formats/README.md lists the files."""

import fcntl
import json
import shutil
import sqlite3

import pytest

from support.fake_gpus import FakeGpus
from support.harness import COORD, REPO, listening_address
from support.journal_edits import edited_journal, page_data
from support.lcov import line_counts
from support.results import Run

STORED = REPO / "tests/formats/release-1"
OUTCOMES = {
    **dict.fromkeys(["unit/check_sign.py", "native", "ranks", "speed", "last"], "passed"),
    **{"flaky": "flaky", "red": "failed", "unused": "skipped"},
}
SPEED = "suites: {speed: {run: echo speed %d, metrics: {speed: {regex: ' (\\d+)', unit: tok/s}}}}"


@pytest.fixture
def project(project):
    shutil.copytree(STORED / "project", project.root, dirs_exist_ok=True)
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return project


def restored(project, name):
    copy = shutil.copytree if (STORED / name).is_dir() else shutil.copy
    return copy(STORED / name, project.root.parent / name)


def assert_holds(new, old, where="results"):
    """Later releases may add members."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value, f"{where}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for index, value in enumerate(old):
            assert_holds(new[index], value, f"{where}[{index}]")
    else:
        assert new == old, where


def test_the_journal_gives_the_reports_that_it_gave(project):
    folder = restored(project, "ended")
    old = json.loads((folder / "results.json").read_text())
    for name in ("results.json", "junit.xml", "metrics.csv", "report.html"):
        (folder / name).unlink()

    project.call(COORD, "report", folder)

    run = Run(folder, None, "")
    run.check_invariants()
    assert run.outcomes == OUTCOMES
    assert_holds(run.results, old)
    assert (folder / "metrics.csv").read_text() == (STORED / "ended/metrics.csv").read_text()
    assert [cause["text"] for cause in page_data(folder)["causes"]] == ["Error: no luck"]


def test_the_logs_are_found_and_a_shard_is_repeated(project):
    folder = restored(project, "ended")
    assert project.call(COORD, "logs", folder, "red").stdout == "Error: no luck\n"
    assert project.call(COORD, "logs", folder, "ranks", "--rank", 1).stdout == "rank 1\n"
    assert project.coord("repro", folder, "red", "--root", ".").exit_code == 3


def test_failed_in_reads_the_run(project):
    flags = ["--simulate", "2x1", "--failed-in", restored(project, "ended")]
    assert project.finish(project.start(COORD, "run", *flags)).outcomes == {"red": "failed"}


def test_a_killed_run_is_finished_with_its_coverage(project):
    folder = restored(project, "killed")
    with edited_journal(folder) as entries:
        entries[:] = json.loads(json.dumps(entries).replace("/srv/project", str(project.root)))
        entries[0]["event"]["request"]["node_timeout"] = 1_000_000  # It waits that out first.
    project.write({"go": ""})

    run = project.finish(project.start(COORD, "resume", folder), folder)

    whole = Run(STORED / "ended", None, "")
    assert (run.exit_code, run.outcomes, run.counts) == (1, OUTCOMES, whole.counts)
    assert [attempt.outcome for attempt in run["last"].attempts] == ["lost", "passed"]
    assert run.line_hits()["sign.py"] == whole.line_hits()["sign.py"]


def test_its_coverage_files_are_merged_into_its_own(project):
    coverage = restored(project, "ended") / "coverage"
    lcov, data = STORED / "ended/coverage/lcov.info", STORED / "ended/coverage/coverage.py.db"
    project.call(COORD, "coverage", "merge", lcov, "--out", coverage / lcov.name)
    assert line_counts((coverage / lcov.name).read_text()) == line_counts(lcov.read_text())

    def arcs():
        with sqlite3.connect(coverage / data.name) as database:
            query = "SELECT path, fromno, tono FROM arc JOIN file ON file.id = file_id"
            return sorted(database.execute(query))

    before = arcs()
    project.call(COORD, "coverage", "merge", data, "--out", coverage / data.name)
    assert arcs() == before != []


def test_its_outputs_and_its_run_directory_are_replaced(project):
    shutil.copytree(STORED / "outputs", project.root / "out")
    folder = restored(project, "ended")
    project.write({"go": ""})
    flags = ["--simulate", "2x1", "--out", folder, "--suite", "speed"]
    run = project.finish(project.start(COORD, "run", *flags), folder)
    assert (run.exit_code, project.lines("out/failures")) == (0, [])
    assert {file.name for file in (project.root / "out").iterdir()} == {"failures", "cases"}


def test_the_history_knows_verdicts_and_durations(project):
    history = restored(project, "history.db")
    with sqlite3.connect(history) as database:
        query = "SELECT micros FROM timings WHERE id = CAST('native' AS BLOB)"
        ((micros,),) = database.execute(query)
    flags = ["--simulate", "1x1", "--history", history, "--suite", "native", "--json"]
    plan = json.loads(project.call(COORD, "plan", *flags).stdout)
    assert plan["seconds"] == pytest.approx(micros / 1e6, abs=0.001)

    def cases():
        listed = project.call(COORD, "history", "--json", "--history", history)
        return {(c["shard"], c["id"]): c["failures"] for c in json.loads(listed.stdout)["cases"]}

    stored, before = history.read_bytes(), cases()
    assert (history.read_bytes(), before["red", "red"] > 0, len(before) > 3) == (stored, True, True)
    run = project.run("suites: {red: {run: exit 3}}", "--history", history)
    assert (run.problems, "[known" in run.console) == ("", True)
    assert cases() == {**before, ("red", "red"): before["red", "red"] + 1}


def test_the_baseline_judges_and_is_added_to(project):
    baseline = restored(project, "baseline.json")
    for speed, code in {99: 0, 50: 1}.items():
        run = project.run(SPEED % speed, "--baseline", baseline)
        assert (run.exit_code, run.problems) == (code, "")
    old = json.loads(baseline.read_text())
    project.run((SPEED % 7).replace("{speed: {run", "{other: {run"), "--save-baseline", baseline)
    assert_holds(json.loads(baseline.read_text()), old)
    assert set(json.loads(baseline.read_text())["shards"]) == {"speed", "other"}


def test_the_keys_let_an_agent_in(project):
    listen = ["--listen", "tcp://127.0.0.1:0", "--key", STORED / "keys/coordinator.key"]
    coordinator = project.start_run("suites: {s: {run: 'true', gpus: 0}}", *listen, simulate=None)
    connect = ["--connect", listening_address(coordinator), "--key", STORED / "keys/agent.key"]
    project.start(COORD, "agent", *connect, "--simulate-gpus", 1, "--once")
    assert project.finish(coordinator).outcomes == {"s": "passed"}


def test_the_inventory_is_simulated(project):
    manifest = "suites: {s: {run: 'true', requires: {model: Fake H100, memory: 80GB}}}"
    assert project.run(manifest, simulate=STORED / "inventory.json").outcomes == {"s": "passed"}


def test_a_ticket_keeps_its_place_and_names_its_holder(project):
    FakeGpus(project, "ok")
    (stored,) = STORED.glob("ticket-*")
    # Its name holds the time since the boot, which must be in the past.
    ticket = project.root.parent / "locks" / f"ticket-{1:020}-{stored.name.split('-')[2]}"
    shutil.copy(stored, ticket)
    lease = ticket.with_name(FakeGpus.uuid(0))
    with ticket.open() as posted, lease.open("w") as held:
        for file in (posted, held):
            fcntl.flock(file, fcntl.LOCK_EX)
        process = project.start_run("suites: {s: {run: touch ran}}", simulate=None)
        process.waits_for(json.loads(stored.read_text())["holder"])
        assert not project.has("ran")
    assert project.finish(process).outcomes == {"s": "passed"}
