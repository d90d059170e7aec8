"""Notices when pytest-dependency skips a case only because its dependency ran in another process.

Plain pytest would have run that case, so it is `not_run` and not skipped.
"""

# pluggy's decorators have types only from version 1.3.
# mypy: allow-untyped-decorators

from __future__ import annotations

from typing import Any, Generator

import pytest
from coord_pytest_events import Events, shortened
from coord_pytest_selection import Selection


def manager_that_skipped(call: Any) -> Any:
    """It knows the scope, also where a test or a fixture calls `depends` itself."""
    entry = call.excinfo.tb
    while entry is not None:
        frame, entry = entry.tb_frame, entry.tb_next
        place = frame.f_globals.get("__name__"), frame.f_code.co_name
        if place == ("pytest_dependency", "checkDepend"):
            return frame.f_locals["self"]
    return None


def answers_to(item: pytest.Item, name: str) -> bool:
    mark = item.get_closest_marker("dependency")
    if mark is None and not item.config.getini("automark_dependency"):
        return False
    if mark is not None and mark.kwargs.get("name"):
        return bool(mark.kwargs["name"] == name)
    return f"::{item.nodeid}".endswith(f"::{name}")


class Dependencies:
    def __init__(self, events: Events, selection: Selection) -> None:
        self.events = events
        self.selection = selection
        self.deselected: list[pytest.Item] = []
        self.stranded: list[pytest.Item] = []

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.deselected += items

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        marks = (item.get_closest_marker("dependency") for item in session.items)
        if any(mark and mark.kwargs.get("depends") for mark in marks):
            self.events.emit("entangled")

    def is_elsewhere(self, item: pytest.Item, name: str, manager: Any) -> bool:
        if name in manager.results:
            return any(answers_to(other, name) for other in self.stranded)
        is_earlier = True
        for other in (*self.selection.whole_file, *self.deselected):
            is_earlier = is_earlier and other is not item
            if answers_to(other, name):
                return is_earlier
        return manager.scope in ("session", "package")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, None]:
        outcome = yield
        manager = manager_that_skipped(call) if call.excinfo else None
        if manager is None or outcome.excinfo is not None:
            return
        self.events.emit("entangled")
        name = str(call.excinfo.value).replace(f"{item.name} depends on ", "", 1)
        if self.is_elsewhere(item, name, manager):
            self.stranded.append(item)
            outcome.get_result().coord_not_run = shortened(
                f"{item.name} depends on {name}, which didn't run in the same process"
            )
