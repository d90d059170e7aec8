"""`--slice` and `coord merge`."""

import json
import shutil
import signal

import pytest

from support.harness import COORD
from support.repository import Repository, failures_in

FILES = {
    "coord.yaml": """
        suites:
          build: {run: echo built >> builds.log, gpus: 0}
          unit: {pytest: tests, needs: build, coverage: {tool: python, source: [maths]}}
        """,
    ".gitignore": "*.log\n/s*/\n/whole/\n/merged/\n.pytest_cache\n",
    "maths.py": "".join(f"def f{n}():\n    return {n}\n" for n in range(5)),
    **{f"tests/test_{n}.py": f"import maths\ndef test(): maths.f{n}()" for n in range(4)},
    "conftest.py": "",
}
PLAIN = """
suites:
  s:
    run: test $N != "${BAD:-}"
    matrix: {n: [1, 2, 3, 4]}
    env: {N: '${{ matrix.n }}'}
"""


def run_slice(project, number, count, *flags, out=None):
    out = out or f"s{number}"
    command = ["run", "--simulate", "1x2", "--slice", f"{number}/{count}", "--out", out, *flags]
    return project.finish(project.start(COORD, *command), out)


def run_slices(project, count, *flags):
    return [run_slice(project, number, count, *flags) for number in range(1, count + 1)]


def merge(project, *arguments):
    return project.finish(project.start(COORD, "merge", *arguments, "--out", "merged"), "merged")


def test_the_merge_has_the_cases_the_coverage_and_the_history_of_one_run(project):
    repository = Repository(project, FILES)
    slices = run_slices(project, 2)
    assert [(one.exit_code, len(one.shards)) for one in slices] == [(0, 3), (0, 3)]
    assert project.lines("builds.log") == ["built", "built"]
    merged = merge(project, "s2", "s1")
    assert repository.history()["runs"] == 1
    whole = project.finish(project.start(COORD, "run", "--simulate=1x2", "--out=whole"), "whole")
    assert (merged.exit_code, merged.counts) == (0, whole.counts)
    assert {k: v.cases for k, v in merged.shards.items()} == {
        k: v.cases for k, v in whole.shards.items()
    }
    assert merged.line_hits() == whole.line_hits()
    assert merged.line_hits()["maths.py"][10] is False
    assert project.coord("report", "merged").exit_code == 0


def test_a_failure_keeps_its_log_after_the_slices_have_moved(project):
    project.write({"coord.yaml": PLAIN.replace("test $N", "echo number $N; test $N")})
    project.env["BAD"] = "3"
    assert sorted(one.exit_code for one in run_slices(project, 2)) == [0, 1]
    (project.root / "s1").rename(project.root / "downloaded")
    merged = merge(project, "downloaded", "s2")
    for name in ("downloaded", "s2"):
        shutil.rmtree(project.root / name)
    assert (merged.exit_code, merged.counts) == (1, {"passed": 3, "failed": 1})
    assert merged["s[n=3]"].attempt.output == "number 3\n"


def test_a_needed_suite_must_pass_in_every_slice(project):
    manifest = """
        suites:
          build: {run: test ! -e broken}
          s: {run: 'true', needs: build, matrix: {n: [1, 2]}}
        """
    project.write({"coord.yaml": manifest})
    run_slice(project, 1, 2)
    project.write({"broken": ""})
    run_slice(project, 2, 2)
    merged = merge(project, "s1", "s2")
    assert (merged.exit_code, merged["build"].outcome) == (1, "failed")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (["s1"], "slice 2/2 is missing"),
        (["s1", "absent"], "slice 2/2 is missing"),
        (["s1", "s2", "again"], "is doubled"),
        (["s1", "again"], "slice 2/2 is missing"),
    ],
)
def test_a_missing_or_doubled_slice_is_named(project, given, words):
    project.write({"coord.yaml": PLAIN})
    run_slices(project, 2)
    run_slice(project, 1, 2, out="again")
    merged = merge(project, *given)
    assert merged.exit_code == 3 and words in merged.console and words in merged.problems
    assert words in (merged.folder / "junit.xml").read_text()
    assert project.coord("run", "--simulate=1x2", "--failed-in=merged").exit_code == 2


