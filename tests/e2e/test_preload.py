"""A shard that is forked after its imports is like any other."""

import json

import pytest

from support.harness import BUILD
from support.preloading import PASSES, suite


@pytest.fixture(params=["pytest-oldest", "pytest-newest", "python3.8"])
def python(request):
    python = BUILD / "venvs" / request.param / "bin/python3"
    if not python.exists() and request.param == "python3.8":
        pytest.skip("./dev test found no Python 3.8")
    return python


def test_each_shard_has_its_own_surroundings(project, python):
    heavy = """
        import tempfile
        os.environ["SET_AT_IMPORT"] = "kept"
        tempfile.gettempdir()
        SOURCE = open(__file__, "rb", buffering=0)
    """
    tests = """
        import heavy, json, os, random, subprocess, sys, tempfile, threading
        def test_it():
            assert heavy.PID != os.getpid() == os.getpgid(0) == threading.main_thread().native_id
            assert heavy.SOURCE.read().startswith(b"import os")
            assert tempfile.gettempdir() == os.environ["TMPDIR"]
            assert (os.environ["SET_AT_IMPORT"], sys.stdin.read()) == ("kept", "")
            assert not hasattr(heavy, "touched")
            heavy.touched = True
            line = 'echo "$CUDA_VISIBLE_DEVICES $COORD_SHARD $PORT"'
            facts = subprocess.check_output(line, shell=True, text=True).split()
            print("facts", json.dumps([*facts, random.random(), os.getppid()]))
            subprocess.Popen(["sleep", "600"], start_new_session=True)
    """
    keys = f"python: '{python}', ports: [PORT], args: [-s, -Werror::pytest.PytestWarning]"
    run = project.run(suite(project, tests, keys, heavy, files=3))
    assert (run.exit_code, run.problems, len(project.lines("imports"))) == (0, "", 1)
    draws, keepers = set(), set()
    for name, shard in run.shards.items():
        (printed,) = shard.attempt.output.split("facts ")[1:]
        gpu, shard_id, _, draw, keeper = json.loads(printed.splitlines()[0])
        assert ([gpu], shard_id) == (shard.attempt.gpus["sim1"], name)
        assert [one.split()[0] for one in shard.attempt.leftovers] == ["sleep"]
        draws.add(draw)
        keepers.add(keeper)
    assert len(draws) == len(keepers) == 3


def test_a_crash_as_python_exits_fails_the_shard(project, python):
    heavy = """
        class Context:
            def __del__(self, abort=os.abort): abort()
        class Holder: current = None
        context, registry = None, []
        cached = __import__("functools").lru_cache(None)(Context)
        def start():
            global context
            context = Context()
    """
    manifest = suite(project, PASSES, f"python: '{python}', gpus: 0", heavy, files=1)
    deeds = {
        "library": "heavy.start()",
        "cache": "heavy.cached()",
        "list": "heavy.registry.append(heavy.Context())",
        "class": "heavy.Holder.current = heavy.Context()",
        "file": "globals()['context'] = heavy.Context()",
        "handler": "atexit.register(os.abort)",
    }
    project.write(
        {f"test_{n}.py": f"import atexit, heavy, os\ndef test_it(): {deeds[n]}" for n in deeds}
    )
    run = project.run(manifest)
    assert len(project.lines("imports")) == 1
    assert run.outcomes == {"s/test_0.py": "passed"} | {f"s/test_{n}.py": "crashed" for n in deeds}


def test_a_file_that_a_test_left_open_in_a_library_is_written_out(project, python):
    tests = """
        import heavy
        def test_it():
            heavy.FILES["log"] = open("log", "w")
            heavy.FILES["log"].write("whole")
    """
    run = project.run(suite(project, tests, f"python: '{python}'", "FILES = {}", files=1))
    assert (run.exit_code, run.problems, project.lines("log")) == (0, "", ["whole"])
    assert "Exception ignored" not in run["s/test_0.py"].attempt.output


