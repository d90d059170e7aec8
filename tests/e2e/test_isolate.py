"""With `isolate: none`, files share a process, and results still go by file and case."""

import json
import shutil
import signal

import pytest

from support.harness import COORD

CONFTEST = """
    import os, pytest
    @pytest.fixture(scope="session", autouse=True)
    def model():
        with open("loads", "a") as file: print(os.environ.get("RANK"), file=file)
    @pytest.fixture(autouse=True)
    def note(request):
        with open("ran", "a") as file: print(request.node.nodeid, file=file)
"""
GREEN = "def test_one(): pass\ndef test_two(): pass\n"
POLLUTES = "import os\ndef test_it(): os.environ['DIRTY'] = '1'"


def manifest(**keys):
    return json.dumps({"suites": {"s": {"pytest": ["."], "isolate": "none", **keys}}})


def run_four(project, *flags, simulate="1x1", files=(), **keys):
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project.write({"conftest.py": CONFTEST} | {f"test_{n}.py": GREEN for n in "abcd"})
    project.write({f"test_{name}.py": text for name, text in dict(files).items()})
    return project.run(manifest(**keys), *flags, simulate=simulate)


def outcomes(run):
    return [run[f"s/test_{name}.py"].outcome for name in "abcd"]


def test_a_session_fixture_is_made_once_on_each_gpu(project):
    run = run_four(
        project, simulate="1x2", files={"c": "", "d": "import pytest; pytest.importorskip('no')"}
    )
    assert outcomes(run) == ["passed", "passed", "skipped", "skipped"]
    assert (run.counts, len(project.lines("loads"))) == ({"passed": 4, "skipped": 1}, 2)
    assert run["s/test_a.py"].cases == {
        "test_a.py::test_one": "passed",
        "test_a.py::test_two": "passed",
    }
    assert "test_a.py .." in project.coord("logs", "test_a").stdout
    assert (
        "shared a process with 1 other file" in project.coord("repro", "test_a", "--print").stdout
    )


def test_only_and_history_go_by_the_file(project):
    run_four(project, files={"b": "import time\ndef test_it(): time.sleep(1)"})
    plan = json.loads(project.coord("plan", "--simulate=1x1", "--json").stdout)
    times = {
        one["id"]: one["attempts"][0]["end"] - one["attempts"][0]["start"] for one in plan["shards"]
    }
    assert times["s/test_b.py"] > times["s/test_a.py"] + 0.9
    assert list(run_four(project, "--only=*_a.py", "--only=*_c.py").outcomes) == [
        "s/test_a.py",
        "s/test_c.py",
    ]


@pytest.mark.parametrize("launcher", ["mpi", "per_rank"])
def test_ranks_start_once(project, launcher):
    red = "import os\ndef test_it(): assert os.environ['RANK'] == '0'"
    run = run_four(project, simulate="1x2", files={"b": red}, launcher=launcher, gpus=2)
    assert outcomes(run) == ["passed", "failed", "passed", "passed"]
    # The company, and the control of the failure.
    assert sorted(project.lines("loads")) == ["0", "0", "1", "1"]


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("def test_it(): assert 0", "failed"),
        ("import os\ndef test_it(): os._exit(0)\ndef test_next(): pass", "crashed"),
        ("import time\ndef test_it(): time.sleep(600)", "timed_out"),
        ("import gone", "failed"),
        (
            "import pytest\nclass TestIt:\n  @pytest.mark.parametrize('x', [1])\n  def test(s): 0",
            "failed",
        ),
        ("import os; os.abort()", "crashed"),
        ("import time; time.sleep(600)", "timed_out"),
    ],
)
def test_a_bad_file_loses_no_other(project, text, outcome):
    run = run_four(project, files={"b": text}, timeout="3s" if "sleep" in text else "1m")
    assert outcomes(run) == ["passed", outcome, "passed", "passed"]
    assert run.counts.get("not_run", 0) == 0
    others = [case for case in project.lines("ran") if not case.startswith("test_b")]
    # A file that ran in a process that died has yet to reach an orderly exit.
    repeated = ["test_a.py::test_one", "test_a.py::test_two"] * (
        "test_it" in text and outcome != "failed"
    )
    assert (len(set(others)), len(others)) == (6, 6 + len(repeated))