def test_runners_whose_nodes_have_one_name_are_each_measured(project):
    project.write(
        {
            "coord.yaml": """
                suites:
                  speed:
                    each: gpu
                    run: echo speed $SPEED
                    metrics: {speed: {regex: 'speed (\\d+)', better: higher, max_lag: 10%}}
                  link: {each: pair, launcher: per_node, run: 'true'}
                """
        }
    )
    for number, speed in enumerate(("100", "50", "100"), 1):
        project.env["SPEED"] = speed
        command = ["run", "--simulate=2x1", f"--slice={number}/3", f"--out=s{number}"]
        project.call(COORD, *command)
    merged = merge(project, "s1", "s2", "s3")
    assert (merged.exit_code, merged.counts) == (1, {"passed": 9})
    assert "GPU sim1.slice2:0 is slow" in merged.problems
    assert sum("sim1.slice3" in name and "sim2.slice3" in name for name in merged.shards) == 1


SEARCHING = """
suites:
  known: {run: 'true', matrix: {n: [1, 2, 3]}}
  found:
    list: |
      touch searching; test ! -e broken; while [ -e hold ]; do sleep 0.05; done
      for name in a b c; do echo "{\\"name\\": \\"$name\\"}"; done
    run: 'true'
    estimate: 1m
"""


def test_a_slice_that_is_stopped_in_its_search_gets_its_right_share_later(project):
    project.write({"coord.yaml": SEARCHING, "hold": ""})
    process = project.start(COORD, "run", "--simulate=1x1", "--slice=1/2", "--out=s1")
    process.wait_until(lambda: project.has("searching"), "it looks for tests")
    process.send(signal.SIGTERM)
    assert set(project.finish(process, "s1").shards).isdisjoint({"known[n=1]", "known[n=2]"})
    (project.root / "hold").unlink()
    project.call(COORD, "resume", "s1")
    run_slice(project, 2, 2)
    merged = merge(project, "s1", "s2")
    assert (merged.exit_code, merged.counts) == (0, {"passed": 6})


def test_a_search_that_fails_on_one_runner_is_a_failure_and_not_a_stale_slice(project):
    project.write({"coord.yaml": SEARCHING})
    run_slice(project, 1, 2)
    project.write({"broken": ""})
    assert run_slice(project, 2, 2).exit_code == 1
    merged = merge(project, "s1", "s2")
    assert merged.exit_code != 0 and merged.counts["failed"] == 1
    assert "stale" not in merged.problems


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_unfinished_slice_is_named_until_it_is_resumed(project, number):
    test = "touch started; while [ -e hold ]; do sleep 0.05; done"
    project.write({"coord.yaml": f"suites: {{s: {{run: '{test}', matrix: {{n: [1, 2, 3, 4]}}}}}}"})
    run_slice(project, 1, 2)
    (project.root / "started").rename(project.root / "hold")
    process = project.start(COORD, "run", "--simulate=1x1", "--slice=2/2", "--out=s2")
    process.wait_until(lambda: project.has("started"), "a test runs")
    process.send(number)
    process.wait()
    merged = merge(project, "s1", "s2")
    assert merged.exit_code == 3 and 'slice 2/2 in "s2" is unfinished' in merged.problems

    (project.root / "hold").unlink()
    project.call(COORD, "resume", "s2")
    merged = merge(project, "s1", "s2")
    assert (merged.exit_code, merged.counts) == (0, {"passed": 4})


@pytest.mark.parametrize(
    ("change", "flags", "words"),
    [
        ("commit", [], "another commit"),
        ("edit", [], "other uncommitted edits"),
        ("add", [], "other shards"),
        (None, ["--var", "size=large"], "other values of --var"),
        (None, ["--only", "*_1.py"], "other filters"),
        (None, ["--durations", "times"], "other --durations"),
    ],
)
def test_a_stale_slice_is_named(project, change, flags, words):
    manifest = "vars: {size: small}\nsuites: {s: {files: tests/*.py, run: 'true'}}"
    files = FILES | {"coord.yaml": manifest, "times": "9\ts/tests/test_1.py\n"}
    repository = Repository(project, files | {".gitignore": "/s*/\n/merged/\ntest_new.py"})
    run_slice(project, 1, 2)
    if change == "commit":
        repository.commit()
    elif change:
        project.write({"maths.py" if change == "edit" else "tests/test_new.py": "pass"})
    run_slice(project, 2, 2, *flags)
    merged = merge(project, "s1", "s2")
    assert merged.exit_code == 3
    assert "is stale" in merged.problems and words in merged.problems


