"""Reports how far pytest itself came, and the failures that belong to no one case.

pytest charges those to the last case, or shows them only by the exit code that a failed case has
too. A retry of single cases, or a known failure, would then hide them.
"""

# pluggy's decorators have types only from version 1.3.
# mypy: allow-untyped-decorators

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Generator, Iterator

import pytest
from coord_pytest_events import Events, failure_message, shortened


@contextmanager
def names_set_on(thing: Any) -> Iterator[set[str]]:
    """Also those that get the value which they had."""
    names: set[str] = set()
    kind: Any = type(thing)
    assign = kind.__setattr__

    def note(self: Any, name: str, value: Any) -> None:
        names.add(name)
        assign(self, name, value)

    kind.__setattr__ = note
    try:
        yield names
    finally:
        kind.__setattr__ = assign


class Session:
    def __init__(self, events: Events) -> None:
        self.events = events
        self.hidden = ""  # A failure behind the exit code of failed cases.

    def complain(self, text: str) -> None:
        self.events.emit("complaint", message=shortened(text))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is None:
            self.events.emit("collected")

    @pytest.hookimpl(tryfirst=True)
    def pytest_internalerror(self, excinfo: Any) -> None:
        self.complain(f"internal error: {excinfo.exconly()}")

    # Before the other hooks, since one may leave by `os._exit`. The exit code still has its say.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, None]:
        self.events.emit("finished")
        if session.exitstatus != pytest.ExitCode.TESTS_FAILED:
            yield
            return
        # An old pluggy never comes back here after an error.
        self.hidden = "pytest_sessionfinish raised an error"
        with names_set_on(session) as names:
            outcome = yield
        if outcome.excinfo is None:
            is_set = "exitstatus" in names and session.exitstatus != 0
            self.hidden = "pytest_sessionfinish set the exit code" if is_set else ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_unconfigure(self) -> None:
        if self.hidden:
            self.complain(self.hidden)


class SharedFixtures:
    """In the process that runs the cases."""

    def __init__(self, events: Events) -> None:
        self.events = events
        self.has_ended_one = False

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        self.has_ended_one |= fixturedef.scope != "function"

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "teardown" and report.failed and self.has_ended_one:
            text = f"the teardown of shared fixtures failed: {failure_message(report)}"
            self.events.emit("complaint", message=text)
        self.has_ended_one = False
