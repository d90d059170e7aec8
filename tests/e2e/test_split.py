"""The parts of a split shard run each of its cases exactly once."""

import json
import re
import shutil
from collections import Counter

import pytest

from support.harness import BUILD

# Notes each case that runs, with its attempt and rank.
CONFTEST = """
    import json, os, pytest

    @pytest.fixture(autouse=True)
    def note(request):
        facts = [request.node.nodeid.partition("::")[2], os.environ["COORD_ATTEMPT"]]
        with open("ran", "a") as file:
            file.write(json.dumps(facts) + "\\n")
"""
TESTS = """
    import pytest

    class TestOuter:
        def test_a(self): pass
        def test_b(self): pass
        class TestInner:
            def test_c(self): pass

    @pytest.mark.parametrize("text", ["a::b", "x]::[y", "ü", " -k "])
    def test_odd(text): pass

    def test_one(): pass
    def test_two(): pass
"""
CASES = 9


def manifest(keys="", parts=3):
    return f"suites: {{s: {{pytest: [test_a.py], split: {parts}, {keys}}}}}"


def notes(project):
    """Of the last run: each case's name, with the attempt that ran it."""
    lines = project.lines("ran")
    (project.root / "ran").unlink()
    return [tuple(json.loads(line)) for line in lines]


def assert_each_ran(project, shard, times=1):
    ran = notes(project)
    assert Counter(name for name, _ in ran) == dict.fromkeys(shard.case_names, times)
    return dict(ran)


@pytest.fixture(autouse=True)
def _files(project):
    project.write({"conftest.py": CONFTEST, "test_a.py": TESTS})
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"


def test_cases_run_once_as_the_file_changes_under_its_history(project):
    run = project.run(manifest())
    shard = run["s/test_a.py"]
    assert (run.exit_code, list(run.shards), len(shard.cases)) == (0, ["s/test_a.py"], CASES)
    attempts = assert_each_ran(project, shard)
    assert len(set(attempts.values())) == len(shard.attempts) == 3
    assert len({attempt for name, attempt in attempts.items() if "TestOuter" in name}) == 1

    plan = project.coord("plan", "coord.yaml", "--simulate", "1x2", "--json")
    assert plan.exit_code == 0
    assert [len(one["attempts"]) for one in json.loads(plan.stdout)["shards"]] == [3]

    changed = TESTS.replace("test_one", "test_renamed").replace("test_b", "gone")
    project.write({"test_a.py": changed + "    def test_new(): pass\n"})
    shard = project.run(manifest())["s/test_a.py"]
    assert (shard.outcome, len(shard.attempts), len(shard.cases)) == ("passed", 3, CASES)
    assert {"test_renamed", "test_new"} < set(assert_each_ran(project, shard))

    project.write({"test_a.py": "def test_only(): pass"})
    shard = project.run(manifest())["s/test_a.py"]
    assert (shard.outcome, shard.case_names) == ("passed", {"test_only": "passed"})
    assert sorted(one.outcome for one in shard.attempts) == ["passed", "skipped", "skipped"]


@pytest.mark.parametrize(("venv", "args"), [("pytest-oldest", ""), ("pytest-newest", "-n, '1'")])
def test_the_suites_own_filter_holds(project, venv, args):
    python = BUILD / "venvs" / venv / "bin/python3"
    run = project.run(manifest(f"python: '{python}', args: [-k, not test_two, {args}]", 2))
    shard = run["s/test_a.py"]
    assert (run.exit_code, len(shard.cases)) == (0, CASES - 1)
    assert len(set(assert_each_ran(project, shard).values())) == 2


def test_every_rank_runs_its_parts_cases_and_a_part_may_be_empty(project):
    keys = "launcher: mpi, gpus: 2, ranks_per_node: 2"
    shard = project.run(manifest(keys, 2))["s/test_a.py"]
    assert (shard.outcome, len(shard.attempts), len(shard.cases)) == ("passed", 2, CASES)
    assert_each_ran(project, shard, times=2)
    project.write({"test_a.py": "def test_only(): pass"})
    shard = project.run(manifest(keys, 2))["s/test_a.py"]
    assert sorted(one.outcome for one in shard.attempts) == ["passed", "skipped"]


def test_after_a_crash_only_the_rest_of_that_part_runs(project):
    crash = TESTS.replace("test_a(self): pass", "test_a(self): __import__('os').abort()")
    project.write({"test_a.py": crash})
    shard = project.run(manifest(parts=2))["s/test_a.py"]
    assert (shard.outcome, len(shard.attempts)) == ("crashed", 3)
    assert Counter(shard.cases.values()) == {"failed": 1, "passed": CASES - 1}
    assert_each_ran(project, shard)


def test_a_file_that_cannot_be_imported_fails_once(project):
    project.write({"test_a.py": "import no_such_module"})
    run = project.run(manifest())
    assert (run.exit_code, run.outcomes) == (1, {"s/test_a.py": "failed"})
    assert "no_such_module" in run["s/test_a.py"].attempt.output


