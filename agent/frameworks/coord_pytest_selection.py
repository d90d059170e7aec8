"""Gives cases their ids, and chooses those that this process runs."""

# pluggy's decorators have types only from version 1.3.
# mypy: allow-untyped-decorators

from __future__ import annotations

import os
import re
from hashlib import sha256
from json import dumps
from pathlib import Path
from typing import Any, Generator

import pytest
from coord_pytest_events import Events
from coord_wire import from_wire, to_wire


def is_file(collector: Any) -> bool:
    return isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)


def name_in_file(nodeid: str, path: Path) -> str:
    """What follows the file in a case's id. A plugin's own id for the case is taken whole."""
    file, separator, name = nodeid.partition("::")
    is_path = file in ("", ".") or f"/{path}".endswith("/" + file.replace("../", ""))
    return separator + name if is_path else "::" + nodeid


def unit_of(case: str) -> str:
    """A case's class, or else the case. It must agree with `unit_of` in shard.h."""
    file, separator, name = case.partition("::")
    owner, inner, _ = name.partition("::")
    return file + separator + owner if inner and "[" not in owner else case


def pattern_of(glob: str) -> str:
    """As `id_matches` in glob.h reads it."""
    return "".join({"*": ".*", "?": "."}.get(letter, re.escape(letter)) for letter in glob)


class Selection:
    """Keeps pytest, and each of xdist's workers, to the shard's file and cases."""

    def __init__(self, plan: dict[str, Any], file: dict[str, Any]) -> None:
        self.path = Path(from_wire(file["path"]))
        self.is_folder = self.path.is_dir()
        self.label: str = file["label"]
        self.only = set(file.get("only", ()))
        self.also = [re.compile(pattern_of(glob), re.DOTALL) for glob in plan.get("also", ())]
        self.others = set(plan.get("others", ()))
        self.kinds = plan.get("kinds", ())
        self.share: dict[str, Any] | None = plan.get("share")
        self.digest_file = Path(from_wire(plan["events"]) + ".collected")
        self.whole_file: list[pytest.Item] = []  # What plain pytest would run, in its order.

    def collector_id(self, nodeid: str) -> str:
        return self.case_id(nodeid) if "::" in nodeid else self.label

    def case_id(self, nodeid: str) -> str:
        name = name_in_file(nodeid, self.path)
        is_renamed = name == "::" + nodeid and not self.is_folder
        # pytest's id of a file outside its rootdir lacks the file.
        if is_renamed or os.path.isabs(self.label):
            return self.label + to_wire(name)
        return to_wire(nodeid) if name else self.label

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if collection_path == self.path or collection_path.name == "__init__.py":
            return None
        related = collection_path in self.path.parents or self.path in collection_path.parents
        return None if related else True

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        # Naming a file makes it a test module, though it may have been found for its doctests.
        if self.kinds and is_file(collector) and type(collector).__name__ not in self.kinds:
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    # After all others, which may rename and reorder the cases.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is None:
            self.whole_file = list(items)
            self.choose(items)

    def is_named(self, case: str) -> bool:
        return case in self.only or any(pattern.fullmatch(case) for pattern in self.also)

    def choose(self, items: list[pytest.Item]) -> None:
        if self.only or self.also:
            items[:] = [item for item in items if self.is_named(self.case_id(item.nodeid))]
        elif self.share is not None:
            # The parts cover the file only if they all find the same cases in it.
            ids = sorted(self.case_id(item.nodeid) for item in items)
            self.digest_file.write_text(sha256(dumps(ids).encode()).hexdigest())
            units, is_rest = set(self.share.get("units", ())), self.share.get("is_rest", False)
            items[:] = [
                item for item in items if (unit_of(self.case_id(item.nodeid)) in units) != is_rest
            ]
        if self.others:
            items[:] = [item for item in items if self.case_id(item.nodeid) not in self.others]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # A part may be left with no case, and mpirun would take that code for a failure.
        is_part = self.share is not None or self.only or self.also
        if is_part and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK


class Company(Selection):
    """The same for several files in one process. All are in the root, which is pytest's too."""

    def __init__(self, plan: dict[str, Any], events: Events) -> None:
        members = [Selection(plan, file) for file in plan["files"]]
        super().__init__(plan, plan["files"][0])
        self.events = events
        self.by_path = {member.path: member for member in members}
        self.folders = {folder for path in self.by_path for folder in path.parents}
        self.by_nodeid: dict[str, Selection] = {}  # For those that a plugin has renamed.
        self.only = {case for member in members for case in member.only}

    def collector_id(self, nodeid: str) -> str:
        return to_wire(nodeid)

    def case_id(self, nodeid: str) -> str:
        member = self.by_nodeid.get(nodeid)
        return member.case_id(nodeid) if member else to_wire(nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        is_wanted = collection_path in self.by_path or collection_path in self.folders
        return None if is_wanted or collection_path.name == "__init__.py" else True

    def pytest_collectstart(self, collector: Any) -> None:
        if is_file(collector) and collector.path in self.by_path:
            self.events.emit("collecting", id=self.by_path[collector.path].label)

    def choose(self, items: list[pytest.Item]) -> None:
        for item in items:
            if item.path in self.by_path:
                self.by_nodeid[item.nodeid] = self.by_path[item.path]

        def is_chosen(item: pytest.Item) -> bool:
            member = self.by_path.get(item.path)
            return not member or not member.only or member.is_named(self.case_id(item.nodeid))

        items[:] = filter(is_chosen, items)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK
