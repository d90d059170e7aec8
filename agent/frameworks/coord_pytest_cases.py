"""Reports what a shard's process collects, and how each case fares through all of its tries."""

# pluggy's decorators have types only from version 1.3.
# mypy: allow-untyped-decorators

from __future__ import annotations

from typing import Any, Generator

import pytest
from coord_pytest_events import IDS_IN_A_LINE, Events, skip_reason
from coord_pytest_selection import Selection

PHASES = ("setup", "call", "teardown")


def is_rerun(report: Any) -> bool:
    """Each plugin has its own word for it: "rerun", "retried"."""
    return report.outcome not in ("passed", "failed", "skipped")


def may_rerun(config: pytest.Config) -> bool:
    """Whether a plugin can run cases in pytest's place."""
    return any(
        not (hook.hookwrapper or getattr(hook, "wrapper", False) or hook.plugin_name == "runner")
        for hook in config.hook.pytest_runtest_protocol.get_hookimpls()
    )


def is_marked_to_skip(item: pytest.Item, call: Any) -> bool:
    """For a case that has skipped: whether that was settled when its file was imported."""
    owners = getattr(item, "cls", None), getattr(item, "function", None)
    if any(getattr(owner, "__unittest_skip__", False) for owner in owners):
        return True
    entry = call.excinfo.tb if call.excinfo else None
    while entry and entry.tb_next:
        entry = entry.tb_next
    return bool(entry and entry.tb_frame.f_globals.get("__name__") == "_pytest.skipping")


class Collection:
    """With xdist, this runs in the controller."""

    def __init__(self, events: Events, selection: Selection) -> None:
        self.events = events
        self.selection = selection
        self.heard_from_worker = False

    def expect(self, nodeids: list[str]) -> None:
        ids = [self.selection.case_id(nodeid) for nodeid in nodeids]
        for start in range(0, len(ids), IDS_IN_A_LINE):
            self.events.emit("expect", names=ids[start : start + IDS_IN_A_LINE])

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.expect([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        if not self.heard_from_worker:
            self.heard_from_worker = True
            self.expect(ids)

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.events.emit("deselected", count=len(items))
        # The discovery had other arguments, and coord waits for these.
        for case in {self.selection.case_id(item.nodeid) for item in items} & self.selection.only:
            self.events.emit("end", id=case, outcome="skipped", message="it was deselected")

    def pytest_collectreport(self, report: Any) -> None:
        case = self.selection.collector_id(report.nodeid)
        if report.failed:
            self.events.emit_failure("failure", case, report)
            self.events.emit("end", id=case, outcome="failed")
        elif report.skipped:
            self.events.emit(
                "end", id=case, outcome="skipped", message=skip_reason(report), unrun=True
            )


class WorkerCrashes:
    """In xdist's controller. All else about a case is told by the worker that runs it."""

    def __init__(self, events: Events, selection: Selection) -> None:
        self.events = events
        self.case_id = selection.case_id

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when in PHASES:
            return
        case = self.case_id(report.nodeid)
        self.events.emit_failure("setback" if is_rerun(report) else "crash", case, report)
        self.events.emit("end", id=case, outcome="not_run" if is_rerun(report) else "failed")


class Progress:
    """A case that has not ended. A failure that a rerun may yet make good is a setback."""

    def __init__(self, events: Events, case: str) -> None:
        self.events = events
        self.case = case
        self.outcome = "not_run"
        self.message = ""
        self.seconds = 0.0
        self.is_torn_down = False
        self.had_setback = False
        self.tries = 0
        self.rerun_skipped = False
        self.is_skipped_by_mark = False
        self.failed_subtests: list[Any] = []
        self.failures_made: list[Any] = []  # Failures, which a plugin may keep to itself.
        events.emit("start", id=case)

    def note_setback(self, report: Any) -> None:
        self.had_setback = True
        self.events.emit_failure("setback", self.case, report)

    def note_hidden_failure(self) -> None:
        for report in self.failures_made:
            if not (report.passed or report.skipped or self.had_setback):
                self.note_setback(report)
        self.failures_made.clear()

    def fail(self, *reports: Any) -> None:
        for report in (*self.failed_subtests, *reports):
            self.events.emit_failure("failure", self.case, report)
            self.outcome = "failed"
        self.failed_subtests.clear()

    def begin_try(self) -> None:
        self.note_hidden_failure()
        self.tries += 1
        self.is_torn_down = self.rerun_skipped = False

    def take_subtest(self, report: Any, is_final: bool) -> None:
        if report.failed and is_final:
            self.fail(report)
        elif report.failed:
            self.failed_subtests.append(report)
            self.note_setback(report)

    def take_phase(self, report: Any) -> None:
        self.seconds += report.duration
        self.is_torn_down = report.when not in ("setup", "call")
        if report.failed:
            self.fail(report)
        elif self.outcome == "failed":
            pass
        elif is_rerun(report):
            if report.longrepr is not None:
                self.note_setback(report)
            self.failed_subtests.clear()
            self.outcome, self.message = "not_run", ""
        elif report.passed and report.when == "call":
            self.outcome, self.message = "passed", ""
        elif report.skipped and self.outcome == "not_run":
            self.message = getattr(report, "coord_not_run", "")
            if not self.message:
                self.outcome, self.message = "skipped", skip_reason(report)

    def end(self) -> None:
        self.fail()
        if self.outcome == "not_run":
            self.note_hidden_failure()
        elif self.outcome == "passed" and self.rerun_skipped:
            self.outcome = "skipped"
        self.events.emit(
            "end",
            id=self.case,
            outcome=self.outcome,
            message=self.message,
            seconds=self.seconds,
            unrun=self.is_skipped_by_mark,
        )


class Cases:
    """Follows each case in the process that runs it, since only that sees its last try end."""

    def __init__(self, events: Events, selection: Selection) -> None:
        self.events = events
        self.case_id = selection.case_id
        self.ids: dict[object, str] = {}  # By item and by nodeid, as they were collected.
        self.current = ""
        self.may_rerun = True
        self.running: dict[str, Progress] = {}

    def progress_of(self, nodeid: str) -> Progress:
        # A plugin may rename a case while it runs, or its reports.
        case = self.ids.get(nodeid) or self.current or self.case_id(nodeid)
        if case not in self.running:
            self.running[case] = Progress(self.events, case)
        return self.running[case]

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.may_rerun = may_rerun(session.config)
        for item in session.items:
            self.ids[id(item)] = self.ids[item.nodeid] = self.case_id(item.nodeid)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        outer, case = self.current, self.ids.get(id(item)) or self.case_id(item.nodeid)
        self.current = case
        outcome = yield
        self.current = outer
        progress = self.running.get(case)
        # One that `pytest.exit` cut short has not ended.
        if progress and (outcome.excinfo is None or progress.is_torn_down):
            self.running.pop(case).end()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.progress_of(nodeid)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, None]:
        self.progress_of(item.nodeid).begin_try()
        yield

    # A rerun may repeat the call alone.
    pytest_runtest_call = pytest_runtest_setup

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, None]:
        progress = self.running.get(self.current)
        tries = progress.tries if progress else 0
        outcome = yield
        if progress is None or outcome.excinfo is not None:
            return
        report = outcome.get_result()
        progress.is_skipped_by_mark |= report.skipped and is_marked_to_skip(item, call)
        if report.failed:
            progress.failures_made.append(report)
        # pytest-retry reruns within this hook. If that is for a subtest, the first try then passes.
        elif report.skipped and progress.tries > tries:
            progress.rerun_skipped = True

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        progress = self.progress_of(report.nodeid)
        if hasattr(report, "context"):
            progress.take_subtest(report, is_final=not self.may_rerun)
            return
        progress.take_phase(report)
        # A plugin with a loop of its own runs cases outside their protocol.
        if progress.is_torn_down and progress.case != self.current:
            self.running.pop(progress.case).end()
