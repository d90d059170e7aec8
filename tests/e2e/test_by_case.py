"""Single cases are retried, timed out and sized, and the rest of their file runs once."""

import shutil
from collections import Counter

import pytest

from support.harness import BUILD

CONFTEST = """
    import os, pytest

    @pytest.fixture(autouse=True)
    def note(request):
        with open("ran", "a") as file:
            rank, gpus = os.environ.get("RANK", "0"), os.environ["CUDA_VISIBLE_DEVICES"]
            file.write(f"{request.node.name} {rank} {gpus}\\n")
"""
HEAD = """
    import os, pytest, time
    from pathlib import Path

    def is_first_time(name):
        mark = Path(f"{name}-{os.environ.get('RANK', 0)}")
        return not mark.exists() and not mark.touch()
"""
FIFTY = """
    @pytest.mark.parametrize("n", range(23))
    def test_early(n): pass
    def test_flake(): assert not is_first_time("flake")
    def test_hang(): time.sleep(3600)
    def test_known(): assert False, "bug 12"
    @pytest.mark.wide(gpus=4)
    def test_wide(): pass
    @pytest.mark.parametrize("n", range(23))
    def test_late(n): pass
"""


def write_tests(project, text):
    project.write({"conftest.py": CONFTEST, "test_a.py": HEAD + text})


def run_tests(project, text, keys, *flags, simulate="1x4"):
    write_tests(project, text)
    run = project.run(f"suites: {{s: {{pytest: test_a.py, {keys}}}}}", *flags, simulate=simulate)
    return run, run["s/test_a.py"]


def runs(project, rank=0):
    """For each case, how many GPUs it had each time."""
    seen = {}
    for name, its_rank, gpus in (line.split() for line in project.lines("ran")):
        if its_rank == str(rank):
            seen.setdefault(name, []).append(len(gpus.split(",")))
    return seen


@pytest.mark.parametrize(
    "ranks",
    [
        "",
        "launcher: per_rank, ranks_per_node: 2,",
        "launcher: mpi, ranks_per_node: 2,",
        "launcher: per_rank, ranks_per_node: 1, nodes: 2,",
    ],
)
@pytest.mark.parametrize("framework", ["pytest", "gtest"])
def test_the_other_46_of_50_cases_run_once_on_one_gpu(project, framework, ranks):
    if framework == "pytest":
        write_tests(project, FIFTY)
        item, prefix, match = "test_a.py", "test_a.py::test_", "{case_marker: wide}"
    else:
        shutil.copy(BUILD / "fixtures/gtest_fifty", project.root / "fifty")
        item, prefix, match = "fifty", "Odd.", "{case: Odd.wide}"
    project.write({"known.yaml": f"- {{case: '{prefix}known', reason: see bug 12}}"})
    run = project.run(
        f"""
        known_failures: known.yaml
        suites:
          s: {{{framework}: {item}, {ranks} case_timeout: 2s, retry: {{scope: case}},
              overrides: [{{match: {match}, gpus: 4}}]}}
        """,
        simulate="2x4",
    )
    shard = run[f"s/{item}"]
    assert (run.exit_code, run.counts) == (1, {"passed": 48, "failed": 2})
    assert (shard.flaky, shard.known) == ({f"{prefix}flake"}, {f"{prefix}known": "see bug 12"})
    assert "timed out after 2s" in shard.messages[f"{prefix}hang"]
    assert any(list(attempt.log.parent.glob("hang-report*")) for attempt in shard.attempts)
    for rank in range(2 if ranks else 1):
        seen = runs(project, rank)
        short = prefix.rpartition("::")[2]
        odd = {name: seen.pop(short + name) for name in ("flake", "hang", "known", "wide")}
        assert odd == {"flake": [1, 1], "hang": [1, 1], "known": [1], "wide": [4]}
        assert list(seen.values()) == [[1]] * 46
    summary = run.console[run.console.rindex("\nFlaky\n") :]
    assert all(prefix + name in summary for name in ("hang", "flake", "known"))


