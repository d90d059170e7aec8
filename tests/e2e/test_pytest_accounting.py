"""Every case that pytest collects ends with an outcome, whatever its process does."""

from xml.etree import ElementTree

import pytest

SUITE = "suites: {s: {pytest: [tests]}}"
PASSES = "def test_ok(): assert True"


def three_cases(middle):
    return f"""
        import os, signal, time, pytest
        def test_first(): open("ran", "a").write("first\\n")
        def test_middle(): {middle}
        def test_last(): open("ran", "a").write("last\\n")
        """


@pytest.mark.parametrize("death", ["os._exit(0)", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_after_a_death_the_rest_run_in_a_new_process(project, death):
    project.write({"tests/test_a.py": three_cases(death)})
    run = project.run(SUITE)
    shard = run["s/tests/test_a.py"]
    assert (run.exit_code, shard.outcome, len(shard.attempts)) == (1, "crashed", 2)
    assert shard.case_names == {
        "test_first": "passed",
        "test_middle": "failed",
        "test_last": "passed",
    }
    assert "test_middle" in shard.reason
    assert project.lines("ran") == ["first", "last"]


def test_pytest_exit_with_code_zero_is_no_pass(project):
    project.write({"tests/test_a.py": three_cases("pytest.exit('enough', returncode=0)")})
    run = project.run(SUITE)
    assert run.exit_code == 1
    assert run["s/tests/test_a.py"].case_names["test_middle"] == "failed"


def test_cases_that_exitfirst_leaves_out_do_not_count_as_passed(project):
    project.write({"tests/test_a.py": three_cases("assert False")})
    run = project.run("suites: {s: {pytest: [tests], args: [-x]}}")
    ran_last = "last" in project.lines("ran")
    assert run.exit_code == 1
    assert run["s/tests/test_a.py"].case_names["test_last"] == ("passed" if ran_last else "not_run")


def test_a_conftest_cannot_force_a_pass(project):
    project.write(
        {
            "tests/conftest.py": "def pytest_sessionfinish(session): session.exitstatus = 0",
            "tests/test_a.py": "def test_bad(): assert 1 == 2",
        }
    )
    run = project.run(SUITE)
    shard = run["s/tests/test_a.py"]
    assert (run.exit_code, shard.attempt.exit_code) == (1, 0)
    assert shard.cases == {"tests/test_a.py::test_bad": "failed"}
    assert "failed" in shard.reason


class TestOddFiles:
    @pytest.fixture(scope="class")
    def run(self, shared_project):
        shared_project.write(
            {
                "tests/test_good.py": PASSES,
                "tests/test_import_error.py": "import no_such_module",
                "tests/test_exit_on_import.py": "import os; os._exit(0)",
                "tests/test_bad_exit.py": """
                    import atexit, os
                    def test_ok(): assert atexit.register(os._exit, 3)
                    """,
                "tests/test_no_cases.py": "",
                "tests/test_module_skip.py": "import pytest; pytest.importorskip('no_flash_attn')",
                "tests/test_skips.py": """
                    import pytest
                    @pytest.mark.parametrize("n", range(3))
                    def test_skip(n): pytest.skip("needs NVLink")
                    """,
            }
        )
        return shared_project.run(SUITE)

    def test_a_file_that_fails_to_import_fails_alone_with_its_traceback(self, run):
        shard = run["s/tests/test_import_error.py"]
        assert (run.exit_code, shard.outcome) == (1, "failed")
        assert list(shard.cases.values()) == ["failed"]
        assert "No module named 'no_such_module'" in run.console
        assert run["s/tests/test_good.py"].outcome == "passed"

    def test_an_exit_during_the_import_is_red(self, run):
        shard = run["s/tests/test_exit_on_import.py"]
        assert shard.outcome in ("crashed", "failed")
        assert list(shard.cases.values()) == ["failed"]

    def test_a_bad_exit_code_after_the_last_case_is_red(self, run):
        shard = run["s/tests/test_bad_exit.py"]
        assert sorted(shard.cases.values()) == ["failed", "passed"]
        assert "3" in shard.reason

    def test_a_file_without_cases_is_skipped(self, run):
        shard = run["s/tests/test_no_cases.py"]
        assert (shard.outcome, shard.cases) == ("skipped", {})
        assert "case" in shard.reason

    def test_a_module_that_skips_itself_is_one_skipped_case(self, run):
        shard = run["s/tests/test_module_skip.py"]
        assert (shard.outcome, list(shard.cases.values())) == ("skipped", ["skipped"])

    def test_the_summary_groups_skips_by_reason(self, run):
        assert run["s/tests/test_skips.py"].outcome == "skipped"
        lines = [line for line in run.console.splitlines() if "needs NVLink" in line]
        assert "3" in lines[-1]
        assert len(lines) < 3


@pytest.mark.parametrize(("expect", "exit_code"), [("", 4), (", expect: {allow_empty: true}", 0)])
def test_a_suite_in_which_every_case_skips_is_empty(project, expect, exit_code):
    project.write({"tests/test_a.py": "import pytest\ndef test_a(): pytest.skip('no driver')"})
    run = project.run(f"suites: {{s: {{pytest: [tests]{expect}}}}}")
    assert (run.exit_code, run.counts) == (exit_code, {"skipped": 1})
    assert "no driver" in run.console


def test_a_filter_that_matches_nothing_is_empty(project):
    project.write({"tests/test_a.py": PASSES})
    run = project.run("suites: {s: {pytest: [tests], args: [-k, no_such_case]}}")
    assert (run.exit_code, run.outcome, run.counts) == (4, "empty", {})


def test_a_mistyped_flag_is_not_green(project):
    project.write({"tests/test_a.py": PASSES})
    run = project.run("suites: {s: {pytest: [tests], args: [--no-such-flag]}}")
    assert run.exit_code != 0
    assert "--no-such-flag" in run.console


def test_an_interpreter_that_runs_nothing_is_not_green(project):
    project.write({"tests/test_a.py": PASSES})
    run = project.run("suites: {s: {pytest: [tests], python: /bin/true}}")
    assert run.exit_code != 0
    assert "passed" not in run.counts


def test_min_passed_counts_the_cases_of_the_whole_suite(project):
    project.write({"tests/test_a.py": PASSES, "tests/test_b.py": PASSES})
    run = project.run("""
        defaults: {pytest: [tests]}
        suites:
          enough: {expect: {min_passed: 2}}
          short: {expect: {min_passed: 3}}
        """)
    assert run.exit_code == 1
    assert [problem["suite"] for problem in run.results["problems"]] == ["short"]


def test_what_a_case_printed_before_it_crashed_is_shown(project):
    project.write(
        {
            "test_a.py": """
                import os
                def test_quiet(): print("of no interest")
                def test_aborts():
                    print("loading weights")
                    os.write(2, b"CUDA error 700")
                    os._exit(1)
                """
        }
    )
    run = project.run("suites: {s: {pytest: [test_a.py]}}")
    assert "loading weights" in run.console
    assert "CUDA error 700" in run["s/test_a.py"].attempt.output
    assert "of no interest" not in run.console


def test_a_case_may_use_up_or_close_all_descriptors(project):
    project.write(
        {
            "tests/test_a.py": """
                import contextlib, os, resource, pytest
                @pytest.fixture(scope="class")
                def crowded():
                    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
                    held = []
                    with contextlib.suppress(OSError):
                        while True: held.append(os.open("/dev/null", os.O_RDONLY))
                    yield
                    for fd in held: os.close(fd)
                @pytest.mark.usefixtures("crowded")
                class TestCrowded:
                    def test_a(self): pass
                    def test_b(self): pass
                def test_takes_over():
                    own = os.open("own", os.O_WRONLY | os.O_CREAT)
                    for fd in os.listdir("/proc/self/fd"):
                        if "events" in os.path.realpath(f"/proc/self/fd/{fd}").split("/")[-1]:
                            os.dup2(own, int(fd))
                """
        }
    )
    run = project.run(SUITE)
    assert (run.exit_code, run.counts, project.lines("own")) == (0, {"passed": 3}, [])


@pytest.mark.parametrize(
    ("case", "code", "outcome"),
    [("pass", "exitstatus", "passed"), ("pass", "3", "failed"), ("assert 0", "0", "failed")],
)
def test_a_conftest_may_leave_at_once_when_the_session_ends(project, case, code, outcome):
    project.write(
        {
            "tests/conftest.py": f"""
                import os
                def pytest_sessionfinish(exitstatus): os._exit({code})
                """,
            "tests/test_a.py": f"def test_it(): {case}",
        }
    )
    assert project.run(SUITE).outcomes == {"s/tests/test_a.py": outcome}


@pytest.mark.parametrize("preload", ["[]", "[json]"])
def test_a_case_may_make_and_signal_its_own_process_group(project, preload):
    test = """
        import os, signal
        def test_it():
            os.setpgrp()
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            os.killpg(0, signal.SIGTERM)
        """
    project.write({f"tests/test_{name}.py": test for name in "abc"})
    run = project.run(f"suites: {{s: {{pytest: [tests], gpus: 2, preload: {preload}}}}}")
    assert (run.exit_code, run.counts) == (0, {"passed": 3})


def test_details_keep_the_end_of_a_wrapped_traceback(project):
    project.write(
        {
            "tests/test_a.py": """
                def test_it():
                    locals().update({f"name{n}": "x" * 70 for n in range(200)})
                    frames = '  File "x.py", line 3, in f\\n' * 2000
                    raise RuntimeError(f"Process 1 exited:\\n{frames}{'oom'.upper()}Error: no room")
                """
        }
    )
    run = project.run("suites: {s: {pytest: [tests], args: [--showlocals]}}")
    failure = ElementTree.parse(run.folder / "junit.xml").find(".//failure")
    assert "OOMError: no room" in failure.text
