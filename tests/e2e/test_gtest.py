"""Every GoogleTest case ends with an outcome, whatever its binary does."""

import shutil

import pytest

from support.harness import BUILD

ALL_PASS = {"Early.Case": "passed", "Middle.Case": "passed", "Late.Case": "passed"}
MIDDLE_FAILS = {**ALL_PASS, "Middle.Case": "failed"}


@pytest.fixture
def run_binary(project):
    def run(name, keys=""):
        shutil.copy(BUILD / "fixtures" / f"gtest_{name}", project.root / "binary")
        result = project.run(f"suites: {{s: {{gtest: [binary], {keys}}}}}")
        return result, result["s/binary"]

    return run


def test_every_kind_of_case_gets_its_outcome(run_binary):
    run, shard = run_binary("kinds")
    assert (run.exit_code, shard.outcome) == (0, "passed")
    assert shard.cases == {
        "Plain.Passes": "passed",
        "Plain.Skips": "skipped",
        "Plain.DISABLED_IsOff": "skipped",
        "Plain.EndsWithoutANewline": "passed",
        "DISABLED_Suite.IsOff": "skipped",
        "AbortDeathTest.Dies": "passed",
        "AbortDeathTest.ExitsInANewProcess": "passed",
        "Typed/0.StartsAtZero": "passed",
        "Typed/1.StartsAtZero": "passed",
        "Texts/Valued.IsNotEmpty/0": "passed",
        "Texts/Valued.IsNotEmpty/1": "passed",
    }
    assert "needs a tensor core" in run.console


@pytest.mark.parametrize("args", ["", "--gtest_color=yes", "--gtest_brief=1", "--gtest_shuffle"])
def test_a_failed_case_is_shown_with_its_message(run_binary, args):
    run, shard = run_binary("faults", f"env: {{FAULT: fail}}, args: [{args}]")
    assert (run.exit_code, shard.outcome, shard.cases) == (1, "failed", MIDDLE_FAILS)
    assert "wrong logits" in run.console


@pytest.mark.parametrize("fault", ["exit", "abort"])
def test_after_a_death_the_rest_run_in_a_new_process(run_binary, fault):
    run, shard = run_binary("faults", f"env: {{FAULT: {fault}}}")
    assert (run.exit_code, shard.outcome, shard.cases) == (1, "crashed", MIDDLE_FAILS)
    assert len(shard.attempts) == 2
    assert "Middle.Case" in shard.reason


def test_the_rest_stay_within_the_suites_own_filter(run_binary):
    _, shard = run_binary("faults", "env: {FAULT: exit}, args: ['--gtest_filter=-Early.*']")
    assert shard.cases == {"Middle.Case": "failed", "Late.Case": "passed"}


def test_a_case_that_prints_its_own_pass_and_exits_is_red(run_binary):
    run, _ = run_binary("faults", "env: {FAULT: forge}, args: ['--gtest_filter=Middle.*']")
    assert run.exit_code == 1


def test_after_a_timeout_the_rest_are_not_run(run_binary):
    run, shard = run_binary("faults", "env: {FAULT: hang}, timeout: 2s")
    assert (run.exit_code, shard.outcome) == (1, "timed_out")
    assert shard.cases == {**MIDDLE_FAILS, "Late.Case": "not_run"}


def test_a_failing_suite_set_up_is_red(run_binary):
    run, shard = run_binary("faults", "env: {FAULT: suite_set_up}")
    assert (run.exit_code, shard.outcome) == (1, "failed")
    assert shard.cases["Middle.Case"] != "passed"
    assert "SetUpTestSuite" in run.console


def test_a_bad_exit_code_after_the_last_case_is_red(run_binary):
    run, shard = run_binary("faults", "env: {FAULT: at_exit}")
    assert (run.exit_code, run.counts) == (1, {"passed": 3, "failed": 1})
    assert "3" in shard.reason


def test_sample_9_fails_although_it_exits_with_zero(run_binary):
    run, shard = run_binary("sample9")
    assert (run.exit_code, shard.attempt.exit_code) == (1, 0)
    assert shard.cases["CustomOutputTest.Fails"] == "failed"


def test_a_mistyped_flag_is_not_green(run_binary):
    run, shard = run_binary("faults", "args: [--gtest_fliter=Early.*]")
    assert run.exit_code != 0
    assert "flag" in shard.reason


@pytest.mark.parametrize("flag", ["--gtest_list_tests", "--gtest_repeat=0", "--help"])
def test_a_flag_that_keeps_the_cases_from_running_is_not_green(run_binary, flag):
    run, _ = run_binary("faults", f"args: [{flag}]")
    assert (run.exit_code, run.counts.get("passed")) == (1, None)


@pytest.mark.parametrize("keys", ["args: [--gtest_filter=Nothing.*]", "env: {FAULT: skip}"])
def test_a_binary_that_runs_no_case_is_empty(run_binary, keys):
    run, shard = run_binary("faults", keys)
    assert (run.exit_code, shard.outcome) == (4, "skipped")
    assert shard.reason


@pytest.mark.parametrize(
    "inherited",
    [{"GTEST_FILTER": "Early.*"}, {"GTEST_TOTAL_SHARDS": "3", "GTEST_SHARD_INDEX": "0"}],
)
def test_inherited_variables_lose_no_case(project, run_binary, inherited):
    project.env.update(inherited)
    run, shard = run_binary("faults")
    assert (run.exit_code, shard.cases) == (0, ALL_PASS)


def test_a_matrix_entry_whose_filter_matches_nothing_is_empty(project):
    shutil.copy(BUILD / "fixtures/gtest_faults", project.root / "binary")
    keys = "matrix: {f: [Early, Typo]}, args: ['--gtest_filter=${{ matrix.f }}.*']"
    run = project.run(f"suites: {{s: {{gtest: [binary], {keys}}}}}")
    assert run.exit_code == 4
    assert "Typo" in run.problems


def test_a_match_that_cannot_be_run_is_named(project):
    for name in ("good_test", "locked_test"):
        shutil.copy(BUILD / "fixtures/gtest_faults", project.root / name)
    (project.root / "locked_test").chmod(0o644)
    (project.root / "dangling_test").symlink_to("gone")
    run = project.run("suites: {s: {gtest: ['*_test']}}")
    assert (run.exit_code, run.outcomes) == (4, {"s/good_test": "passed"})
    assert "locked_test" in run.problems
    assert "dangling_test" in run.problems


def test_its_faults_are_red_through_ctest_too(project):
    binary = BUILD / "fixtures/gtest_faults"
    project.write(
        {
            "b/CTestTestfile.cmake": f"""
                add_test(good "{binary}" --gtest_filter=Early.*)
                add_test(typo "{binary}" --gtest_filtr=Early.*)
                add_test(no_match "{binary}" --gtest_filter=Nope.*)
                add_test(set_up "{binary}" --gtest_filter=Middle.*)
                set_tests_properties(set_up PROPERTIES
                  ENVIRONMENT FAULT=suite_set_up SKIP_REGULAR_EXPRESSION SKIPPED)
                """
        }
    )
    red = dict.fromkeys(["s/typo", "s/no_match", "s/set_up"], "failed")
    assert project.run("suites: {s: {ctest: b}}").outcomes == {"s/good": "passed", **red}
