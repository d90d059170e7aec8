"""A file in which the arguments select no case takes no GPU."""

import pytest

from support.harness import BUILD

MANIFEST = "suites: {s: {pytest: [.], args: [-m, multi], gpus: 2, %s}}"
FILES = {
    "pytest.ini": "[pytest]\nmarkers = multi",
    "test_multi.py": "import pytest\n@pytest.mark.multi\ndef test_it(): pass",
    "test_single.py": "def test_it(): pass",
}


@pytest.mark.parametrize("venv", ["pytest-oldest", "pytest-newest"])
def test_it_is_skipped_without_an_attempt(project, venv):
    project.write(FILES)
    run = project.run(MANIFEST % f"python: '{BUILD}/venvs/{venv}/bin/python3'")
    assert run.outcomes == {"s/test_multi.py": "passed", "s/test_single.py": "skipped"}
    assert (run.exit_code, run["s/test_single.py"].attempts) == (0, [])


def test_a_suite_of_nothing_else_is_empty(project):
    project.write(FILES | {"test_multi.py": ""})
    assert project.run(MANIFEST % "").exit_code == 4


@pytest.mark.parametrize(
    "text", ["import gone", "import os; os.abort()", "import atexit, os; atexit.register(os.abort)"]
)
def test_a_broken_file_still_fails_its_own_shard(project, text):
    project.write(FILES | {"test_broken.py": text})
    run = project.run(MANIFEST % "")
    assert run["s/test_broken.py"].outcome in ("failed", "crashed")
    assert (run["s/test_multi.py"].outcome, run["s/test_single.py"].outcome) == (
        "passed",
        "skipped",
    )


def test_a_search_with_too_few_gpus_finds_no_file_empty(project):
    project.write(FILES)
    assert set(project.run(MANIFEST % "", simulate="1x1").outcomes.values()) == {"not_run"}


def test_a_file_with_other_settings_may_have_other_cases(project):
    text = """
        import os, pytest
        if "MORE" in os.environ:
            @pytest.mark.multi
            def test_it(): assert 0
    """
    project.write(FILES | {"test_more.py": text})
    run = project.run(MANIFEST % "overrides: [{match: {path: test_more.py}, env: {MORE: 1}}]")
    assert run["s/test_more.py"].outcome == "failed"