def test_a_crash_that_company_caused_hides_no_failure_at_the_exit(project):
    files = {
        "a": POLLUTES + "\nimport atexit; atexit.register(os._exit, 3)",
        "b": "import os\ndef test_it(): 'DIRTY' in os.environ and os.abort()",
    }
    assert outcomes(run_four(project, files=files))[:2] == ["failed", "flaky"]


def test_the_victims_of_one_company_share_its_controls(project):
    victim = "import os\ndef test_it(): assert 'DIRTY' not in os.environ"
    run = run_four(project, files={"a": POLLUTES} | dict.fromkeys("bcd", victim))
    assert outcomes(run) == ["passed", "flaky", "flaky", "flaky"]
    assert project.lines("ran").count("test_a.py::test_it") == 3


def test_history_believes_no_skip_for_want_of_memory(project):
    hungry = """
        import os, pytest
        def test_it():
            assert ("DIRTY" in os.environ or os.path.exists("full")) and pytest.skip("low memory")
    """
    project.write({"full": ""})
    assert outcomes(run_four(project, files={"a": POLLUTES, "b": hungry}))[1] == "skipped"
    (project.root / "full").unlink()
    assert outcomes(run_four(project, files={"a": POLLUTES, "b": hungry}))[1] == "failed"


def test_a_skip_by_a_mark_needs_no_control(project):
    marked = """
        import pytest, unittest
        @pytest.mark.skipif(True, reason="no")
        def test_mark(): pass
        class TestOld(unittest.TestCase):
            @unittest.skip("no")
            def test_it(self): pass
    """
    run = run_four(project, files={"b": marked})
    assert (outcomes(run)[1], "CONTROL" in run.console) == ("skipped", False)


def test_a_stop_keeps_the_cases_and_resume_forms_a_company_again(project):
    waits = """
        import os, time
        def test_it():
            while not os.path.exists("go"): open("here", "w"); time.sleep(0.02)
    """
    project.write(
        {"conftest.py": CONFTEST, "test_a.py": GREEN, "test_b.py": waits, "test_c.py": GREEN}
    )
    process = project.start_run(manifest(), simulate="1x1")
    process.wait_until(lambda: project.has("here"), "the second file runs")
    process.send(signal.SIGTERM)
    stopped = project.finish(process)
    assert (stopped["s/test_a.py"].outcome, stopped.counts["passed"]) == ("not_run", 2)
    project.write({"go": ""})
    resumed = project.finish(project.start(COORD, "resume"))
    assert (resumed.exit_code, resumed.counts, len(project.lines("loads"))) == (0, {"passed": 5}, 2)


def test_the_files_of_a_lost_node_form_a_company_again(project):
    kills = """
        import os, signal
        def test_it():
            if not os.path.exists("killed"):
                os.mkdir("killed")
                with open(f"/proc/{os.getppid()}/stat") as keeper:
                    os.kill(int(keeper.read().split()[3]), signal.SIGKILL)
                signal.pause()
    """
    placed = {"overrides": [{"match": {"path": "*.py"}, "locks": ["one"]}], "preload": "none"}
    run = run_four(project, "--node-timeout=2s", files={"b": kills}, simulate="2x1", **placed)
    assert (outcomes(run), len(project.lines("loads"))) == (["passed"] * 4, 2)
    assert [one.outcome for one in run["s/test_d.py"].attempts] == ["lost", "passed"]


def test_a_crash_at_the_exit_is_traced_to_its_file(project):
    run = run_four(
        project, files={"b": "import atexit, os\ndef test_it(): atexit.register(os.abort)"}
    )
    assert (run.exit_code, outcomes(run)[:3]) == (1, ["passed", "crashed", "passed"])


