"""`preload: auto` imports each library once on a node, and changes no result."""

import json
import signal

import pytest

from support import pytest_plugins
from support.harness import BUILD
from support.libraries import AWKWARD, BOMB, SLY, imports_of, install

FILES = 5
# The scout, and the server beside it.
ONCE = 2


def run_files(project, text, last=None, *flags, **keys):
    """Runs them in turn, so that the first is the scout and the last is surely warm."""
    project.write({f"test_{number}.py": text for number in range(FILES)})
    project.write({"test_last.py": last} if last else {})
    manifest = json.dumps({"suites": {"s": {"pytest": ["."], **keys}}})
    return project.run(manifest, *flags, simulate="1x1")


def uses(*names, check="True"):
    return f"import {', '.join(names)}\ndef test_it(): assert {check}\n"


def controls(run):
    return [line.rpartition("(")[2][:-1] for line in run.console.splitlines() if "CONTROL" in line]


@pytest.fixture(params=["pytest-oldest", "pytest-newest", "python3.8"])
def python(request):
    python = BUILD / "venvs" / request.param / "bin/python3"
    if not python.exists() and request.param == "python3.8":
        pytest.skip("./dev test found no Python 3.8")
    return str(python)


class TestWhatIsPreloaded:
    def test_a_library_is_and_the_workspace_is_not(self, project, python):
        install(project, heavy="")
        project.write({"own.py": "import heavy\nprint('own', file=open('own', 'a'))"})
        run = run_files(project, uses("own"), python=python)
        assert (run.exit_code, run.problems, imports_of(project, "heavy")) == (0, "", ONCE)
        assert len(project.lines("own")) == FILES
        last = run[f"s/test_{FILES - 1}.py"].attempt
        assert last.warm
        assert "forked from a process that had imported pytest, heavy]" in last.output
        assert "the test was forked" in project.coord("repro", "test_1", "--print").stdout

    def test_the_discovery_is_the_scout_for_a_conftest(self, project):
        install(project, heavy="MODE = os.environ['MODE']")
        project.write({"conftest.py": "import os\nos.environ['MODE'] = 'set'\nimport heavy"})
        run = run_files(project, uses("heavy", check="heavy.MODE == 'set'"))
        assert (run.exit_code, imports_of(project, "heavy")) == (0, ONCE)

    @pytest.mark.parametrize("keys", [{"preload": "none"}, {"preload": []}, {"before": "true"}])
    def test_nothing_is(self, project, keys):
        install(project, heavy="")
        run = run_files(project, uses("heavy"), **keys)
        assert (run.exit_code, imports_of(project, "heavy")) == (0, FILES)
        assert not any(shard.attempt.warm for shard in run.shards.values())

    def test_a_list_may_name_a_module_auto(self, project):
        install(project, auto="")
        run = run_files(project, uses("auto"), preload=["auto"])
        assert (run.exit_code, imports_of(project, "auto")) == (0, 1)

    def test_a_wrapper_around_python_sees_each_exit(self, project):
        install(project, heavy="")
        project.write({"wrap": '#!/bin/sh\npython3 "$@"\necho $? >> exits'})
        (project.root / "wrap").chmod(0o755)
        run = run_files(project, uses("heavy"), python="./wrap")
        assert (run.exit_code, run.problems, project.lines("exits").count("0")) == (0, "", FILES)

    @pytest.mark.parametrize("name", AWKWARD)
    def test_an_awkward_library_costs_only_its_own_import(self, project, name):
        install(project, heavy="", light="", **{name: AWKWARD[name]})
        run = run_files(project, uses("heavy", name, "light", check=f"{name}.check()"))
        assert (set(run.outcomes.values()), run.problems, controls(run)) == ({"passed"}, "", [])
        assert imports_of(project, "heavy") == imports_of(project, "light") == ONCE
        is_refused = f"{name} is not preloaded" in run["s/test_3.py"].attempt.output
        assert is_refused == (name != "global_pid")

    def test_what_an_awkward_library_imports_is_preloaded_all_the_same(self, project):
        install(project, heavy="", threaded="\n        import heavy" + AWKWARD["threaded"])
        run = run_files(project, uses("threaded", check="threaded.check()"))
        assert (run.exit_code, imports_of(project, "heavy")) == (0, ONCE + 1)

    def test_what_the_cases_of_two_files_import_is_too(self, project):
        install(project, heavy="")
        run = run_files(project, "def test_it(): import heavy")
        assert (run.exit_code, imports_of(project, "heavy")) == (0, ONCE + 1)

    def test_real_plugins_and_compiled_libraries_restart_no_file(self, project):
        install(project)
        del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
        project.write({"conftest.py": "import os; os.environ['MODE'] = 'set'"})
        runs = [
            run_files(project, uses("numpy.random", "zmq", "multiprocessing")),
            run_files(
                project,
                uses("packaging.version"),
                python=str(pytest_plugins.PYTHON),
                env=pytest_plugins.ENV,
                args=["-p", "pytest_cov", "--cov=."],
            ),
        ]
        assert [one.warm for run in runs for one in run.attempts] == [True] * 2 * FILES

    def test_a_file_sees_only_what_it_imports(self, project):
        install(project, heavy="os.environ['BY_HEAVY'] = '1'")
        last = """
            import importlib.util, os, sys
            def test_it():
                assert "heavy" not in sys.modules and "BY_HEAVY" not in os.environ
                assert importlib.util.find_spec("heavy").origin.endswith("heavy.py")
                import heavy
                assert os.environ["BY_HEAVY"] and heavy.__spec__.origin.endswith("heavy.py")
        """
        run = run_files(project, uses("heavy"), last)
        assert (set(run.outcomes.values()), imports_of(project, "heavy")) == ({"passed"}, ONCE)