def test_a_whole_set_of_an_earlier_commit_is_stale(project):
    repository = Repository(project, {"coord.yaml": PLAIN, ".gitignore": FILES[".gitignore"]})
    run_slices(project, 3)
    repository.commit()
    merged = merge(project, "s1", "s2", "s3")
    assert merged.exit_code == 3 and repository.first[:7] in merged.problems
    assert "Slice     2/3" in run_slice(project, 2, 3).console
    stale = [
        line
        for line in merge(project, "s1", "s2", "s3").problems.splitlines()
        if "is stale" in line
    ]
    assert [line.split()[1] for line in stale] == ["1/3", "3/3"]


def test_the_merge_labels_failures_where_only_it_has_the_history(project):
    repository = Repository(project, FILES)
    history = f"--history={project.root.parent}/history.db"
    run_slices(project, 2)
    merge(project, "s1", "s2", history)
    repository.git("checkout", "-qb", "change")
    repository.commit({"tests/test_0.py": "def test(): assert False"})
    run_slices(project, 2, "--base=main")
    (failure,) = failures_in(merge(project, "s1", "s2", history)).values()
    assert (failure["history"]["label"], failure["history"]["last_pass"]) == (
        "new",
        repository.first,
    )


def test_rules_on_a_whole_suite_are_judged_by_the_merge(project):
    project.write(
        {
            "test_a.py": "def test(): pass",
            "test_b.py": "import pytest\ndef test(): pytest.skip('not today')",
        }
    )
    for least, code in ((1, 0), (2, 1)):
        project.write(
            {"coord.yaml": f"suites: {{s: {{pytest: ., expect: {{min_passed: {least}}}}}}}"}
        )
        assert [one.exit_code for one in run_slices(project, 3)] == [0, 0, 0]
        assert merge(project, "s1", "s2", "s3").exit_code == code


def test_a_merge_of_only_skipped_tests_is_empty(project):
    project.write({"test_a.py": "import pytest\ndef test(): pytest.skip('not today')"})
    project.write({"coord.yaml": "suites: {s: {pytest: .}}"})
    whole = project.finish(project.start(COORD, "run", "--simulate=1x2"))
    assert [one.exit_code for one in run_slices(project, 2)] == [0, 0]
    merged = merge(project, "s1", "s2")
    assert (merged.exit_code, merged.outcome) == (whole.exit_code, "empty")


def listed(project, *flags):
    shards = json.loads(project.call(COORD, "list", "--json", *flags).stdout)["shards"]
    return {shard["id"] for shard in shards}


def test_durations_even_out_the_slices_and_local_history_does_not(project):
    project.write(
        {"coord.yaml": PLAIN, "times": "30\ts[n=2]\n" + "10\ts[n=1]\n10\ts[n=3]\n10\ts[n=4]\n"}
    )
    before = listed(project, "--slice=1/2")
    project.call(COORD, "run", "--simulate=1x2")
    assert listed(project, "--slice=1/2") == before and len(before) == 2
    assert listed(project, "--slice=1/2", "--durations=times") == {"s[n=2]"}
    project.call(COORD, "history", "--durations", "learnt")
    assert listed(project, "--slice=1/1", "--durations=learnt") == listed(project)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "--slice=0/2"], "K counts from 1"),
        (["run", "--slice=3/2"], "K counts from 1"),
        (["run", "--durations=times"], "--slice"),
        (["run", "--slice=1/2", "--durations=coord.yaml"], "coord.yaml:1:"),
        (["merge", "whole", "--out=merged"], "is not a slice"),
        (["merge", "whole", "--out=whole/inside"], "overlaps"),
    ],
)
def test_bad_input_is_refused(project, arguments, words):
    project.write({"times": ""})
    project.run(PLAIN, out="whole")
    refused = project.coord(*arguments)
    assert refused.exit_code == 2 and words in refused.stderr