def test_a_failure_of_the_company_is_excused_and_remembered(project):
    files = {"a": POLLUTES, "c": "import os\ndef test_it(): assert 'DIRTY' not in os.environ"}
    run = run_four(project, files=files)
    assert (run.exit_code, outcomes(run)) == (0, ["passed", "passed", "flaky", "passed"])
    assert "in the company of other files" in run["s/test_c.py"].reason
    assert outcomes(run_four(project, files=files)) == ["passed"] * 4


@pytest.mark.parametrize(
    "files",
    [
        {"b": "import os\ndef test_it(): assert os.path.isdir('d') or os.mkdir('d')"},
        {
            "b": "import atexit, os\n"
            "os.path.isdir('d') or os.mkdir('d') or atexit.register(os.abort)"
        },
        {
            "a": POLLUTES,
            "b": "import os, pytest\n"
            "def test_it(): assert 'DIRTY' in os.environ and pytest.skip('busy')",
        },
    ],
)
def test_what_company_did_not_cause_stays_red(project, files):
    assert run_four(project, files=files).exit_code == 1


def test_running_out_of_memory_needs_one_pass_alone(project):
    hungry = "import os\ndef test_it(): assert 'DIRTY' not in os.environ, 'CUDA out of memory'"
    run = run_four(project, files={"a": POLLUTES, "b": hungry})
    assert (outcomes(run)[1], project.lines("ran").count("test_b.py::test_it")) == ("flaky", 2)


def test_coverage_is_that_of_separate_processes(project):
    files = {"b": "import own\ndef test_it(): own.used()"}
    project.write({"own.py": "def used():\n    return 1\ndef unused():\n    return 2\n"})
    shared = run_four(project, files=files, coverage="python")
    apart = run_four(project, files=files, coverage="python", isolate="file")
    assert (shared.line_hits(), shared.results["coverage"]) == (
        apart.line_hits(),
        apart.results["coverage"],
    )


def test_a_failure_in_company_outlasts_a_cut_at_any_line(project):
    red = "import os\ndef test_it(): assert os.path.exists('mended')"
    whole = run_four(project, files={"b": red}, preload="none")
    project.write({"mended": ""})
    lines = (whole.folder / "journal.jsonl").read_text().splitlines(keepends=True)
    seen = next(n for n, line in enumerate(lines) if "node_reported" in line and "test_it" in line)
    shared = max(n for n, line in enumerate(lines) if '"company":{' in line)
    for cut in range(seen + 1, shared + 2, 2):
        folder = project.root.parent / f"cut-{cut}"
        shutil.copytree(whole.folder, folder)
        (folder / "journal.jsonl").write_text("".join(lines[:cut]))
        resumed = project.finish(project.start(COORD, "resume", folder), folder)
        assert outcomes(resumed) == ["passed", "failed", "passed", "passed"], cut


def test_a_split_file_runs_beside_the_company_of_the_others(project):
    overrides = [{"match": {"path": "test_b.py"}, "split": 2}]
    run = run_four(project, overrides=overrides)
    assert (run.counts, len(run["s/test_b.py"].attempts)) == ({"passed": 8}, 2)
    assert len(project.lines("loads")) == 3


def test_the_summary_names_the_setting_that_would_help(project):
    project.write({"slow_import.py": "import time; time.sleep(0.5)"})
    files = dict.fromkeys("abcd", "import slow_import\n" + GREEN)
    run = run_four(project, files=files, isolate="file")
    assert "with `isolate: none`, at best" in run.console
    assert "of the tests' GPU time" in run.console
    schedule = run.results["schedule"]
    assert schedule["start_up_share"] > 0.5
    assert schedule["bound_with_isolate_none_seconds"] < schedule["lower_bound_seconds"] / 2
    assert "with `isolate: none`" not in run_four(project, files=files).console