class TestWhatStaysRed:
    @pytest.mark.parametrize(
        "prelude",
        [
            "import os; os.environ['MODE'] = 'bad'",
            "import sys, types; sys.modules['extra'] = types.ModuleType('extra')",
            "import sys; sys.path.insert(0, 'other')",
            "import os; os.chdir('other')",
            "import warnings; warnings.simplefilter('error')",
        ],
    )
    def test_an_import_that_would_have_gone_another_way(self, project, prelude):
        heavy = """
            import ctypes, warnings
            warnings.warn("old", DeprecationWarning, stacklevel=2)
            is_bad = ctypes.CDLL(None).getenv(b"MODE") or os.getcwd().endswith("other")
            try:
                import extra
                is_bad = True
            except ImportError:
                pass
        """
        install(project, heavy=heavy)
        project.write({"other/extra.py": ""})
        text = uses("heavy", check="not heavy.is_bad")
        run = run_files(project, text, f"{prelude}\n{text}")
        assert list(run.outcomes.values()) == ["passed"] * FILES + ["failed"]
        assert "started again without `preload`" in run["s/test_last.py"].attempt.output
        assert not run["s/test_last.py"].attempt.warm

    @pytest.mark.parametrize(
        "deed",
        [
            "heavy.cache['key'] = heavy.bomb()",
            "heavy.cached()",
            "heavy.Holder.current = (1, heavy.bomb())",
            "heavy.holder.items.append([heavy.bomb()])",
            "heavy.holder.is_used = True",
        ],
    )
    def test_a_crash_at_the_exit(self, project, python, deed):
        heavy = """
            class Holder:
                current, is_used = None, False
                def __del__(self, abort=os.abort): self.is_used and abort()
            holder, cache, cached = Holder(), {}, __import__("functools").lru_cache(None)(bomb)
            holder.items = []
        """
        install(project, heavy=BOMB + "if True:" + heavy)
        run = run_files(
            project, uses("heavy"), f"import heavy\ndef test_it(): {deed}", python=python
        )
        assert list(run.outcomes.values()) == ["passed"] * FILES + ["crashed"]
        assert run["s/test_last.py"].attempt.warm

    def test_a_case_that_sets_a_variable_before_its_import(self, project):
        install(project, heavy="MODE = os.environ.get('MODE')")
        last = """
            import os
            def test_flaky(): assert os.path.isdir("d") or os.mkdir("d")
            def test_it(monkeypatch):
                monkeypatch.setenv("MODE", "bad")
                import heavy
                assert heavy.MODE is None
            def test_rest(): pass
        """
        shard = run_files(project, "def test_it(): import heavy", last)["s/test_last.py"]
        assert list(shard.cases.values()) == ["failed", "failed", "passed"]
        assert "started again without `preload`" in shard.attempt.output

    @pytest.mark.parametrize("where", ["conftest.py", "test_last.py"])
    @pytest.mark.parametrize(
        "deed",
        [
            "cfg.MODE = 'bad'",
            "cfg.update(\n    'bad'\n)",
            "from cfg import update as set_mode\nif True:\n    set_mode('bad')",
            "from unittest import mock\nmock.patch('cfg.MODE', 'bad').start()",
        ],
    )
    def test_a_library_that_is_set_up_before_another_is_imported(self, project, where, deed):
        cfg = "MODE = 'good'\ndef update(mode): globals().update(MODE=mode)"
        install(project, cfg=cfg, heavy="import cfg\nMODE = cfg.MODE")
        text, meddling = uses("cfg", "heavy", check="heavy.MODE == 'good'"), f"import cfg\n{deed}\n"
        project.write({"conftest.py": meddling + "import heavy"} if where == "conftest.py" else {})
        run = run_files(project, text, text if where == "conftest.py" else meddling + text)
        assert run["s/test_last.py"].outcome == "failed"

    def test_a_library_of_the_conftest_that_always_crashes_at_the_exit(self, project):
        install(project, heavy=BOMB + "context = bomb()")
        project.write({"conftest.py": "import heavy"})
        assert run_files(project, uses("os")).exit_code == 1

    def test_a_flaky_test(self, project):
        install(project, heavy="")
        last = "import heavy, os\ndef test_it(): assert os.path.isdir('d') or os.mkdir('d')"
        run = run_files(project, uses("heavy"), last)
        assert (run.exit_code, run["s/test_last.py"].outcome) == (1, "failed")
        assert controls(run) == ["passed, in a fresh process", "passed, after a warm start again"]

    def test_a_broken_commit_gets_one_control(self, project):
        install(project, heavy="")
        project.write({"conftest.py": "import heavy"})
        run = run_files(project, uses("heavy", check="heavy.gone"))
        assert (set(run.outcomes.values()), controls(run)) == (
            {"failed"},
            ["failed, in a fresh process"],
        )

    def test_a_case_that_skips_only_warm(self, project):
        install(project, sly=SLY)
        last = "import pytest, sly\n@pytest.mark.skipif('sly.is_forked')\ndef test_it(): assert 0"
        run = run_files(project, uses("sly"), last)
        assert [one.outcome for one in run["s/test_last.py"].attempts] == ["skipped", "failed"]
        assert run.exit_code == 1

    @pytest.mark.parametrize("retry", [0, {"count": 1, "scope": "case"}])
    def test_such_a_skip_beside_a_true_one_and_a_flaky_case(self, project, retry):
        install(project, sly=SLY)
        last = f"""
            import os, pytest, sly
            def test_flaky(): assert {not retry} or os.path.isdir("d") or os.mkdir("d")
            def test_a(): pytest.skip("unsupported")
            def test_b(): assert sly.is_forked and pytest.skip("unsupported")
        """
        run = run_files(project, uses("sly"), last, retry=retry)
        assert (run.exit_code, run["s/test_last.py"].case_names["test_b"]) == (1, "failed")


