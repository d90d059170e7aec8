"""The summary, the annotations and the result files speak of cases, each with its own cause."""

import re
import shlex
import tarfile
from xml.etree import ElementTree

import pytest

MIXED = """
    import os
    def test_old(): assert False, "bug 12"
    def test_race():
        is_first = not os.path.exists("mark")
        open("mark", "w").close()
        assert not is_first, "lost <the> race"
    def test_fine(): pass
"""
NEW = '    def test_new(): raise ValueError("new bug")\n'
KNOWN = "- {case: 'test_a.py::test_old', reason: 'see <b>bug</b> ##[error]12'}\n"
MANIFEST = """
    known_failures: known.yaml
    suites:
      s: {pytest: test_a.py, retry: {scope: case}}
"""


def section(run, title):
    found = re.search(rf"^{title}\n((?:  .*\n)+)", run.console, re.MULTILINE)
    return found[1] if found else ""


def causes(run):
    """For each cause, the line that says who had it and where."""
    return dict(re.findall(r"\d+ x +(.*)\n +(.*)", section(run, "Causes")))


def test_failed_flaky_and_known_cases_are_named_apart(project):
    project.write({"test_a.py": MIXED + NEW, "known.yaml": KNOWN})
    summary = project.root.parent / "summary.md"
    project.env |= {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    run = project.run(MANIFEST, simulate="1x1")
    assert re.findall(r"::(test_\w+)", section(run, "Failed")) == ["test_new"]
    assert "test_a.py::test_race: AssertionError: lost <the> race" in section(run, "Flaky")
    assert "test_a.py::test_old: see <b>bug</b> ## [error]12" in section(run, "Known failures")
    assert causes(run) == {"ValueError: new bug": "s/test_a.py::test_new; on sim1:0"}
    assert "Cases     2 passed, 2 failed (1 known)" in run.console
    assert re.search(r"Repeat +coord repro \S+ test_a.py::test_new\n", run.console)
    levels = re.findall(r"^::(error|warning|notice) .*title=.*?(test_\w+)::", run.console, re.M)
    assert sorted(levels) == [
        ("error", "test_new"),
        ("notice", "test_old"),
        ("warning", "test_race"),
    ]
    assert "##[" not in run.console
    assert all(f"test_{name}" in summary.read_text() for name in ("new", "old", "race"))
    (flaky,) = ElementTree.parse(run.folder / "junit.xml").iterfind(".//testcase[flakyFailure]")
    assert [child.tag for child in flaky] == ["flakyFailure"]
    assert flaky[0].get("message") == "AssertionError: lost <the> race"


def test_a_shard_that_failed_only_as_known_is_no_error(project):
    project.write({"test_a.py": MIXED, "known.yaml": KNOWN})
    run = project.run(MANIFEST, "--", "-k", "not race")
    assert re.search(
        r"^KNOWN .* s/test_a.py .*\n    known test_a.py::test_old: ", run.console, re.M
    )
    assert not re.search(r"^(    \||Failed|Causes|Repeat|SOFT)", run.console, re.M)


@pytest.mark.parametrize(
    ("more", "keys", "cause"),
    [
        ("", "after: exit 3", "after"),
        ("    import atexit; atexit.register(os.abort)\n", "", "SIGABRT"),
    ],
)
def test_a_known_failure_is_not_the_cause_when_something_else_fails(project, more, keys, cause):
    project.write({"test_a.py": MIXED + more, "known.yaml": KNOWN})
    run = project.run(MANIFEST.replace("retry: {scope: case}", f"args: [-k, old], {keys}"))
    (text,) = causes(run)
    assert cause in text


def test_a_known_failure_does_not_make_a_new_one_look_old(project):
    project.write({"test_a.py": MIXED, "known.yaml": KNOWN, "mark": ""})
    for _ in range(2):
        project.run(MANIFEST)
    project.write({"test_a.py": MIXED + NEW})
    assert "[new]" in section(project.run(MANIFEST), "Failed")
    assert "[known: as in the last run]" in section(project.run(MANIFEST), "Failed")


class TestEntriesToCheck:
    ENTRIES = """\
        - {case: 'test_a.py::test_fine', reason: mended}
        - {case: 'test_a.py::test_gone', reason: renamed}
        - {case: 'test_a.py::test_old', reason: late, until: 2020-01-01}
        - {case: 'test_a.py::test_[or]*', reason: no such glob}
        - {case: '*::test_old', reason: in use}
        - {case: 'test_b.py::test_nightly', reason: of another suite}
    """

    def lines(self, project, *flags):
        project.write({"test_a.py": MIXED, "test_b.py": "def test_nightly(): pass", "mark": ""})
        project.write({"known.yaml": self.ENTRIES})
        run = project.run(MANIFEST + "      nightly: {pytest: test_b.py, optional: true}", *flags)
        return [
            line.strip()
            for line in section(run, "Entries of known_failures to review").splitlines()
        ]

    def test_each_is_named_with_its_place(self, project):
        assert self.lines(project) == [
            "known.yaml:1: test_a.py::test_fine passes again",
            "known.yaml:2: test_a.py::test_gone matches nothing",
            "known.yaml:3: test_a.py::test_old expired on 2020-01-01",
            "known.yaml:4: test_a.py::test_[or]* matches nothing",
            "known.yaml:6: test_b.py::test_nightly matched no case in this run",
        ]

    @pytest.mark.parametrize("flags", [("--case", "*old"), ("--", "-k", "old")])
    def test_a_run_of_some_cases_calls_none_unmatched(self, project, flags):
        assert self.lines(project, *flags)[1:] == []


WRAPPERS = {
    "text": """
    try: fail()
    except ValueError: trace = traceback.format_exc()
    raise RuntimeError(f"Process 1 exited with error code 10 and exception:\\n{trace}")
""",
    "pool": """
    with concurrent.futures.ProcessPoolExecutor(1) as pool: pool.submit(fail).result()
""",
    "cause": """
    try: fail()
    except ValueError as error: raise RuntimeError("the engine died") from error
""",
    "cleanup": """
    try: fail()
    finally: raise OSError("can't clean up")
""",
    "fallback": """
    try: {}["cached"]
    except KeyError: fail()
""",
    "docstring": """
    '''
    Traceback (most recent call last):
      File "<stdin>", line 1, in <module>
    TypeError: only an example
    '''
    try: fail()
    except ValueError as error: raise RuntimeError("the engine died") from error
""",
    "group": """
    async def task(): fail()
    async def main():
        async with asyncio.TaskGroup() as group: group.create_task(task())
    asyncio.run(main())
""",
}
WRAPPED = "import asyncio, concurrent.futures, traceback\ndef fail(): raise ValueError('inner')\n"


@pytest.mark.parametrize("style", ["auto", "short", "native"])
def test_the_cause_of_a_case_is_its_innermost_error(project, style):
    cases = "".join(f"def test_{name}():{body}" for name, body in WRAPPERS.items())
    project.write({"test_a.py": WRAPPED + cases + "def test_other(): raise KeyError('outer')"})
    run = project.run(f"suites: {{s: {{pytest: test_a.py, args: --tb={style}}}}}")
    assert re.findall(r"(\d+) x +(.*)", section(run, "Causes")) == [
        (str(len(WRAPPERS)), "ValueError: inner"),
        ("1", "KeyError: 'outer'"),
    ]


def test_the_cause_of_a_command_is_its_innermost_error(project):
    for name, body in WRAPPERS.items():
        project.write({f"{name}.py": f"{WRAPPED}if True:{body}"})
    run = project.run("suites: {s: {files: '*.py', run: 'python3 ${{ file }}'}}")
    assert list(causes(run)) == ["ValueError: inner"]


def test_the_place_of_a_cause_is_that_of_the_rank_that_failed(project):
    tests = """
        import os
        def test_one(): assert os.environ["RANK"] != "1", "one"
        def test_two(): assert os.environ["RANK"] != "2", "two"
        def test_crash(): os.environ["RANK"] == "3" and os.abort()
    """
    project.write({"test_a.py": tests})
    manifest = "suites: {s: {pytest: test_a.py, launcher: per_rank, nodes: 2, gpus: 2, args: %s}}"
    assert sorted(causes(project.run(manifest % "[-k, not crash]", simulate="2x2")).values()) == [
        "s/test_a.py::test_one; on sim1:1",
        "s/test_a.py::test_two; on sim2:0",
    ]
    run = project.run(manifest % "[-k, crash]", simulate="2x2")
    assert list(causes(run).values()) == ["s/test_a.py::test_crash; on sim2:1"]


def test_a_plain_log_shows_each_cause_in_full_three_times(project):
    project.write({f"t/{n}": f"{'OSError: full' if n % 2 else 'KeyError: k'}\n" for n in range(26)})
    run = project.run("suites: {s: {files: t/*, run: 'seq 50; cat ${{ file }}; false'}}")
    for cause in ("OSError: full", "KeyError: k"):
        assert run.console.count(f"    | {cause}") == 3
        assert len(re.findall(rf"    same cause as s/t/\d+: {cause}", run.console)) == 10


def test_thousands_of_failed_cases_make_a_short_summary(project):
    tests = """
        import pytest
        @pytest.mark.parametrize("n", range(1000))
        def test_n(n): pytest.fail(f"expected {n}", pytrace=False)
    """
    project.write({"test_a.py": tests})
    run = project.run("suites: {s: {pytest: test_a.py}}")
    assert section(run, "Failed").endswith("expected 39\n          and 960 more cases\n")
    assert len(run.console.splitlines()) < 150


class TestTheAttemptThatFailed:
    def test_it_may_be_the_rest_after_a_known_crash(self, project):
        tests = """
            import os
            def test_old(): os.abort()
            def test_new(): print("the evidence"); assert False, "new bug"
        """
        entry = "- {case: '*::test_old', reason: r, message: SIGABRT}"
        project.write({"test_a.py": tests, "known.yaml": entry})
        run = project.run("known_failures: known.yaml\nsuites: {s: {pytest: test_a.py}}")
        assert list(causes(run)) == ["AssertionError: new bug"]
        assert "the evidence" in project.coord("logs", "s/test_a.py").stdout
        assert "attempt 1 of 2" in project.coord("logs", "test_a.py::test_old").stderr
        assert "the evidence" in ElementTree.parse(run.folder / "junit.xml").findtext(
            ".//system-out"
        )
        with tarfile.open(run.folder / "failure-logs.tar.gz") as archive:
            index = archive.extractfile("failures.txt").read().decode()
        assert re.findall(r"::(test_\w+): see \S+/(\d)", index) == [("test_new", "2")]

    def test_it_has_the_settings_of_its_part(self, project):
        tests = """
            import os
            def test_alone(): pass
            def test_wide(): assert os.environ["RANK"] == "0", "on the second rank"
        """
        project.write({"test_a.py": tests})
        manifest = """
            suites:
              s:
                pytest: test_a.py
                overrides: [{match: {case: '*wide'}, launcher: per_rank, nodes: 2}]
        """
        run = project.run(manifest, "--", "-k", "wide or alone", simulate="2x1")
        assert "end of rank-1.log, which failed first" in run.console
        assert "on the second rank" in project.coord("logs", "s/test_a.py", "--rank", 1).stdout
        [command] = re.findall(r"^Repeat +coord (.*)", run.console, re.MULTILINE)
        assert command.endswith("--only s/test_a.py -- -k 'wide or alone'")
        assert "1 passed, 1 failed" in project.coord(*shlex.split(command)).stdout
