"""--case, FILE::CASE, arguments after --, and `repro` of one case."""

import shutil

import pytest

from support.harness import BUILD, COORD

FILES = {
    "tests/test_a.py": """
        import pytest
        @pytest.mark.parametrize("n", [1, 2])
        def test_read(n): pass
        def test_reader(): pass
        class TestGroup:
            def test_x(self): pass
            def test_bad(self): assert False
        """,
    "tests/test_b.py": "def test_write(): pass",
}
MANIFEST = "suites: {s: {pytest: tests, expect: {min_passed: 5}}}"


@pytest.fixture(autouse=True)
def tests(project):
    project.write(FILES)


def names(run):
    return {case.partition("::")[2] for shard in run.shards.values() for case in shard.cases}


def test_case_takes_only_the_files_that_hold_one(project):
    run = project.run(MANIFEST, "--case", "*::test_read[*", "--case", "*::test_x")
    assert (run.exit_code, list(run.shards)) == (0, ["s/tests/test_a.py"])
    assert names(run) == {"test_read[1]", "test_read[2]", "TestGroup::test_x"}


def test_a_case_that_matches_nothing_makes_the_run_empty(project):
    run = project.run(MANIFEST, "--case", "*test_write", "--case", "test_wrote")
    assert run.exit_code == 4
    assert '--case "test_wrote" matches no case' in run.problems


def test_a_file_that_cannot_be_collected_might_hold_the_case(project):
    project.write({"tests/test_c.py": "import missing"})
    run = project.run(MANIFEST, "--case", "*test_write")
    assert (run.exit_code, run["s/tests/test_c.py"].outcome) == (1, "failed")


def test_case_chooses_among_all_kinds_of_suite(project):
    shutil.copy(BUILD / "fixtures/gtest_kinds", project.root / "kinds")
    manifest = "suites: {g: {gtest: kinds}, yes: {run: 'true'}, no: {run: 'false'}}"
    run = project.run(manifest, "--case", "Typed/*", "--case", "yes")
    assert (run.exit_code, set(run.shards)) == (0, {"g/kinds", "yes"})
    assert set(run["g/kinds"].cases) == {"Typed/0.StartsAtZero", "Typed/1.StartsAtZero"}


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        (["tests/test_a.py::test_read"], {"test_read[1]", "test_read[2]"}),
        (["./tests/test_a.py::test_read[2]", "tests/test_b.py"], {"test_read[2]", "test_write"}),
        (["tests/test_a.py::TestGroup"], {"TestGroup::test_x", "TestGroup::test_bad"}),
    ],
)
def test_a_path_may_name_cases_as_for_pytest(project, targets, expected):
    run = project.finish(project.start(COORD, "run", "--simulate", "1x1", "--pytest", *targets))
    assert names(run) == expected


def test_a_folder_beside_a_case_runs_whole_and_a_wrong_name_is_told(project):
    run = project.run(
        "suites: {s: {pytest: [., 'tests/test_a.py::test_reader', 'tests/test_b.py::x']}}"
    )
    assert len(names(run)) == 6
    assert '"tests/test_b.py::x" names no case' in run.problems


def test_arguments_go_to_the_framework_and_may_leave_a_suite_empty(project):
    manifest = "suites: {a: {pytest: tests/test_a.py}, b: {pytest: tests/test_b.py}}"
    run = project.run(manifest, "--", "-k", "write")
    assert (run.exit_code, names(run)) == (0, {"test_write"})
    assert project.run(manifest, "--", "-k", "nothing").exit_code == 4


def test_a_skipped_suite_is_not_empty_for_its_arguments(project):
    manifest = "suites: {s: {pytest: tests, overrides: [{match: {path: tests}, skip: later}]}}"
    assert project.run(manifest, "--", "-x").exit_code == 0


def test_arguments_for_two_frameworks_are_refused(project):
    refused = project.start_run("suites: {a: {pytest: .}, b: {ctest: .}}", "--", "-x").wait()
    assert (refused.exit_code, "--suite" in refused.stderr) == (2, True)


def test_repro_of_a_case_runs_only_that(project):
    project.run(MANIFEST)
    assert "1 passed in" in project.call(COORD, "repro", "tests/test_a.py::test_read[2]").stdout
    failed = project.coord("repro", "tests/test_a.py::TestGroup::test_bad")
    assert (failed.exit_code, "1 failed in" in failed.stdout) == (1, True)


def test_repro_of_a_googletest_case_has_the_gpus_of_its_override(project):
    shutil.copy(BUILD / "fixtures/gtest_fifty", project.root / "fifty")
    keys = "gtest: fifty, overrides: [{match: {case: Odd.wide}, gpus: 2}]"
    project.run(f"suites: {{g: {{{keys}}}}}", "--case", "Odd.wide", "--case", "All/*")
    (project.root / "ran").unlink()
    project.call(COORD, "repro", "Odd.wide")
    assert project.lines("ran") == ["Odd.wide 0 0,1"]


def test_arguments_that_select_nothing_leave_the_checks_of_a_suite_on(project):
    manifest = "suites: {b: {pytest: tests/test_b.py, expect: {min_passed: 2}}}"
    assert project.run(manifest, "--", "-v").exit_code == 1
    assert project.run(manifest, "--", "-vkwrite").exit_code == 1
    assert project.run(manifest, "--", "-kwrite").exit_code == 0


def test_neither_a_needed_suite_nor_a_skip_makes_up_for_an_empty_selection(project):
    project.write({"test_gpu.py": "import pytest\ndef test_write(): pytest.skip()"})
    manifest = """
        suites:
          a: {pytest: tests/test_a.py, needs: b}
          b: {pytest: tests/test_b.py}
          gpu: {pytest: test_gpu.py}
    """
    assert project.run(manifest, "--suite", "a", "--", "-k", "tset").exit_code == 4
    run = project.run(manifest, "--", "-k", "write or reader")
    assert (run.exit_code, '"gpu" tested nothing' in run.problems) == (4, True)
