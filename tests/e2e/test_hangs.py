"""`idle_timeout`, and the report that is saved before a timeout's kill."""

import shutil
import signal
import sys
from pathlib import Path

import pytest

from support.harness import BUILD
from support.hung_ranks import needs_debugger

STARTUP = BUILD / "bin/python/startup"
DEADLOCK = Path(__file__).with_name("fixtures") / "gtest_deadlock.cpp"

# A subreaper like the keeper. It inspects its child once that has made the file `ready`.
KEEPER = """
    import ctypes, os, subprocess, sys, time
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
    inspect, *command = sys.argv[1:]
    child = subprocess.Popen(command)
    while not os.path.exists("ready"):
        assert child.poll() is None
        time.sleep(0.01)
    env = {"PATH": os.path.abspath("bin")}
    subprocess.run([inspect, "report", os.getcwd()], check=True, env=env)
    assert child.poll() is None, "the inspection ended it"
    open("inspected", "w").close()
    while True:
        try:
            os.wait()
        except ChildProcessError:
            break
"""
STAY = """
    import os, time
    def stay():
        open("ready", "w").close()
        while not os.path.exists("inspected"): time.sleep(0.01)
"""


def hang_report(run):
    (shard,) = run.results["shards"]
    assert (run.exit_code, shard["outcome"]) == (1, "timed_out")
    path = run.folder / shard["attempts"][0]["hang_report"]
    assert path == run.attempts[0].log.with_name("hang-report.txt")
    return path.read_text()


@pytest.fixture
def hooked(project):
    """The variables that an attempt gets."""
    project.env |= {
        "PYTHONPATH": str(STARTUP),
        "COORD_STACKS_SIGNAL": str(signal.SIGRTMAX - 3),
        "COORD_STACKS_FOLDER": str(project.root / "no-such-folder"),
    }
    return project


def inspect(project, script, *flags):
    project.write({"keeper.py": KEEPER, "stay.py": STAY, "héng.py": script})
    command = [sys.executable, *flags, "héng.py"]
    project.call(sys.executable, "keeper.py", BUILD / "bin/coord-inspect", *command)
    return (project.root / "report").read_text()


def test_a_case_that_waits_for_a_dead_child_is_named_with_its_line(project):
    source = """
        import multiprocessing, os, threading

        def die(results):
            os._exit(1)

        def idle(started):
            started.set()
            threading.Event().wait()

        def test_stuck():
            context = multiprocessing.get_context("spawn")
            results, started = context.Queue(), context.Event()
            context.Process(target=idle, args=(started,)).start()
            started.wait()
            context.Process(target=die, args=(results,)).start()
            assert results.get() == 42
    """
    project.write({"test_queue.py": source})
    run = project.run("suites: {s: {pytest: [test_queue.py], timeout: 8s}}")
    report = hang_report(run)
    assert "test_queue.py::test_stuck" in report
    assert "test_queue.py:8 in idle" in report
    assert "pluggy" not in report
    for text in (report, run.console):
        assert "test_queue.py:16 in test_stuck" in text
        assert "assert results.get() == 42" in text


@needs_debugger
def test_a_deadlock_in_cpp_is_named_with_both_lines(project):
    shutil.copy(BUILD / "fixtures/gtest_deadlock", project.root)
    report = hang_report(project.run("suites: {s: {gtest: [gtest_deadlock], timeout: 3s}}"))
    assert "Locks.Deadlock" in report
    lines = DEADLOCK.read_text().splitlines()
    stuck = [number for number, line in enumerate(lines, 1) if "wanted_by" in line]
    assert [f"gtest_deadlock.cpp:{number} " in report for number in stuck] == [True, True]


def test_silence_ends_a_shard(project):
    run = project.run("suites: {s: {run: 'echo begun; sleep 1000', idle_timeout: 1s}}")
    assert "sleep 1000" in hang_report(run)
    assert "no output" in run["s"].reason


