"""`coord history`: what is red, flaky or slower, and since which commit."""

import re

import pytest

from support.harness import COORD, Project
from support.repository import Repository

MANIFEST = """
    suites:
      red: {run: 'test ! -e bug'}
      shaky: {run: 'test -z "$FLAKE"'}
      slow: {run: 'test ! -e nap || sleep 0.6'}
      bench:
        run: echo "speed $(cat speed)"
        metrics: {speed: {regex: 'speed (\\d+)', unit: </script>}}
"""


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("past")) as project:
        repo = Repository(project, {"coord.yaml": MANIFEST, "speed": "100"})
        changes = {4: {"speed": "80"}, 5: {"nap": ""}, 7: {"bug": ""}}
        made = []
        for n in range(10):
            made.append(repo.commit(changes.get(n)))
            project.env["FLAKE"] = "x" if n in (2, 6) else ""
            repo.run()
        repo.git("checkout", "-qb", "pr", made[3])
        repo.commit({"bug": ""})
        repo.run()
        yield repo, made


def test_json_has_each_case_and_each_step_of_the_base(past):
    repo, made = past
    found = repo.history()
    keys = ("runs", "failures", "flaky", "last_pass", "first_fail")
    assert {case["id"]: tuple(case[key] for key in keys) for case in found["cases"]} == {
        "bench": (10, 0, 0, made[9], None),
        "red": (10, 3, 0, made[6], made[7]),
        "shaky": (10, 2, 2, made[9], None),
        "slow": (10, 0, 0, made[9], None),
    }
    slower = found["slower"][0]
    assert (slower["id"], slower["commit"], slower["to_seconds"] > 0.59) == ("slow", made[5], True)
    (step,) = found["metrics"]
    assert (step["from"], step["to"], step["commit"], step["worse"]) == (100, 80, made[4], True)


def test_the_text_names_the_commits_and_a_glob_narrows_it(past):
    repo, made = past
    text = repo.project.call(COORD, "history").stdout
    assert f"for 3 runs, since {made[7][:10]}" in text
    assert "in 2 of 10 runs" in text
    assert "simulated GPUs" in text
    assert [case["id"] for case in repo.history("s*")["cases"]] == ["shaky", "slow"]
    assert repo.project.coord("history", "nothing").exit_code == 2


def test_the_files_are_a_page_that_keeps_text_as_text_and_sorted_durations(past):
    project = past[0].project
    project.call(COORD, "history", "--html", "../page.html", "--durations", "../durations")
    assert (project.root / "../page.html").read_text().count("</script>") == 2
    rows = [re.fullmatch(r"[\d.]+\t(\w+)", line) for line in project.lines("../durations")[1:]]
    assert [row[1] for row in rows] == ["bench", "red", "shaky", "slow"]


@pytest.mark.parametrize(("text", "words"), [(None, "no history"), ("x" * 500, "not a database")])
def test_a_missing_or_foreign_file_is_refused_and_left_alone(project, text, words):
    project.write({"h.db": text} if text else {})
    refused = project.coord("history", "--history", "h.db")
    assert (refused.exit_code, words in refused.stderr) == (2, True)
    assert (project.lines("h.db") if project.has("h.db") else [None]) == [text]
