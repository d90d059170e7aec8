"""Options of pytest that assume one session work for the whole suite, or are warned of once."""

import pytest

from support.pytest_plugins import manifest

COV = ["-p", "pytest_cov", "--cov=lib"]
# Each of the two files waits until the other has come as far.
MEET = """
import os, time
def meet(step):
    open(f"{step}-{__name__}", "w").close()
    while not all(os.path.exists(f"{step}-test_{name}") for name in "ab"): time.sleep(0.02)
"""
LIBRARY = {
    "lib/__init__.py": "def a():\n    return 1\ndef b():\n    return 2\n",
    "t/test_a.py": MEET + "def test_it(): import lib; lib.a(); meet('ran')",
    "t/test_b.py": MEET + "def test_it(): import lib; lib.b(); meet('ran')",
}


def test_each_process_has_its_own_folder_in_basetemp(project):
    test = """
def test_it(tmp_path):
    (tmp_path / __name__).touch()
    meet("wrote")
    assert os.listdir(tmp_path) == [__name__]
    assert os.path.abspath("scratch") in map(str, tmp_path.parents)
"""
    project.write({"t/test_a.py": MEET + test, "t/test_b.py": MEET + test})
    run = project.run(manifest(["--basetemp=scratch"], timeout="30s"))
    assert (run.exit_code, run.problems) == (0, "")


@pytest.mark.parametrize(("path", "warnings"), [("report.xml", 1), ("${{ out }}/report.xml", 0)])
def test_a_junitxml_that_all_would_write_is_warned_of_once(project, path, warnings):
    project.write(LIBRARY)
    run = project.run(manifest([f"--junitxml={path}"]))
    assert (run.exit_code, run.problems.count("junit.xml")) == (0, warnings)


def test_each_process_is_held_to_the_coverage_limit_with_its_own_data(project):
    project.write({**LIBRARY, ".coveragerc": "[report]\nfail_under = 95"})
    run = project.run(manifest(COV))
    assert run.exit_code == 1
    assert ["covers 75%" in shard.reason for shard in run.shards.values()] == [True, True]
    assert run.problems.count("coverage_gate: {min: 95}") == 1
    assert project.has(".coverage")


def test_what_the_warning_advises_judges_the_whole_suite(project):
    project.write({**LIBRARY, "pytest.ini": "[pytest]\naddopts = --cov=lib --cov-fail-under=95"})
    measured = {"tool": "python", "source": ["lib"]}
    gate = {"coverage_gate": {"min": 95}}
    run = project.run(manifest(["-p", "pytest_cov", "--no-cov"], gate, coverage=measured))
    assert (run.exit_code, run.problems) == (0, "")


def test_a_known_failure_does_not_hide_a_missed_coverage_limit(project):
    project.write(
        {
            "lib/__init__.py": LIBRARY["lib/__init__.py"],
            "known.yaml": "- {case: '*test_bad', reason: bug}",
            "t/test_a.py": "import lib\ndef test_ok(): lib.a()\ndef test_bad(): assert 0",
        }
    )
    run = project.run(manifest([*COV, "--cov-fail-under=95"], {"known_failures": "known.yaml"}))
    assert run.exit_code == 1
