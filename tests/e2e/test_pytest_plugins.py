"""Plugins and conftests that rerun, rename or depend on cases don't change what is true."""

import pytest

from support.pytest_plugins import manifest
from support.random_pytest import RERUNNERS, SILENT_RERUN

FIRST_TRY = """
import os, pytest
def is_first(name):
    seen = os.path.exists(name)
    open(name, "w").close()
    return not seen
"""
SETTLES = FIRST_TRY + "def test_settles(): assert not is_first('settles'), 'cold cache'\n"
XDIST = ["-p", "xdist", "-n1"]
DEPENDENCY = ["-p", "dependency"]
BY_CASE = {"count": 1, "scope": "case"}


@pytest.mark.parametrize("workers", [[], XDIST], ids=["plain", "xdist"])
@pytest.mark.parametrize("rerunner", ["rerunfailures", "flaky", "retry", "conftest"])
def test_a_pass_on_a_rerun_is_flaky_and_a_skip_is_red(project, rerunner, workers):
    gives_up = """
def test_steady(): pass
def test_gives_up():
    assert not is_first("gives_up"), "wrong result"
    pytest.skip("no device")
"""
    conftest = SILENT_RERUN if rerunner == "conftest" else ""
    project.write({"t/conftest.py": conftest, "t/test_a.py": SETTLES + gives_up})
    run = project.run(manifest(RERUNNERS[rerunner] + workers))
    shard = run["s/t/test_a.py"]
    assert (run.exit_code, shard.flaky) == (1, {"t/test_a.py::test_settles"})
    assert shard.case_names == {
        "test_settles": "passed",
        "test_steady": "passed",
        "test_gives_up": "failed",
    }
    assert "cold cache" in shard.messages["t/test_a.py::test_settles"]
    assert "wrong result" in shard.messages["t/test_a.py::test_gives_up"]


def test_a_subtest_that_passes_on_a_rerun_is_flaky(project):
    project.write(
        {
            "t/test_a.py": FIRST_TRY
            + """
def test_settles(subtests):
    with subtests.test(): assert not is_first("settles")
"""
        }
    )
    run = project.run(manifest(RERUNNERS["rerunfailures"]))
    assert (run.exit_code, run.outcomes) == (0, {"s/t/test_a.py": "flaky"})


def test_a_subtest_whose_rerun_skips_is_red(project):
    test = """
def test_it(subtests):
    if not is_first("it"): pytest.skip("no device")
    with subtests.test(): assert 0
"""
    project.write({"t/test_a.py": FIRST_TRY + test})
    assert project.run(manifest(RERUNNERS["retry"])).counts == {"failed": 1}


def test_a_failed_subtest_that_nothing_can_rerun_counts_at_once(project):
    project.write(
        {
            "t/test_a.py": """
                import time
                def test_it(subtests):
                    with subtests.test(): assert 0
                    time.sleep(600)
                """
        }
    )
    run = project.run(manifest([], timeout="20s"), "--max-failures", "1")
    assert run.outcomes == {"s/t/test_a.py": "failed"}


def test_a_conftest_that_repeats_only_the_call_makes_the_case_flaky(project):
    conftest = """
        from _pytest.runner import call_and_report
        def pytest_runtest_protocol(item, nextitem):
            call_and_report(item, "setup")
            report = call_and_report(item, "call", log=False)
            if report.failed: report = call_and_report(item, "call", log=False)
            item.ihook.pytest_runtest_logreport(report=report)
            call_and_report(item, "teardown", nextitem=nextitem)
            return True
        """
    project.write({"t/conftest.py": conftest, "t/test_a.py": SETTLES})
    assert project.run(manifest([])).outcomes == {"s/t/test_a.py": "flaky"}


def test_a_worker_that_crashed_once_is_flaky(project):
    project.write({"t/test_a.py": FIRST_TRY + "def test_it(): is_first('it') and os._exit(1)"})
    run = project.run(manifest(RERUNNERS["rerunfailures"] + XDIST))
    assert (run.exit_code, run.outcomes) == (0, {"s/t/test_a.py": "flaky"})
    assert "crashed" in run["s/t/test_a.py"].messages["t/test_a.py::test_it"]


