"""The plugin that tells coord's agent what pytest collects and runs, as it happens.

This module reads the agent's plan and registers the parts, which are the coord_pytest_* modules.
They work with pytest 7 to 9 on Python 3.8 and newer, and need nothing else from outside the
standard library.
"""

# pluggy's decorators have types only from version 1.3.
# mypy: allow-untyped-decorators

from __future__ import annotations

import sys
from json import load
from typing import Any, Callable, Generator

import pytest
from coord_pytest_cases import Cases, Collection, WorkerCrashes
from coord_pytest_dependencies import Dependencies
from coord_pytest_discovery import CaseListing, Discovery, EmptyFiles, NoImports
from coord_pytest_events import Events
from coord_pytest_options import (
    CoverageLimit,
    keep_basetemp_apart,
    keep_coverage_apart,
    warn_of_options,
)
from coord_pytest_selection import Company, Selection
from coord_pytest_session import Session, SharedFixtures
from coord_wire import from_wire

# For a fork server's child: called when the cases are collected, and none has run.
after_collection: list[Callable[[], None]] = []


def plan_files(argv: list[str]) -> list[str]:
    return [word.partition("=")[2] for word in argv if word.startswith("--coord-plan=")]


def keep_captured_output() -> None:
    """Gives names to the files in which pytest holds a case's output, so they outlive a crash."""
    plans = plan_files(sys.argv)
    capture = vars(sys.modules["_pytest.capture"])
    if not plans or "TemporaryFile" not in capture:
        return
    original, streams = capture["TemporaryFile"], ["stdout", "stderr"]

    def named_file(buffering: int = -1) -> Any:
        stream = streams.pop(0)
        if not streams:
            capture["TemporaryFile"] = original
        return open(f"{plans[0]}.{stream}", "w+b", buffering)

    capture["TemporaryFile"] = named_file


# On import, since pytest starts to capture before it calls any hook of ours.
keep_captured_output()


def pytest_addoption(parser: pytest.Parser) -> None:
    # An option and not a variable, so that a pytest that a test starts isn't followed too.
    parser.addoption("--coord-plan", help="set by coord's agent")


def read_plan(file: str | None) -> Any:
    if not file:
        return None
    with open(file, encoding="utf-8") as stream:
        return load(stream)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish() -> None:
    while after_collection:
        after_collection.pop()()


# A wrapper, since pytest-cov starts to measure in this hook, and first.
@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    plan = read_plan(getattr(early_config.known_args_namespace, "coord_plan", None))
    if plan:
        own_file = from_wire(plan["events"]) + ".coverage"
        keep_coverage_apart(early_config, own_file, publishes=not plan.get("discover"))
    yield


def discovery_parts(config: pytest.Config, plan: dict[str, Any], events: Events) -> list[object]:
    parts: list[object] = [Session(events), Discovery(events)]
    no_imports = None if plan.get("cases") or plan.get("markers") else NoImports()
    if plan.get("cases"):
        parts.append(CaseListing(events, plan.get("case_markers", [])))
    if plan.get("empty_files") and EmptyFiles.are_likely(config):
        parts.append(EmptyFiles(events, no_imports))
    return [*parts, no_imports] if no_imports else parts


def shard_parts(config: pytest.Config, plan: dict[str, Any], events: Events) -> list[object]:
    files = plan["files"]
    selection = Company(plan, events) if len(files) > 1 else Selection(plan, files[0])
    parts: list[object] = [selection, Runs(events, selection)]
    if not hasattr(config, "workerinput"):
        parts += [Session(events), Collection(events, selection), CoverageLimit(events)]
    return parts


class Runs:
    """Adds the parts that follow the cases, once it is known whether xdist's workers run them."""

    def __init__(self, events: Events, selection: Selection) -> None:
        self.events = events
        self.selection = selection

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        plugins = session.config.pluginmanager
        if plugins.has_plugin("dsession"):
            plugins.register(WorkerCrashes(self.events, self.selection))
            return
        plugins.register(Cases(self.events, self.selection))
        plugins.register(SharedFixtures(self.events))
        if "pytest_dependency" in sys.modules:
            plugins.register(Dependencies(self.events, self.selection))


def pytest_configure(config: pytest.Config) -> None:
    plan = read_plan(config.option.coord_plan)
    if not plan:
        return
    events = Events(from_wire(plan["events"]))
    if not hasattr(config, "workerinput"):
        keep_basetemp_apart(config, plan["process"])
    if plan.get("discover"):
        warn_of_options(config, events)
        parts = discovery_parts(config, plan, events)
    else:
        # Paths in `addopts` or `args` would be collected by every shard.
        config.args = [from_wire(one["target"]) for one in plan["files"]]
        parts = shard_parts(config, plan, events)
    for part in parts:
        config.pluginmanager.register(part)
