"""GoogleTest programs with noisy threads, listeners of their own, or a report of their own."""

import shutil

import pytest

from support.harness import BUILD

TWO_RANKS = "launcher: per_rank, gpus: 2"
BAD_CASE = "All/Op.Runs/250"


@pytest.fixture
def run_with(project):
    def run(habits, keys=""):
        shutil.copy(BUILD / "fixtures/gtest_own_main", project.root / "t")
        result = project.run(f"suites: {{s: {{gtest: [t], env: {{HABITS: '{habits}'}}, {keys}}}}}")
        return result, result["s/t"]

    return run


@pytest.mark.parametrize("keys", ["", TWO_RANKS])
def test_noise_neither_loses_nor_invents_a_case(run_with, keys):
    run, shard = run_with("noise fail", keys)
    assert run.counts == {"passed": 299, "failed": 1}
    assert (shard.outcome, shard.cases[BAD_CASE]) == ("failed", "failed")


def test_a_crash_amid_noise_is_in_its_own_case(run_with):
    run, shard = run_with("noise abort")
    assert (run.counts, len(shard.attempts)) == ({"passed": 299, "failed": 1}, 2)
    assert BAD_CASE in shard.reason


@pytest.mark.parametrize(
    ("habits", "outcome"),
    [("no_printer no_xml returns_0 fail", "failed"), ("no_printer abort", "crashed")],
)
def test_without_a_witness_the_reason_names_the_printer(run_with, habits, outcome):
    _, shard = run_with(habits)
    assert shard.outcome == outcome
    assert "replaced GoogleTest's printer" in shard.reason


def test_each_rank_leaves_its_own_report_before_after_runs(project, run_with):
    keys = "args: ['--gtest_output=xml:x/r.xml'], after: 'test -s x/r.xml'"
    run, _ = run_with("no_printer", f"{TWO_RANKS}, {keys}")
    assert (run.exit_code, run.counts) == (0, {"passed": 300})
    for name in ("x/r.xml", "x/r.rank1.xml"):
        assert 'tests="300"' in project.lines(name)[1]


def test_a_report_in_a_folder_replaces_none_and_shows_a_failure(project, run_with):
    project.write({"x/t.xml": "older"})
    _, shard = run_with("no_printer returns_0 fail", "args: ['--gtest_output=xml:x/']")
    assert shard.cases[BAD_CASE] == "failed"
    assert project.lines("x/t.xml") == ["older"]
    assert 'failures="1"' in project.lines("x/t_1.xml")[1]


def test_a_json_report_is_still_written(project, run_with):
    run, _ = run_with("", "args: ['--gtest_output=json:r.json']")
    assert (run.exit_code, project.lines("r.json")[0]) == (0, "{")


def test_a_report_that_cannot_be_written_is_named(run_with):
    run, _ = run_with("", "args: ['--gtest_output=xml:coord.yaml/r.xml']")
    assert "--gtest_output was not written" in run.problems