def test_a_retry_runs_only_the_part_that_failed(project):
    flaky = "def test_flaky(): assert open('ran').read().count('test_flaky') > 1"
    project.write({"test_a.py": flaky + "\ndef test_steady(): pass"})
    shard = project.run(manifest("retry: 1"))["s/test_a.py"]
    assert shard.outcome == "flaky"
    assert Counter(name for name, _ in notes(project)) == {"test_flaky": 2, "test_steady": 1}


def test_a_repeat_repeats_every_part(project):
    shard = project.run(manifest(parts=2), "--repeat", 2)["s/test_a.py"]
    assert (shard.outcome, len(shard.attempts), len(shard.cases)) == ("passed", 4, CASES)
    assert_each_ran(project, shard, times=2)


def test_coverage_is_that_of_the_whole_file(project):
    tests = "import lib\ndef test_a(): lib.a()\ndef test_b(): lib.b()"
    library = "def a():\n  return 1\ndef b():\n  return 2\ndef c():\n  return 3"
    project.write({"test_a.py": tests, "lib.py": library})
    whole, parts = (project.run(manifest("coverage: python", count)) for count in (1, 2))
    assert (parts.exit_code, len(parts.attempts)) == (0, 2)
    assert parts.line_hits() == whole.line_hits()
    assert [line for line, ran in parts.line_hits()["lib.py"].items() if not ran] == [6]
    assert parts.results["coverage"] == whole.results["coverage"]


def run_gtest(project, name, keys):
    shutil.copy(BUILD / "fixtures" / f"gtest_{name}", project.root / "binary")
    shard = project.run(f"suites: {{s: {{gtest: [binary], {keys}}}}}")["s/binary"]
    begun = [re.findall(r"\[ RUN      \] (\S+)", one.output) for one in shard.attempts]
    return shard, begun


@pytest.mark.parametrize(
    "keys",
    [
        "",
        "args: ['--gtest_filter=*.*s*:Typed/?.*-*Skips:*/1']",
        "launcher: per_node, args: ['--gtest_filter=*.*s*:Typed/?.*-*Skips:*/1']",
        "launcher: per_node, env: {GTEST_FILTER: '-Typed*'}",
        "launcher: per_node, args: [--gtest_flagfile=flags]",
        "env: {GTEST_TOTAL_SHARDS: '2', GTEST_SHARD_INDEX: '1'}",
    ],
)
def test_the_parts_of_a_gtest_program_run_what_the_whole_does(project, keys):
    project.write({"flags": "--gtest_filter=P*s:*Valued*\n"})
    whole, (expected,) = run_gtest(project, "kinds", keys)
    # First by a census, and then by history.
    for _ in range(2):
        shard, begun = run_gtest(project, "kinds", f"split: 2, {keys}")
        assert (shard.outcome, shard.cases) == ("passed", whole.cases)
        assert sorted(name for part in begun for name in part) == sorted(expected)
        suites = [{name.partition(".")[0] for name in part} for part in begun if part]
        assert len(suites) == (1 if "TOTAL_SHARDS" in keys else 2)
        assert sum(map(len, suites)) == len(set().union(*suites))


def test_a_gtest_program_may_lose_its_suites_and_crash_in_new_ones(project):
    run_gtest(project, "kinds", "split: 2")
    shard, begun = run_gtest(project, "faults", "split: 2, env: {FAULT: abort}")
    assert sorted(begun) == [[], ["Early.Case", "Middle.Case"], ["Late.Case"]]
    assert sorted(one.outcome for one in shard.attempts) == ["crashed", "passed", "skipped"]


def test_parts_that_find_different_cases_are_not_green(project):
    test = """
        import os, pytest
        @pytest.mark.parametrize("word", {"a", "b", "c", "d"})
        @pytest.mark.parametrize("gpu", [os.environ[os.environ["NAMED"]]])
        def test_it(word, gpu): pass
    """
    project.write({"test_a.py": test})
    manifest = """
        defaults: {pytest: test_a.py, split: 2}
        suites:
          same: {env: {NAMED: PYTHONHASHSEED}}
          other: {env: {NAMED: COORD_ATTEMPT}}
        """
    run = project.run(manifest)
    assert run.outcomes == {"same/test_a.py": "passed", "other/test_a.py": "not_run"}
    assert (run.exit_code, len(run["same/test_a.py"].cases)) == (3, 4)


def test_without_history_the_longest_file_is_split_and_goes_first(project):
    long = "".join(f"def test_{number}(): pass\n" for number in range(100))
    project.write(
        {f"test_{name}.py": "def test_it(): pass" for name in "abcdef"} | {"test_z.py": long}
    )
    run = project.run("suites: {s: {pytest: [.], split: auto}}")
    assert {
        name: len(one.attempts) for name, one in run.shards.items() if len(one.attempts) > 1
    } == {"s/test_z.py": 2}
    assert max(one.start for one in run["s/test_z.py"].attempts) < run["s/test_f.py"].attempt.start