def test_no_shard_removes_the_temporary_folder_of_an_import(project):
    heavy = "import tempfile\nCACHE = tempfile.TemporaryDirectory()"
    tests = "import heavy, os\ndef test_it(): assert os.path.isdir(heavy.CACHE.name)"
    run = project.run(suite(project, tests, heavy=heavy, files=3))
    assert (run.exit_code, run.problems, len(project.lines("imports"))) == (0, "", 1)


def test_a_server_with_a_harmless_thread_forks_too(project):
    heavy = """
        import ctypes
        libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
        libc.pthread_create(ctypes.byref(thread), None, libc.pause, None)
        libc.pthread_setname_np(thread, b"jemalloc_bg_thd")
    """
    run = project.run(suite(project, PASSES, heavy=heavy))
    assert (run.exit_code, run.problems, len(project.lines("imports"))) == (0, "", 1)


@pytest.mark.parametrize(("seed", "kinds"), [("", 2), ("random.seed(1); numpy.random.seed(1)", 1)])
def test_seeds_differ_unless_an_import_chose_them(project, seed, kinds):
    tests = """
        import heavy, numpy, random
        def test_it():
            assert (numpy.ones((300, 300)) @ numpy.ones(300))[0] == 300
            with open("draws", "a") as file:
                file.write(f"{random.random()} {numpy.random.rand()}\\n")
    """
    run = project.run(suite(project, tests, heavy=f"import random, numpy.random\n{seed}"))
    assert (run.exit_code, run.problems, len(project.lines("imports"))) == (0, "", 1)
    columns = zip(*map(str.split, project.lines("draws")), strict=True)
    assert [len(set(column)) for column in columns] == [kinds, kinds]


def test_other_variables_get_another_server_and_launchers_none(project):
    tests = "import heavy, os\ndef test_it(): assert heavy.MODE == os.environ['MODE']"
    suite(project, tests, heavy="MODE = os.environ['MODE']")
    run = project.run(
        """
        suites:
          a: {pytest: [.], preload: [heavy], env: {MODE: one}}
          b: {pytest: [.], preload: [heavy], env: {MODE: one}, before: 'true', after: 'true'}
          c: {pytest: [.], preload: [heavy], env: {MODE: two}}
          d: {pytest: [.], preload: [heavy], env: {MODE: one}, launcher: per_node}
        """
    )
    assert (run.exit_code, run.problems, len(project.lines("imports"))) == (0, "", 2 + 2)


def test_coverage_is_that_of_a_run_without_preload(project):
    heavy = """
        def work(n):
            if n:
                return 1
            return 2
        def in_a_child():
            return 3
        def unused():
            return 4
    """
    tests = """
        import heavy, multiprocessing
        def test_it():
            heavy.work(int(__name__[-1]))
            child = multiprocessing.get_context("fork").Process(target=heavy.in_a_child)
            child.start()
            child.join()
    """
    manifest = suite(project, tests, "coverage: {tool: python, branch: true}", heavy)
    forked = project.run(manifest)
    assert (forked.exit_code, forked.problems, len(project.lines("imports"))) == (0, "", 1)
    fresh = project.run(manifest.replace("preload: [heavy], ", ""))
    assert forked.line_hits() == fresh.line_hits()
    assert list(forked.line_hits()["heavy.py"].values()).count(False) == 1
    assert forked.results["coverage"] == fresh.results["coverage"]


@pytest.mark.parametrize(
    "change",
    [
        {"conftest.py": "import os; os.environ['MODE'] = 'new'"},
        {"conftest.py": "import sys; sys.path.insert(0, 'src')", "src/lib.py": "MODE = 'new'"},
    ],
)
def test_a_shard_starts_afresh_if_its_conftest_would_change_an_import(project, change):
    test = "import lib\ndef test_it():\n    assert lib.MODE == 'new'\n"
    project.write({"lib.py": "import os; MODE = os.getenv('MODE')", "t/test_a.py": test})
    project.write({name.replace("conftest", "t/conftest"): text for name, text in change.items()})
    run = project.run("suites: {s: {pytest: t, preload: lib}}")
    assert (run.exit_code, run.counts) == (0, {"passed": 1})
    assert "without `preload`" in run["s/t/test_a.py"].attempt.output
