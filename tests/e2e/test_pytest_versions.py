"""A project's own pytest set-up holds, from the oldest to the newest pytest and Python."""

import shutil
from pathlib import Path

import pytest

from support.harness import BUILD

GREEN = {
    "test_conftest_fixture": "passed",
    "test_parameters[a b]": "passed",
    "test_parameters[c::d]": "passed",
    "test_skip": "skipped",
    "test_xfail": "skipped",
    "test_xpass": "passed",
    "test_subtests": "passed",
    "TestUnittest::test_subtests": "passed",
}
RED = {
    "test_pass": "passed",
    "test_fail": "failed",
    "test_setup": "failed",
    "test_teardown": "failed",
    "test_strict_xpass": "failed",
    "test_subtests": "failed",
    "TestUnittest::test_subtests": "failed",
}
EXIT = {"test_before": "passed", "test_exit": "failed", "test_after": "passed"}


def interpreter(venv):
    python = BUILD / "venvs" / venv / "bin/python3"
    if venv == "python3.8" and not python.exists():
        pytest.skip("./dev test found no Python 3.8, and no micromamba that could install it")
    assert python.exists(), "./dev test makes this environment"
    return python


@pytest.mark.parametrize("args", ["[]", "[-n, '2']"], ids=["plain", "xdist"])
@pytest.mark.parametrize("venv", ["pytest-oldest", "pytest-newest", "python3.8"])
def test_every_kind_of_case_gets_its_outcome(project, venv, args):
    fixture = Path(__file__).parent / "fixtures/pytest_project"
    shutil.copytree(fixture, project.root, dirs_exist_ok=True)
    run = project.run(
        f'suites: {{s: {{pytest: [checks], python: "{interpreter(venv)}", args: {args}}}}}'
    )
    assert run.exit_code == 1
    assert {name: shard.case_names for name, shard in run.shards.items()} == {
        "s/checks/check_green.py": GREEN,
        "s/checks/check_red.py": RED,
        "s/checks/check_exit.py": EXIT,
    }
    assert run["s/checks/check_green.py"].outcome == "passed"


@pytest.mark.parametrize("venv", ["pytest-newest", "python3.8"])
def test_coverage_is_measured_in_the_suites_own_interpreter(project, venv):
    project.write(
        {
            "lib/sign.py": """
                def sign(number):
                    if number < 0:
                        return -1
                    return 1
                """,
            "test_sign.py": "from lib.sign import sign\ndef test_sign(): assert sign(2) == 1",
        }
    )
    run = project.run(f"""
        suites:
          s:
            pytest: [test_sign.py]
            python: "{interpreter(venv)}"
            coverage: {{tool: python, source: [lib]}}
        """)
    assert run.exit_code == 0
    assert run.line_hits() == {"lib/sign.py": {1: True, 2: True, 3: False, 4: True}}