def test_a_known_failure_does_not_excuse_the_crash_of_a_worker(project):
    project.write(
        {
            "known.yaml": "- {case: '*test_it', reason: a wrong result}",
            "t/test_a.py": "import os\ndef test_it(): os._exit(1)",
        }
    )
    assert project.run(manifest(XDIST, {"known_failures": "known.yaml"})).exit_code == 1


RENAMINGS = {
    "last of all": """
        @pytest.hookimpl(hookwrapper=True)
        def pytest_collection_modifyitems(items):
            yield
            for item in items: item._nodeid = item.nodeid + "@cpu"
        """,
    "without the file": """
        def pytest_itemcollected(item): item._nodeid = "it " + item.name
        """,
    "in reports": """
        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_makereport(item):
            (yield).get_result().nodeid = "it " + item.name
        """,
}


@pytest.mark.parametrize("renaming", RENAMINGS)
def test_renamed_cases_each_count_once_also_after_a_crash(project, renaming):
    project.write(
        {
            "t/conftest.py": "\n        import pytest" + RENAMINGS[renaming],
            "t/test_a.py": """
                import os
                def test_a(): pass
                def test_b(): os._exit(1)
                def test_c(): pass
                """,
        }
    )
    assert project.run("suites: {s: {pytest: t}}").counts == {"passed": 2, "failed": 1}


def chain(build="pass", between="pass", use="pass"):
    return f"""{FIRST_TRY}
@pytest.mark.dependency()
def test_build(): {build}
def test_between(): {between}
@pytest.mark.dependency(depends=["test_build"])
def test_use(): {use}
@pytest.mark.dependency(depends=["test_use"])
def test_use_more(): pass
"""


class TestDependencies:
    def test_one_in_another_file_is_red_and_named(self, project):
        project.write(
            {
                "t/test_a.py": """
                    import pytest
                    @pytest.mark.dependency(name="built")
                    def test_build(): pass
                    """,
                "t/test_b.py": """
                    import pytest, pytest_dependency
                    @pytest.mark.dependency(depends=["built"], scope="session")
                    def test_marked(): pass
                    def test_asks(request): pytest_dependency.depends(request, ["built"], "session")
                    """,
            }
        )
        run = project.run(manifest(DEPENDENCY))
        shard = run["s/t/test_b.py"]
        assert run.exit_code == 1
        assert shard.case_names["test_marked"] == shard.case_names["test_asks"] == "not_run"
        assert "test_marked depends on built" in shard.reason

    def test_one_that_plain_pytest_would_miss_too_is_a_skip(self, project):
        project.write({"t/test_a.py": chain()})
        run = project.run(manifest([*DEPENDENCY, "-k", "not build"]))
        assert (run.exit_code, run.counts) == (0, {"passed": 1, "skipped": 2})

    def test_one_before_a_known_crash_is_red(self, project):
        project.write(
            {
                "known.yaml": "- {case: '*between', reason: bug, message: exited}",
                "t/test_a.py": chain(between="os._exit(1)"),
            }
        )
        run = project.run(manifest(DEPENDENCY, {"known_failures": "known.yaml"}))
        cases = run["s/t/test_a.py"].case_names
        assert (run.exit_code, cases["test_use"], cases["test_use_more"]) == (1, *["not_run"] * 2)

    def test_one_that_is_set_apart_is_red(self, project):
        project.write({"t/test_a.py": chain()})
        apart = [{"match": {"case": "*test_build"}, "gpus": 2}]
        run = project.run(manifest(DEPENDENCY, overrides=apart))
        assert (run.exit_code, run["s/t/test_a.py"].case_names["test_use"]) == (1, "not_run")

    @pytest.mark.parametrize("flaky", ["build", "use"])
    def test_a_retry_by_case_runs_the_whole_chain(self, project, flaky):
        project.write({"t/test_a.py": chain(**{flaky: "assert not is_first('it')"})})
        run = project.run(manifest(DEPENDENCY, retry=BY_CASE))
        assert (run.exit_code, run.counts) == (0, {"passed": 4})
        assert run["s/t/test_a.py"].flaky == {f"t/test_a.py::test_{flaky}"}
