"""Runs a random project under plain pytest and under coord, and holds one against the other."""

import json
import re
from pathlib import Path

from support import libraries, pytest_plugins
from support.harness import Project
from support.random_pytest import FAILURES, Sample, random_project

# Writes what pytest's last line counts.
TALLY = """
import json
def pytest_terminal_summary(terminalreporter):
    words = {}
    for word, reports in terminalreporter.stats.items():
        for report in reports:
            if hasattr(report, "when") and (report.failed or not hasattr(report, "context")):
                words.setdefault(report.nodeid, []).append(word)
    with open("tally.json", "w") as file: json.dump(words, file)
"""


def outcome_of(words: list[str]) -> str:
    if {"failed", "error"} & set(words):
        return "failed"
    if {"passed", "xpassed"} & set(words):
        return "passed"
    return "skipped" if {"skipped", "xfailed"} & set(words) else "withheld"


def played(folder: Path, case: str) -> list[list[str]]:
    """The acts of each attempt that ran the case."""
    name = case.rpartition("::")[2].partition("@")[0]
    notes = [attempt / name for attempt in folder.iterdir()]
    return [file.read_text().split() for file in notes if file.exists()]


def run_plain(project: Project, sample: Sample, notes: Path) -> tuple[int | None, dict[str, str]]:
    env = {**pytest_plugins.ENV, "PLAYED": notes, **({} if sample.has_workers else {"SURVIVE": 1})}
    variables = [f"{name}={value}" for name, value in env.items()]
    pytest = [pytest_plugins.PYTHON, "-m", "pytest", "-p", "tally", "t", *sample.args]
    exit_code = project.start("env", *variables, *pytest).wait().exit_code
    tally = json.loads((project.root / "tally.json").read_text())
    return exit_code, {case: outcome_of(words) for case, words in tally.items()}


def compare(project: Project, seed: int, **suite_keys: object) -> None:
    """coord may differ from pytest only by the stricter rules in docs/reference/frameworks.md."""
    sample = random_project(seed)
    project.write({**sample.files, "tally.py": TALLY})
    libraries.install(project, **sample.libraries)
    theirs, ours = project.root / "played-plain", project.root / "played-coord"
    theirs.mkdir()
    ours.mkdir()
    plain_exit_code, plain = run_plain(project, sample, theirs)
    keys = {"env": {**pytest_plugins.ENV, "PLAYED": str(ours)}, **sample.suite_keys, **suite_keys}
    run = project.run(pytest_plugins.manifest(sample.args, **keys), simulate="1x1")
    # A shard that fails outside its cases has one more, which bears the name of its file.
    cases = {c: o for shard in run.shards.values() for c, o in shard.cases.items() if "::" in c}
    flaky = {case for shard in run.shards.values() for case in shard.flaky}
    assert cases.keys() == plain.keys()

    is_stricter = False
    for case, outcome in plain.items():
        function = re.findall(r"::(test_\d+)", case)[0]
        if cases[case] == "not_run" and function in sample.may_lose_dependency:
            is_stricter = True
            continue
        (acts,) = played(theirs, case) or [[]]
        # Plain pytest only pretends to die, and a plugin may rerun that.
        dies = acts[:1] in (["crash"], ["hang"]) and not sample.has_workers
        ours_played = played(ours, case)
        assert {tuple(one) for one in ours_played or [[]]} == {tuple(acts[:1] if dies else acts)}, (
            case
        )
        # Only a control, or a company that went wrong, runs a case again. So does a skip that a
        # control can't repeat by itself, as one for the sake of a dependency.
        may_repeat = run.exit_code or "isolate" in keys or "failed, in a fresh" in run.console
        assert len(ours_played) <= 1 or outcome != "passed" or may_repeat, case
        has_failed = any(act in FAILURES for act in acts)
        if function in sample.expected_to_fail:
            # Its failures are none, but a pass under `strict` is one.
            has_failed = len(acts) > 1 and (case in flaky or cases[case] == "failed")
        # pytest also counts the pass of a try whose teardown failed, but the last try decides.
        if outcome == "passed" and acts[-1:] in (["skip"], ["xfail"]):
            outcome = "skipped"
        # The flaky plugin withholds the failure of a strict xfail, and doesn't run it again.
        if outcome == "withheld" or (has_failed and outcome == "skipped"):
            outcome, is_stricter = "failed", True
        assert (cases[case], case in flaky) == (outcome, has_failed and outcome == "passed"), case

    if sample.has_coverage_limit:
        assert run.problems.count("--cov-fail-under") == 1
        is_stricter |= any("--cov-fail-under" in shard.reason for shard in run.shards.values())
    if plain_exit_code != 0 or is_stricter:
        assert run.exit_code == 1
    else:
        assert run.exit_code == (0 if "passed" in plain.values() else 4)
        assert ("flaky" in run.outcomes.values()) == bool(flaky)
