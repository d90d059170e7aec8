"""Finds a suite's files, and their markers and cases if those are asked for."""

# pluggy's decorators have types only from version 1.3.
# mypy: allow-untyped-decorators

from __future__ import annotations

import os
import signal
from pathlib import Path
from typing import Any, Generator

import pytest
from coord_pytest_events import IDS_IN_A_LINE, Events, failure_message, shortened, skip_reason
from coord_pytest_selection import is_file, name_in_file
from coord_wire import to_wire


class NoImports:
    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if is_file(collector):
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None


class EmptyFiles:
    """Names the files in which `-m` or `-k` selects no case, so that they take no GPU.

    That takes their imports. If one crashes or hangs, the files have been found all the same.
    """

    LONGEST_IMPORT_SECONDS = 60

    def __init__(self, events: Events, no_imports: NoImports | None) -> None:
        self.events = events
        self.no_imports = no_imports
        self.files: set[Path] = set()
        self.has_news: set[Path] = set()  # A failure or a skip, which its shard must report.

    @staticmethod
    def are_likely(config: pytest.Config) -> bool:
        """Few files hold only what `not slow` leaves out, and all GPUs wait for the search."""
        choices = (config.option.markexpr.strip(), config.option.keyword.strip())
        return any(choice and not choice.startswith("not ") for choice in choices)

    # Inside Discovery's wrapper, which hides failures.
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        if self.no_imports and is_file(collector):
            signal.alarm(self.LONGEST_IMPORT_SECONDS)
        outcome = yield
        signal.alarm(0)
        if is_file(collector):
            self.files.add(collector.path)
        if outcome.excinfo is not None or not outcome.get_result().passed:
            self.has_news.add(collector.path)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        if self.no_imports:
            session.config.pluginmanager.unregister(self.no_imports)
            self.events.emit("found")
            self.files.clear()
            # pytest 7 would pass over each file that it has seen.
            getattr(session.config.pluginmanager, "_duplicatepaths", set()).clear()
            session.perform_collect()
        for path in self.files - self.has_news - {item.path for item in session.items}:
            self.events.emit("empty", id=to_wire(str(path)))


class Discovery:
    """Names the files that pytest collects."""

    def __init__(self, events: Events) -> None:
        self.events = events

    def found(self, path: Path, **fields: Any) -> None:
        self.events.emit("file", id=to_wire(str(path)), **fields)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        if is_file(collector):
            self.found(collector.path, details=type(collector).__name__)
        outcome = yield
        if collector.getparent(pytest.Class) or is_file(collector):
            # Whatever is wrong with this file is for its own shard to report.
            if outcome.excinfo is not None or not outcome.get_result().passed:
                outcome.force_result(pytest.CollectReport(collector.nodeid, "passed", None, []))
        elif outcome.excinfo is None:
            self.note_folder(collector, outcome.get_result())

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # From a file's own folder, pytest might find another configuration.
        config = session.config
        cut = config.known_args_namespace.confcutdir or "/"
        paths = [config.inipath or os.devnull, config.invocation_params.dir / cut]
        self.events.emit("configuration", names=[to_wire(str(path)) for path in paths])

    def note_folder(self, collector: Any, report: Any) -> None:
        if isinstance(collector, pytest.Session):
            if report.failed:
                self.events.emit("complaint", message=failure_message(report))
            elif report.skipped:
                why = f"a conftest made pytest skip every folder: {skip_reason(report)}"
                self.events.emit("complaint", message=why)
        elif report.failed:
            self.found(collector.path)
        elif report.skipped:
            self.found(collector.path, message=skip_reason(report) or "skipped")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        markers: dict[Path, set[str]] = {}
        for item in session.items:
            markers.setdefault(item.path, set()).update(mark.name for mark in item.iter_markers())
        for path, names in markers.items():
            self.found(path, names=sorted(names))


class CaseListing:
    """Names the cases of each file that could be collected whole."""

    def __init__(self, events: Events, markers: list[str]) -> None:
        self.events = events
        self.markers = markers
        self.files: set[Path] = set()
        self.broken: set[Path] = set()

    # Inside Discovery's wrapper, which hides failures.
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        outcome = yield
        if is_file(collector):
            self.files.add(collector.path)
        if outcome.excinfo is not None or outcome.get_result().failed:
            self.broken.add(collector.path)

    def describe(self, item: pytest.Item) -> dict[str, Any]:
        markers = {}
        for name in self.markers:
            mark = item.get_closest_marker(name)
            if mark is not None:
                given = {**{str(n): arg for n, arg in enumerate(mark.args, 1)}, **mark.kwargs}
                markers[name] = {key: shortened(str(value)) for key, value in given.items()}
        return {"id": to_wire(name_in_file(item.nodeid, item.path)), "markers": markers}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        listed: dict[Path, list[dict[str, Any]]] = {path: [] for path in self.files - self.broken}
        for item in session.items:
            listed.get(item.path, []).append(self.describe(item))
        for path, cases in listed.items():
            for start in range(0, len(cases) or 1, IDS_IN_A_LINE):
                some = cases[start : start + IDS_IN_A_LINE]
                self.events.emit("cases", id=to_wire(str(path)), cases=some)
