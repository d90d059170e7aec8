"""The commands of the manual's first guide work in one shell, and print what the guide shows."""

import re

import pytest

from support.harness import COORD, REPO

GUIDE = (REPO / "docs/guides/first-run.md").read_text()
# A block of commands, and the block of output that may follow it.
STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
NEXT_STEP = "=== the next step"
COMMAND_FAILED = "=== a command failed"
# Times, the choice of a GPU and the number of cores differ from run to run.
VARYING = re.compile(r"\d+(\.\d+)?s\b|(?<=sim1:)\d(?= )|\d+ CPU slots?")


def lines_of(text):
    return [" ".join(VARYING.sub("_", line).split()) for line in text.splitlines() if line != "…"]


def mistakes_in(guide, project):
    steps = STEP.findall(guide)
    assert len(steps) == guide.count("```sh")
    assert sum(bool(shown) for _, shown in steps) == guide.count("```text")
    script = f"exec 2>&1; trap 'echo {COMMAND_FAILED}' ERR\n"
    script += f"echo {NEXT_STEP}\n".join(commands for commands, _ in steps)
    project.env["PATH"] = f"{COORD.parent}:{project.env['PATH']}"
    outputs = project.start("bash", "-c", script).wait().stdout.split(NEXT_STEP)
    mistakes = []
    for (commands, shown), printed in zip(steps, outputs, strict=True):
        if (COMMAND_FAILED in printed) != ("FAILED" in shown):
            mistakes.append(f"wrong exit code: {commands}")
        mistakes += [
            f"not printed: {line}" for line in lines_of(shown) if line not in lines_of(printed)
        ]
    return mistakes


def test_the_guide_is_right(project):
    assert mistakes_in(GUIDE, project) == []


@pytest.mark.parametrize(
    ("guide", "mistake"),
    [
        ("```sh\ncoord --verison\ntrue\n```\n", "wrong exit code"),
        ("```sh\ncoord --version\n```\n\n```text\ncoord 0.0\n```\n", "not printed"),
    ],
)
def test_a_wrong_guide_is_noticed(project, guide, mistake):
    assert [text.partition(":")[0] for text in mistakes_in(guide, project)] == [mistake]