class TestRetries:
    def test_a_pass_on_a_retry_of_one_case_is_flaky(self, project):
        text = """
    def test_a(): pass
    def test_b(): assert not is_first_time("b"), "a race"
    def test_c(): is_first_time("c") and os.abort()
    def test_d(): pass
"""
        run, shard = run_tests(project, text, "retry: {count: 2, scope: case}")
        assert (run.exit_code, shard.outcome, run.counts) == (0, "flaky", {"passed": 4})
        assert shard.flaky == {"test_a.py::test_b", "test_a.py::test_c"}
        assert "a race" in shard.messages["test_a.py::test_b"]
        assert [len(times) for times in runs(project).values()] == [1, 2, 2, 1]

    def test_a_retry_of_the_shard_names_its_flaky_case_too(self, project):
        text = '    def test_a(): pass\n    def test_b(): assert not is_first_time("b")\n'
        _, shard = run_tests(project, text, "retry: 1")
        assert (shard.outcome, shard.flaky) == ("flaky", {"test_a.py::test_b"})
        assert len(runs(project)["test_a"]) == 2

    def test_a_case_that_skips_on_its_retry_stays_failed(self, project):
        text = """
    def test_a(): assert not is_first_time("a")
    def test_b():
        assert not is_first_time("b")
        pytest.skip()
"""
        run, shard = run_tests(project, text, "retry: {scope: case}")
        assert (run.exit_code, shard.case_names) == (1, {"test_a": "passed", "test_b": "failed"})

    @pytest.mark.parametrize(
        ("keys", "more"),
        [
            ("after: 'test -e after || { touch after; false; }'", ""),
            ("args: -s, expect: {not_output: BAD}", "    is_first_time('x') and print('BAD')\n"),
            ("env: {}", "    import atexit; is_first_time('x') and atexit.register(os.abort)\n"),
        ],
    )
    def test_a_failure_outside_the_cases_repeats_them_all(self, project, keys, more):
        text = '    def test_a(): pass\n    def test_b(): assert not is_first_time("b")\n' + more
        _, shard = run_tests(project, text, f"retry: {{scope: case}}, {keys}")
        assert (shard.outcome, len(runs(project)["test_a"])) == ("flaky", 2)


class TestTimeouts:
    def test_the_limit_is_for_each_case_and_not_for_their_sum(self, project):
        text = """
    @pytest.mark.parametrize("n", range(12))
    def test_a(n): time.sleep(0.25)
"""
        _, shard = run_tests(project, text, "case_timeout: 2s")
        assert (shard.outcome, len(shard.attempts)) == ("passed", 1)

    def test_a_case_that_runs_beside_the_hang_is_not_blamed(self, project):
        text = """
    RANK = int(os.environ["RANK"])
    def test_a():
        if RANK == 0: time.sleep(3600)
        time.sleep(1.5)
    def test_b():
        if is_first_time("b") and RANK == 1: time.sleep(3600)
"""
        keys = "case_timeout: 3s, launcher: per_rank, ranks_per_node: 1, nodes: 2"
        _, shard = run_tests(project, text, keys, simulate="2x1")
        assert shard.case_names == {"test_a": "failed", "test_b": "passed"}


class TestOverrides:
    TEXT = """
    def test_one(): pass
    @pytest.mark.wide(gpus=2, why="a")
    def test_two(): pass
    @pytest.mark.wide(gpus=2, why="b")
    def test_pair(): pass
    @pytest.mark.wide(gpus=4)
    def test_four(): pass
"""
    KEYS = "overrides: [{match: {case_marker: wide}, gpus: '${{ match.gpus }}'}]"

    @pytest.mark.parametrize("more", ["", ", split: 2"])
    def test_cases_with_the_same_settings_share_a_process(self, project, more):
        run, shard = run_tests(project, self.TEXT, self.KEYS + more)
        expected = {"test_one": [1], "test_two": [2], "test_pair": [2], "test_four": [4]}
        assert (run.exit_code, runs(project)) == (0, expected)
        assert [len(attempt.gpu_names) for attempt in shard.attempts].count(2) == 1

    def test_no_process_starts_for_a_rest_without_cases(self, project):
        _, shard = run_tests(project, self.TEXT, "overrides: [{match: {case: '*'}, gpus: 3}]")
        assert (len(shard.attempt.gpu_names), len(shard.cases)) == (3, 4)

    @pytest.mark.parametrize(
        ("flags", "code", "outcome"), [([], 3, "not_run"), (["--allow-unfit"], 0, "skipped")]
    )
    def test_a_case_that_fits_nowhere_is_named(self, project, flags, code, outcome):
        run, shard = run_tests(project, self.TEXT, self.KEYS, *flags, simulate="1x2")
        assert (run.exit_code, shard.case_names["test_four"]) == (code, outcome)
        assert run.counts == {"passed": 3, outcome: 1}

    def test_one_case_can_be_skipped(self, project):
        keys = "overrides: [{match: {case: '*_two'}, skip: not today}]"
        run, shard = run_tests(project, self.TEXT, keys)
        assert (run.exit_code, shard.messages["test_a.py::test_two"]) == (0, "not today")
        assert "test_two" not in runs(project)

    def test_a_case_whose_id_differs_on_its_own_gpus_is_not_green(self, project):
        text = """
    def test_one(): pass
    @pytest.mark.wide(gpus=2)
    @pytest.mark.parametrize("n", [os.environ["CUDA_VISIBLE_DEVICES"].count(",")])
    def test_two(n): pass
"""
        run, shard = run_tests(project, text, self.KEYS)
        assert (run.exit_code, shard.case_names["test_two[0]"]) == (3, "not_run")

    def test_mistakes_name_the_case_and_the_key(self, project):
        write_tests(project, "    @pytest.mark.wide\n    def test_bare(): pass\n")
        refused = project.start_run(f"suites: {{s: {{pytest: test_a.py, {self.KEYS}}}}}").wait()
        assert refused.exit_code == 2
        assert 'no value for "test_a.py::test_bare"' in refused.stdout
        keys = "overrides: [{match: {case: a}, soft_fail: true}]"
        project.write({"coord.yaml": f"suites: {{s: {{pytest: ., {keys}}}}}"})
        assert "known_failures" in project.coord("check").stderr