def test_steady_output_keeps_a_shard_alive(project):
    loop = "for i in $(seq 50); do echo $i; sleep 0.1; done"
    run = project.run(f"suites: {{s: {{run: '{loop}', idle_timeout: 2s}}}}")
    assert (run.exit_code, run["s"].outcome) == (0, "passed")
    assert not run["s"].attempt.log.with_name("hang-report.txt").exists()


def test_output_that_pytest_captures_counts_too(project):
    source = """
        import time

        def test_talks():
            for step in range(80):
                print("step", step)
                time.sleep(0.1)
    """
    project.write({"test_talks.py": source})
    run = project.run("suites: {s: {pytest: [test_talks.py], idle_timeout: 4s}}")
    assert (run.exit_code, run.counts) == (0, {"passed": 1})


def test_inspector_sees_threads_and_a_forked_orphan_that_holds_the_gil(hooked):
    script = """
        import ctypes, os, threading
        from stay import stay
        def worker(): threading.Event().wait()
        def in_c(): ctypes.PyDLL(None).system(b"touch held; until [ -e inspected ]; do :; done")
        if os.fork() == 0:
            if os.fork() == 0: in_c()
            os._exit(0)
        for _ in range(3): threading.Thread(target=worker, daemon=True).start()
        while not os.path.exists("held"): pass
        stay()
    """
    report = inspect(hooked, script)
    assert "héng.py:4 in in_c\n      > def in_c()" in report
    assert "héng.py:10 in <module>" in report
    assert "héng.py:3 in worker" in report
    assert "Z (zombie)" in report
    assert "coord-inspect" not in report
    assert "no debugger" in report


@pytest.mark.parametrize(
    ("line", "flags", "reason"),
    [
        ("pass", ["-E"], "lacks coord's hook"),
        ("os.closerange(3, 1000)", [], "lacks coord's hook"),
        ("os.dup(200); os.dup2(mine.fileno(), 200)", [], "lacks coord's hook"),
        ("signal.signal(signal.SIGRTMAX - 3, signal.SIG_DFL)", [], "no longer handles"),
        ("signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMAX - 3])", [], "no answer"),
    ],
)
def test_inspector_does_no_harm_where_the_hook_is_gone(hooked, line, flags, reason):
    script = f"import os, signal, stay\nmine = open('mine', 'w')\n{line}\nstay.stay()\n"
    assert reason in inspect(hooked, script, *flags)
    assert hooked.lines("mine") == []


def test_inspector_says_how_to_permit_ptrace(hooked):
    hooked.write({"bin/gdb": "#!/bin/sh\necho 'ptrace: Operation not permitted.' >&2\n"})
    (hooked.root / "bin/gdb").chmod(0o755)
    assert "ptrace is not permitted. Fix: " in inspect(hooked, "import stay; stay.stay()")


@needs_debugger
def test_cuda_gdb_is_driven_like_gdb_where_gdb_is_missing(hooked):
    gdb = shutil.which("gdb")
    if gdb is None:
        pytest.skip("gdb stands in for cuda-gdb")
    (hooked.root / "bin").mkdir()
    (hooked.root / "bin/cuda-gdb").symlink_to(gdb)
    # PR_SET_PTRACER, since the debugger is no ancestor.
    allow = "ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)"
    assert "PyEval_" in inspect(hooked, f"import ctypes, stay; {allow}; stay.stay()")


def test_hooks_of_nested_runs_chain_once_and_in_silence(hooked):
    shutil.copytree(STARTUP, hooked.root / "outer")
    hooked.write({"own/sitecustomize.py": "print('own')"})
    folders = [str(STARTUP), str(hooked.root / "outer"), str(hooked.root / "own")]
    hooked.env |= {
        "PYTHONPATH": ":".join(folders),
        "COORD_COVERAGE_DATA": "/dev/null/data",
        "COORD_COVERAGE_CWD": str(hooked.root),
    }
    python = hooked.call(sys.executable, "-c", "import sitecustomize, sys; print(sys.path[1:4])")
    assert (python.stdout, python.stderr) == (f"own\n{folders}\n", "")
