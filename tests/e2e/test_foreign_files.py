"""A slip in a flag or a key never costs a file that coord didn't write."""

import json
import sqlite3
import tarfile

import pytest

from support.fake_gpus import FakeGpus
from support.harness import COORD, listening_address

TOUCH = "suites: {s: {run: touch ran}}"
LCOV = "TN:mine\nSF:%s.c\nDA:1,2\nend_of_record\n"
OUTPUTS = ["failed_files", "failure_logs", "junit", "lcov", "cobertura", "coverage_data"]


def contents(project):
    return {file: file.read_bytes() for file in project.root.rglob("*") if file.is_file()}


def assert_refused(project, *arguments):
    before = contents(project)
    process = project.coord(*arguments)
    assert contents(project) == before
    assert (process.exit_code, "hint:" in process.stderr) == (2, True)
    return process.stderr


@pytest.mark.parametrize("flag", ["--history", "--save-baseline"])
@pytest.mark.parametrize("file", ["coord.yaml", "link", "data.json"])
def test_a_flag_that_takes_the_next_word_is_refused(project, flag, file):
    project.write({"coord.yaml": TOUCH, "data.json": '{"version": 1}'})
    (project.root / "link").symlink_to("coord.yaml")
    assert file in assert_refused(project, "run", "--simulate", "1x1", flag, file)


def test_a_damaged_database_of_another_program_stays_where_it_is(project):
    file = project.root / "theirs.db"
    with sqlite3.connect(file) as database:
        database.execute("CREATE TABLE precious(x)")
    damaged = file.read_bytes()[:100] + b"\xff" * 8092
    file.write_bytes(damaged)
    run = project.run(TOUCH, "--history", file)
    assert ("history" in run.problems, file.read_bytes()) == (True, damaged)


def test_a_damaged_history_takes_no_other_files_place(project):
    project.run(TOUCH, "--history", "h")
    (project.root / "h").write_bytes((project.root / "h").read_bytes()[:100] + b"\xff" * 8092)
    project.write({"h.damaged": "mine"})
    assert "history" in project.run(TOUCH, "--history", "h").problems
    assert (project.root / "h.damaged").read_bytes() == b"mine"


@pytest.mark.parametrize("key", OUTPUTS)
@pytest.mark.parametrize("file", ["test_failed.py", "requirements.txt", "data.tar.gz", "pom.xml"])
def test_an_output_that_names_a_users_file_is_refused(project, key, file):
    project.write({"test_failed.py": "x = 1\n", "requirements.txt": "numpy\n", "pom.xml": "<a/>"})
    with tarfile.open(project.root / "data.tar.gz", "w:gz") as archive:
        archive.add(project.root / "pom.xml", "pom.xml")
    project.write({"coord.yaml": f"outputs: {{{key}: {file}}}\n{TOUCH}"})
    assert key in assert_refused(project, "run", "--simulate", "1x1")


def test_resume_refuses_an_output_that_has_become_a_users_file(project):
    project.run(f"outputs: {{junit: notes}}\n{TOUCH}")
    project.write({"notes": "mine"})
    assert "notes" in assert_refused(project, "resume")


def test_earlier_outputs_are_replaced_whatever_their_names_and_suites(project):
    project.write({"lib.py": "X = 1", "test_a.py": "import lib\ndef test_x(): assert lib.X"})
    outputs = json.dumps({key: f"out/{number}" for number, key in enumerate(OUTPUTS)})
    suites = "{old: {run: 'false'}, s: {pytest: test_a.py, coverage: {branch: true}}}"
    project.run(f"outputs: {outputs}\nsuites: {suites}")
    assert len(list(project.root.glob("out/*"))) == len(OUTPUTS)
    assert project.run(f"outputs: {outputs}\n{TOUCH}").exit_code == 0
    assert (project.lines("out/0"), project.has("out/1")) == ([], False)


def test_a_report_of_another_tool_is_replaced_under_its_usual_name(project):
    project.write({"junit.xml": "<testsuite/>", "failed_tests.log": "a test\n"})
    run = project.run(f"outputs: {{junit: junit.xml, failed_files: failed_tests.log}}\n{TOUCH}")
    assert (run.exit_code, project.lines("failed_tests.log")) == (0, [])


@pytest.mark.parametrize("words", [["notes", "a"], ["a", "b"], ["notes", "notes", "a"]])
def test_merge_refuses_to_write_over_what_it_would_lose(project, words):
    project.write({"notes": "mine\n", "a": LCOV % "a", "b": LCOV % "b"})
    assert words[0] in assert_refused(project, "coverage", "merge", "--out", *words)


def test_merge_adds_to_an_input_and_replaces_its_own_result(project):
    project.write({name: LCOV % name for name in "abc"})
    project.call(COORD, "coverage", "merge", "a", "b", "--out", "a")
    assert {"SF:a.c", "SF:b.c"} <= set(project.lines("a"))
    project.call(COORD, "coverage", "merge", "c", "--out", "a")
    assert [line for line in project.lines("a") if "SF" in line] == ["SF:c.c"]


@pytest.mark.parametrize("words", [["init"], ["keygen", "."]])
def test_commands_that_start_a_project_replace_nothing(project, words):
    project.write({"coord.yaml": "mine", "agent.key": "mine"})
    assert_refused(project, *words)


def test_a_work_dir_keeps_what_else_is_in_it(project, tmp_path):
    mine = [tmp_path / "work/workspaces/mine" / name for name in ("lock", "root/notes")]
    project.write(dict.fromkeys(map(str, mine), "mine") | {"big": "x" * (2 << 20)})
    project.env["COORD_CACHE_MIB"] = "1"
    project.call(COORD, "keygen", "keys")
    flags = ["--listen", "tcp://127.0.0.1:0", "--key", "keys/coordinator.key", "--workspace=ship"]
    coordinator = project.start_run(TOUCH, *flags, simulate=None)
    connect = ["--connect", listening_address(coordinator), "--key", "keys/agent.key"]
    project.start(COORD, "agent", *connect, "--simulate-gpus=1", "--work-dir", tmp_path / "work")
    assert project.finish(coordinator).exit_code == 0
    assert [file.exists() for file in mine] == [True, True]


def test_the_folder_of_leases_keeps_what_is_no_ticket(project):
    FakeGpus(project, "ok")
    project.write({"../locks/ticket-1234.txt": "mine"})
    assert project.run(TOUCH, simulate=None).exit_code == 0
    assert project.has("../locks/ticket-1234.txt")


@pytest.mark.parametrize("output", ["failed_files: shard1.txt", "junit: junit_sample.xml"])
def test_a_tracked_file_that_only_looks_like_an_output_is_refused(project, output):
    manifest = f"{{outputs: {{{output}}}, suites: {{s: {{run: 'true'}}}}}}"
    project.write(
        {"coord.yaml": manifest, "shard1.txt": "coord.yaml\n", "junit_sample.xml": "<a/>"}
    )
    project.call("git", "init", "-q")
    project.call("git", "add", ".")
    refused = project.coord("run", "--simulate", "1x1")
    assert (refused.exit_code, output.split()[1] in refused.stderr) == (2, True)
    assert project.lines("shard1.txt") + project.lines("junit_sample.xml") == ["coord.yaml", "<a/>"]
