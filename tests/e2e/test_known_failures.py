"""A known failure is excused only as it is listed, and nothing else in its file is."""

import pytest

from support.harness import COORD

TESTS = """
    import os, time
    def test_old(): assert False, "bug 12"
    def test_fine(): pass
"""
OLD = "case: 'test_a.py::test_old', reason: see bug 12"


def run_with(project, entry, tests=TESTS, keys="", *flags):
    project.write({"test_a.py": tests, "known.yaml": f"- {{{entry}}}"})
    suites = f"suites: {{s: {{pytest: test_a.py, {keys}}}, next: {{run: 'true', needs: s}}}}"
    run = project.run(f"known_failures: known.yaml\n{suites}", *flags)
    return run, run["s/test_a.py"]


@pytest.mark.parametrize(
    "more", ["", ", message: 'bug \\d+'", ", until: 2999-01-01", ", shard: s/*"]
)
def test_a_listed_failure_leaves_the_run_green(project, more):
    run, shard = run_with(project, OLD + more, TESTS, "retry: 2", "--max-failures", 1)
    assert (run.exit_code, shard.outcome, shard.soft_fail) == (0, "failed", True)
    assert (shard.known, len(shard.attempts)) == ({"test_a.py::test_old": "see bug 12"}, 1)
    assert run["next"].outcome == "passed"


@pytest.mark.parametrize("more", [", message: bug 13", ", until: 2020-01-01", ", shard: other/*"])
def test_a_failure_that_differs_from_its_entry_is_red(project, more):
    run, shard = run_with(project, OLD + more)
    assert (run.exit_code, shard.soft_fail, shard.known) == (1, False, {})


@pytest.mark.parametrize(
    ("more", "keys"),
    [
        ("    def test_new(): assert False\n", ""),
        ("    import atexit; atexit.register(os.abort)\n", ""),
        ("", "after: 'false'"),
        ("", "expect: {output: done}"),
        ("", "args: -x"),
    ],
)
def test_nothing_else_in_its_file_is_excused(project, more, keys):
    run, shard = run_with(project, OLD, TESTS + more, keys)
    assert (run.exit_code, shard.soft_fail) == (1, False)
    assert run.counts["failed"] > len(shard.known), "a reader of JUnit would see no failure"


def test_a_file_that_cannot_be_collected_is_never_excused(project):
    run, _ = run_with(project, "case: '*', reason: all", "import missing")
    assert run.exit_code == 1
    assert "<failure" in (run.folder / "junit.xml").read_text()


@pytest.mark.parametrize(
    ("body", "words"), [("os.abort()", "SIGABRT"), ("time.sleep(3600)", "timed")]
)
def test_a_crash_or_a_hang_is_excused_only_by_its_message(project, body, words):
    tests = TESTS.replace('assert False, "bug 12"', body)
    assert run_with(project, OLD, tests, "case_timeout: 1s")[0].exit_code == 1
    run, shard = run_with(project, f"{OLD}, message: {words}", tests, "case_timeout: 1s, retry: 1")
    assert (run.exit_code, shard.case_names["test_fine"], len(shard.attempts)) == (0, "passed", 2)
    assert "(1 known)" in run.console.partition("\nShards")[2].splitlines()[0]


def test_a_crash_after_the_listed_failure_is_not_excused(project):
    tests = """
        import os
        def test_old(request):
            request.addfinalizer(os.abort)
            assert False, "bug 12"
    """
    assert run_with(project, OLD + ", message: bug 12", tests)[0].exit_code == 1


def test_a_failure_that_a_retry_skips_is_not_hidden_by_a_known_one(project):
    more = """    def test_new():
        if os.environ["COORD_ATTEMPT"] == "2": __import__("pytest").skip()
        assert False
"""
    run, shard = run_with(project, OLD, TESTS + more, "retry: 1")
    assert (run.exit_code, shard.case_names["test_new"]) == (1, "failed")