class TestControls:
    def test_a_library_may_break_a_file_that_does_not_import_it(self, project):
        method = "import multiprocessing; multiprocessing.set_start_method('spawn')"
        install(project, heavy=method)
        run = run_files(project, uses("heavy"), f"def test_it(): {method}")
        assert (run.exit_code, run["s/test_last.py"].outcome) == (0, "flaky")

    def test_a_failure_of_the_warm_start_is_excused_and_remembered(self, project):
        install(project, sly=SLY)
        run = run_files(
            project, uses("sly"), uses("sly", check="not sly.is_forked"), "--max-failures=1"
        )
        shard = run["s/test_last.py"]
        assert (run.exit_code, shard.outcome, shard.flaky) == (
            0,
            "flaky",
            {"test_last.py::test_it"},
        )
        assert "passed fresh and alone, but after a warm start" in shard.reason
        assert (
            controls(run) == ["passed, in a fresh process", "failed, after a warm start again"] * 2
        )
        assert [(one.outcome, one.warm) for one in shard.attempts] == [
            ("failed", True),
            ("passed", False),
        ]
        again = run_files(project, uses("sly"))["s/test_last.py"]
        assert (again.outcome, again.attempt.warm) == ("passed", False)

    def test_a_stop_before_a_skip_is_checked_keeps_the_cases(self, project):
        install(project, heavy="")
        text = """
            import os, time
            def test_a(): pass
            def test_b():
                if os.path.exists("skipped"): os.mkdir("in-control"); time.sleep(600)
                os.mkdir("skipped"); __import__("pytest").skip("no")
        """
        project.write({"conftest.py": "import heavy", "test_a.py": text})
        process = project.start_run("suites: {s: {pytest: [.]}}")
        process.wait_until(lambda: project.has("in-control"), "the control runs")
        process.send(signal.SIGTERM)
        shard = project.finish(process)["s/test_a.py"]
        assert (shard.outcome, shard.case_names) == (
            "not_run",
            {"test_a": "passed", "test_b": "not_run"},
        )

    def test_the_whole_file_must_pass_fresh(self, project):
        install(project, sly=SLY)
        last = """
            import sly
            state = []
            def test_a(): state.append(1)
            def test_b(): assert not sly.is_forked and not state
        """
        run = run_files(project, uses("sly"), last)
        assert (run.exit_code, run["s/test_last.py"].outcome) == (1, "failed")

    def test_one_fresh_process_checks_all_skips_and_history_spares_the_next(self, project):
        install(project, heavy="")
        text = "import heavy, pytest\ndef test_a(): pass\ndef test_b(): pytest.skip(__name__)"
        run = run_files(project, text)
        assert (run.exit_code, run.counts) == (0, {"passed": FILES, "skipped": FILES})
        assert 1 <= len(controls(run)) <= 2
        assert controls(run_files(project, text)) == []
