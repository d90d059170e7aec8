"""What goes wrong in a forked shard, in its server, or in the imports."""

import os
import signal

import pytest

from support.harness import BUILD, is_alive, read_proc, wait_until
from support.preloading import PASSES, WAITS, suite


def test_crashes_and_hangs_are_judged_as_ever(project):
    manifest = suite(project, WAITS, "idle_timeout: 3s", files=1)
    project.write({"test_crash.py": "import os\ndef test_a(): os.abort()\ndef test_b(): pass"})
    run = project.run(manifest)
    assert run.outcomes == {"s/test_0.py": "timed_out", "s/test_crash.py": "crashed"}
    assert run["s/test_crash.py"].case_names == {"test_a": "failed", "test_b": "passed"}
    assert "test_0.py:4" in run.console
    assert len(project.lines("imports")) == 1


def test_a_failed_before_leaves_nothing_behind(project):
    run = project.run(suite(project, PASSES, "before: exit 3", files=1))
    assert run["s/test_0.py"].reason == "`before` exited with code 3"
    assert run["s/test_0.py"].attempt.leftovers == []


IN_SERVER = "import sys\nif 'coord_preload' in sys.argv[0]: "
DRIVER = "import ctypes; driver = ctypes.CDLL('libcuda.so.1')\n"
UNSAFE = {
    "importing heavy started CUDA": DRIVER + "driver.cuInit(0)",
    "would lose (poller)": (
        "import threading as t; t.Thread(target=t.Event().wait, name='poller', daemon=True).start()"
    ),
    "started threads": (
        "import ctypes as c; libc = c.CDLL(None)\n"
        "libc.pthread_create(c.byref(c.c_ulong()), None, libc.pause, None)"
    ),
    "started a process": "os.system('setsid sleep 600 &')",
    "opened socket:": "import socket; pair = socket.socketpair()",
    "heavy can't be imported (ModuleNotFoundError": IN_SERVER + "import absent",
    'SIGABRT after printing "oops"': IN_SERVER + "print('oops'); os.abort()",
}


@pytest.mark.parametrize("reason", UNSAFE)
def test_where_a_fork_would_be_wrong_it_says_so_once_and_starts_afresh(project, reason):
    project.env["LD_LIBRARY_PATH"] = str(BUILD / "fake-cuda")
    tests = "import heavy, os\ndef test_it(): assert heavy.PID == os.getpid()"
    run = project.run(suite(project, tests, heavy=UNSAFE[reason]))
    assert (run.exit_code, run.counts, len(project.lines("imports"))) == (0, {"passed": 2}, 3)
    assert run.problems.count("`preload` is off") == 1
    assert reason in run.problems


def test_to_load_the_driver_is_not_to_start_cuda(project):
    project.env["LD_LIBRARY_PATH"] = str(BUILD / "fake-cuda")
    run = project.run(suite(project, PASSES, heavy=DRIVER))
    assert (run.exit_code, run.problems, len(project.lines("imports"))) == (0, "", 1)


def test_an_import_that_hangs_is_given_up(project):
    heavy = IN_SERVER + "__import__('time').sleep(600)"
    run = project.run(suite(project, PASSES, "timeout: 3s", heavy, files=1))
    assert "wasn't ready within 3" in run.problems
    assert run["s/test_0.py"].attempt.output


def test_a_module_that_has_changed_is_imported_again(project):
    tests = "import heavy\ndef test_it(): assert heavy.BUILT"
    run = project.run(suite(project, tests, "before: echo BUILT = 1 >> heavy.py"))
    assert (run.exit_code, run.counts) == (0, {"passed": 2})
    assert run.problems.count("heavy.py has changed since it was imported") == 1


def test_shards_outlive_their_server(project):
    tests = "import heavy, os\ndef test_it(): heavy.PID == os.getpid() or os.kill(heavy.PID, 9)"
    run = project.run(suite(project, tests, files=3), simulate="1x1")
    assert (run.exit_code, run.counts) == (0, {"passed": 3})
    assert run.problems.count("the fork server has gone") == 1


def test_a_killed_keeper_takes_its_test_along_and_no_other(project):
    tests = "import heavy, os, time\ndef test_it(): os.kill(os.getppid(), 9); time.sleep(600)"
    manifest = suite(project, tests, files=1)
    project.write({"test_1.py": PASSES})
    run = project.run(manifest, simulate="1x1")
    assert "watched over it was killed" in run["s/test_0.py"].reason
    assert (run["s/test_1.py"].outcome, len(project.lines("imports"))) == ("passed", 1)


@pytest.mark.parametrize("victim", ["agent", "run"])
@pytest.mark.parametrize("moment", ["import", "test"])
def test_nothing_survives(project, moment, victim):
    heavy = "os.system('setsid sleep 600 & touch importing; sleep 600')" * (moment == "import")
    process = project.start_run(suite(project, WAITS, heavy=heavy))
    sign = "importing" if moment == "import" else "keeper-*"
    process.wait_until(lambda: any(project.root.glob(sign)), f"the {moment} runs")
    if victim == "run":
        process.send(signal.SIGINT)
        assert project.finish(process).outcome == "cancelled"
        return
    names = {pid: read_proc(pid, "comm").strip() for pid in process.family()}
    (agent,) = (pid for pid, name in names.items() if name == "coord-agent")
    os.kill(agent, signal.SIGKILL)
    others = [pid for pid, name in names.items() if name != "coord"]
    wait_until(lambda: not any(map(is_alive, others)), "the agent's processes have ended")