@pytest.mark.parametrize(("other", "code"), [("'bug 12'", 0), ("'bug 13'", 1), ("os.abort()", 1)])
def test_each_rank_must_fail_in_the_listed_way(project, other, code):
    tests = f"""
    import os, time
    def test_old():
        if os.environ["RANK"] == "1":
            while not os.path.islink("pid") or os.path.exists("pid"): time.sleep(0.02)
        assert False, "bug 12" if os.environ["RANK"] == "0" else {other}
    def test_last(): os.environ["RANK"] == "1" or os.symlink(f"/proc/{{os.getpid()}}", "pid")
    """
    keys = "launcher: per_rank, ranks_per_node: 2"
    assert run_with(project, OLD + ", message: bug 12", tests, keys)[0].exit_code == code


def test_a_command_is_one_case(project):
    project.write({"known.yaml": "- {case: 'lint', reason: soon, message: code 3}"})
    manifest = "known_failures: known.yaml\nsuites: {lint: {run: exit %d}}"
    assert project.run(manifest % 3)["lint"].known == {"lint": "soon"}
    assert [project.run(manifest % code).exit_code for code in (3, 4)] == [0, 1]


ENTRIES = "# Ünsere Liste\n- case: test_a.py::test_old\n  reason: süß 😀\n  until: 2999-01-01\n"


@pytest.mark.parametrize(
    "saved",
    [
        ENTRIES.encode(),
        ENTRIES.replace("\n", "\r\n").encode("utf-8-sig"),
        ENTRIES.replace("\n", "\r").rstrip().encode(),
        ENTRIES.replace("\n", "\r\n").encode("utf-16"),
        ENTRIES.encode("utf-32-be"),
        ("---\n" + ENTRIES.replace("2999-01-01", "'2999-01-01'  ")).encode(),
    ],
    ids=range(6),
)
def test_the_file_reads_the_same_however_it_is_saved(project, saved):
    project.write({"test_a.py": TESTS})
    (project.root / "known.yaml").write_bytes(saved)
    run = project.run("known_failures: known.yaml\nsuites: {s: {pytest: .}}")
    assert run["s/test_a.py"].known == {"test_a.py::test_old": "süß 😀"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("- {case: b}", 'no "reason"'),
        ("- {reason: b}", 'no "case"'),
        ("- {case: b, reason: c, untill: 2030-01-01}", '"until"'),
        ("- {case: b, reason: c, until: 2030-02-30}", "a date"),
        ("- {case: b, reason: c, message: '('}", "("),
        ("- test_a.py::test_b", "a map"),
        ("- {case: b, case: c, reason: d}", "duplicate"),
    ],
)
def test_a_mistake_is_given_at_its_line(project, line, words, encoding):
    project.write({"coord.yaml": "known_failures: known.yaml\nsuites: {s: {run: x}}"})
    (project.root / "known.yaml").write_bytes(f"- {{{OLD}}}\r\n{line}\r\n".encode(encoding))
    refused = project.coord("check")
    assert (refused.exit_code, refused.stderr[:13]) == (2, "known.yaml:2:")
    assert words in refused.stderr


def test_an_empty_file_is_fine_and_a_missing_one_is_not(project):
    project.write({"coord.yaml": "suites: {s: {run: x}}\nknown_failures: known.yaml"})
    assert project.coord("check").stderr.startswith("coord.yaml:2:")
    project.write({"known.yaml": "# Nothing, at last.\n"})
    project.call(COORD, "check")


@pytest.mark.parametrize(
    ("scope", "entry"), [("function", ", message: bug 12"), ("module", ""), ("session", "")]
)
def test_another_failure_under_its_id_is_not_excused(project, scope, entry):
    tests = f"""
        import pytest
        @pytest.fixture(scope="{scope}")
        def gpu():
            yield
            assert False, "memory leaked"
        def test_old(gpu): assert False, "bug 12"
    """
    run, _ = run_with(project, OLD + entry, tests)
    assert run.exit_code == 1
    assert "memory leaked" in (run.folder / "results.json").read_text()


@pytest.mark.parametrize(
    "body",
    [
        "session.exitstatus = __import__('pytest').ExitCode.TESTS_FAILED",
        "raise OSError",
        "print('==1==ERROR: LeakSanitizer: detected memory leaks')",
    ],
)
def test_a_failure_at_the_end_that_also_exits_with_1_is_not_excused(project, body):
    project.write({"conftest.py": f"def pytest_sessionfinish(session): {body}"})
    run, shard = run_with(project, OLD, TESTS, "args: -s")
    assert run.exit_code == 1
    assert shard.reason != "1 of 2 cases failed"