def test_the_first_failed_case_stops_the_run_before_its_file_ends(project):
    text = "    def test_a(): assert False\n    def test_b(): time.sleep(3600)\n"
    run, shard = run_tests(project, text, "timeout: 1h", "--max-failures", 1)
    assert (run.exit_code, shard.case_names["test_a"]) == (1, "failed")
    assert Counter(shard.case_names.values())["failed"] == 1


def test_a_failed_case_that_a_retry_may_save_does_not_stop_the_run(project):
    text = """
    def test_a(): assert not is_first_time("a")
    def test_b(): time.sleep(2.5)
"""
    run, shard = run_tests(project, text, "retry: {scope: case}", "--max-failures", 1)
    assert (run.exit_code, shard.outcome) == (0, "flaky")


def test_parameters_from_a_set_run_once_across_a_crash(project):
    text = """
    @pytest.mark.parametrize("shape", {(letter,) for letter in "abcdefghijkl"})
    def test_a(shape, request):
        open("shapes", "a").write(shape[0])
        if request.node.name == "test_a[shape3]": os.abort()
"""
    run_tests(project, text, "env: {}")
    assert "".join(sorted(project.lines("shapes")[0])) == "abcdefghijkl"


class TestCasesThatOnlyMoreGpusHave:
    TEXT = """
    GPUS = os.environ["CUDA_VISIBLE_DEVICES"].count(",") + 1
    def test_one(): pass
    @pytest.mark.wide
    @pytest.mark.parametrize("n", [n for n in (1, 2, 4) if n <= GPUS])
    def test_tp(n): assert n < 4
"""
    ALL = {"test_tp[1]": "passed", "test_tp[2]": "passed", "test_tp[4]": "failed"}

    def test_they_run_with_the_cases_that_an_override_sets_apart(self, project):
        _, shard = run_tests(project, self.TEXT, "overrides: {match: {case_marker: wide}, gpus: 4}")
        assert shard.case_names == {**self.ALL, "test_one": "passed"}
        assert all(len(times) == 1 for times in runs(project).values())

    @pytest.mark.parametrize("more", ["", "    GPUS > 1 or pytest.skip(allow_module_level=True)\n"])
    def test_they_are_chosen_in_a_file_that_an_override_widens(self, project, more):
        keys = "overrides: {match: {path: test_a.py}, gpus: 4}"
        _, shard = run_tests(project, self.TEXT + more, keys, "--case", "*::test_tp*")
        assert shard.case_names == self.ALL

    def test_the_other_parameters_of_a_case_stay_in_the_rest(self, project):
        text = '    @pytest.mark.parametrize("n", [1, 4])\n    def test_tp(n): pass\n'
        run_tests(project, text, "overrides: {match: {case: '*[4]'}, gpus: 4}")
        assert runs(project) == {"test_tp[1]": [1], "test_tp[4]": [4]}

    def test_a_case_that_its_files_arguments_deselect_is_not_missed(self, project):
        keys = """overrides: [{match: {case_marker: wide}, gpus: 2},
                              {match: {path: test_a.py}, args: [-m, not wide]}]"""
        run, _ = run_tests(project, self.TEXT, keys)
        assert (run.exit_code, list(runs(project))) == (0, ["test_one"])


def test_a_shared_fixtures_failed_teardown_is_not_retried_with_the_last_case_alone(project):
    text = """
    @pytest.fixture(scope="module")
    def pool():
        taken = []
        yield taken
        assert not taken
    def test_leaks(pool): pool.append(1)
    def test_last(pool): pass
"""
    assert run_tests(project, text, "retry: {scope: case}")[0].exit_code == 1
