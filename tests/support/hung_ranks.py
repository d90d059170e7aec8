"""Runs a job that hangs, and reads what coord says about it."""

import json
import shutil
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

from support.harness import Project
from support.results import Run

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")

needs_debugger = pytest.mark.skipif(
    not (shutil.which("gdb") or shutil.which("eu-stack"))
    or (YAMA.exists() and int(YAMA.read_text()) > 1),
    reason="needs gdb or eu-stack, and ptrace",
)


def run_until_hung(project: Project, ranks: int, **suite: Any) -> Run:
    """The silence that ends it starts only when each rank has written to a file `ready-RANK`."""
    all_ready = f'[ "$(cat ready-* 2>/dev/null | wc -l)" = {ranks} ]'
    chatter = f"(until {all_ready}; do echo; sleep 0.1; done) &"
    suite = {"nodes": 2, "before": chatter, "idle_timeout": "2s", **suite}
    run = project.run(json.dumps({"suites": {"s": suite}}), simulate="2x2")
    assert (run.exit_code, set(run.outcomes.values())) == (1, {"timed_out"})
    return run


def first_finding(run: Run) -> str:
    """The line that leads in the console, in junit.xml and in diagnosis.txt alike."""
    (attempt,) = run.attempts
    finding = attempt.log.with_name("diagnosis.txt").read_text().splitlines()[0]
    assert (
        next(line for line in run.console.splitlines() if line.startswith("    "))
        == f"    {finding}"
    )
    (failure,) = ElementTree.parse(run.folder / "junit.xml").iter("failure")
    assert failure.attrib["message"].startswith(finding)
    assert (failure.text or "").startswith(finding + "\n")
    return finding
