"""A file in a process of its own is treated as it would be in one `pytest PATHS`."""

import pytest

from support.harness import BUILD

PASSES = "def test_ok(): pass"


@pytest.fixture(params=["pytest-oldest", "pytest-newest"])
def run_suite(request, project):
    python = BUILD / "venvs" / request.param / "bin/python3"
    return lambda keys: project.run(f"suites: {{s: {{python: '{python}', {keys}}}}}")


def test_an_ini_in_a_subfolder_replaces_neither_the_ini_nor_the_conftest(project, run_suite):
    project.write(
        {
            "pytest.ini": "[pytest]\nfilterwarnings = error",
            "conftest.py": "import pytest\n@pytest.fixture\ndef top(): return 1",
            "tests/sub/pytest.ini": "[pytest]",
            "tests/sub/test_a.py": """
                import warnings
                def test_warns(): warnings.warn("old")
                def test_fixture(top): assert top
                """,
        }
    )
    cases = run_suite("pytest: tests")["s/tests/sub/test_a.py"].case_names
    assert cases == {"test_warns": "failed", "test_fixture": "passed"}


def test_a_project_without_an_ini_gets_none(project, run_suite):
    project.write({"t/sub/pytest.ini": "[pytest]\naddopts = -k nothing", "t/sub/test_a.py": PASSES})
    assert run_suite("pytest: t").counts == {"passed": 1}


def test_a_path_in_addopts_runs_once(project, run_suite):
    project.write(
        {"pytest.ini": "[pytest]\naddopts = u", "t/test_t.py": PASSES, "u/test_u.py": PASSES}
    )
    run = run_suite("pytest: t")
    assert run.outcomes == {"s/t/test_t.py": "passed", "s/u/test_u.py": "passed"}
    assert run.counts == {"passed": 2}


def test_a_module_with_doctests_is_no_test_module(project, run_suite):
    project.write({"pkg/lib.py": '"""\n>>> 1\n1\n"""\ndef test_connection(host): pass'})
    assert run_suite("pytest: pkg, args: [--doctest-modules]").counts == {"passed": 1}


def test_a_conftest_that_skips_itself_is_heard_even_with_allow_empty(project, run_suite):
    project.write(
        {
            "t/gpu/conftest.py": "import pytest\npytest.importorskip('absent_module')",
            "t/gpu/test_a.py": PASSES,
            "t/test_b.py": PASSES,
        }
    )
    run = run_suite("pytest: t, expect: {allow_empty: true}")
    assert "absent_module" in run.console
    assert run.exit_code == 1 or run["s/t/test_b.py"].outcome == "passed"


def test_the_folder_may_be_a_link(project, run_suite):
    project.write({"real/tests/test_a.py": PASSES})
    (project.root / "link").symlink_to("real")
    assert run_suite("pytest: link/tests, cwd: link").counts == {"passed": 1}


def test_failed_in_runs_the_files_of_a_folder_whose_conftest_was_broken(project, run_suite):
    project.write({"t/b/conftest.py": "raise ValueError", "t/b/test_b.py": PASSES})
    assert run_suite("pytest: t").exit_code == 1
    project.write({"t/b/conftest.py": ""})
    run = project.run((project.root / "coord.yaml").read_text(), "--failed-in", ".coord/last")
    assert (run.exit_code, run.outcomes) == (0, {"s/t/b/test_b.py": "passed"})


def test_a_safe_path_keeps_sources_from_hiding_the_installed_package(project, run_suite):
    project.write(
        {
            "lib/__init__.py": "raise ImportError('not built')",
            "site/lib/__init__.py": "",
            "t/test_a.py": "def test_it(): import lib",
        }
    )
    assert run_suite("pytest: t, env: {PYTHONPATH: site}").counts == {"failed": 1}
    safe = "pytest: t, env: {PYTHONPATH: site, PYTHONSAFEPATH: '1'}"
    assert run_suite(safe).counts == {"passed": 1}
