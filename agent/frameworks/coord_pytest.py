"""Tells coord's agent what pytest collects and runs, as it happens.

It works with pytest 7 to 9 on Python 3.8 and newer, and imports nothing else from outside the
standard library. pytest_events.cpp reads what it writes.
"""

# pluggy's decorators have types only from version 1.3.
# mypy: allow-untyped-decorators

from __future__ import annotations

import os
import re
import sys
from hashlib import sha256
from json import dumps, load
from os import close, getpid, write
from os import open as os_open
from pathlib import Path
from typing import Any, Generator

import pytest
from coord_wire import from_wire, to_wire

# The names above are bound now because tests replace `os.open`, `json.dumps` and the like.

MAX_TEXT = 16_000
IDS_IN_A_LINE = 200


def shortened(text: str) -> str:
    half = MAX_TEXT // 2
    return to_wire(text if len(text) <= MAX_TEXT else f"{text[:half]} [...] {text[-half:]}")


def failure_message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        first, _, rest = str(crash.message).partition("\n")
        # numpy.testing begins its messages on a new line.
        if first.rstrip().endswith(":"):
            first = " ".join([first.rstrip(), *rest.strip().splitlines()[:1]])
        return shortened(first)
    lines = str(report.longrepr).strip().splitlines() or [""]
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    return shortened((errors or lines)[-1])


def skip_reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return shortened(f"xfail: {report.wasxfail}" if report.wasxfail else "xfail")
    reason = report.longrepr[2] if isinstance(report.longrepr, (tuple, list)) else report.longrepr
    return shortened(re.sub("^Skipped(: |$)", "", str(reason)))


class Events:
    def __init__(self, path: str) -> None:
        self.path = path
        self.pid = getpid()

    def emit(self, event: str, **fields: Any) -> None:
        # A test's forked child may run on through pytest's hooks.
        if getpid() != self.pid:
            return
        line = dumps({"event": event, **fields}).encode() + b"\n"
        # Opened each time, since a test may close descriptors that aren't its own.
        fd = os_open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            while line:
                line = line[write(fd, line) :]
        finally:
            close(fd)


class Session:
    """Reports how far pytest itself came."""

    def __init__(self, events: Events) -> None:
        self.events = events

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is None:
            self.events.emit("collected")

    @pytest.hookimpl(tryfirst=True)
    def pytest_internalerror(self, excinfo: Any) -> None:
        self.events.emit("complaint", message=shortened(f"internal error: {excinfo.exconly()}"))

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        self.events.emit("finished")


def is_file(collector: Any) -> bool:
    return isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)


class NoImports:
    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if is_file(collector):
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None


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
        return {"id": to_wire("".join(item.nodeid.partition("::")[1:])), "markers": markers}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        listed: dict[Path, list[dict[str, Any]]] = {path: [] for path in self.files - self.broken}
        for item in session.items:
            listed.get(item.path, []).append(self.describe(item))
        for path, cases in listed.items():
            for start in range(0, len(cases) or 1, IDS_IN_A_LINE):
                some = cases[start : start + IDS_IN_A_LINE]
                self.events.emit("cases", id=to_wire(str(path)), cases=some)


def unit_of(case: str) -> str:
    """A case's class, or else the case. It must agree with `unit_of` in shard.h."""
    file, separator, name = case.partition("::")
    owner, inner, _ = name.partition("::")
    return file + separator + owner if inner and "[" not in owner else case


class Selection:
    """Keeps pytest, and each of xdist's workers, to the shard's file and cases."""

    def __init__(self, plan: dict[str, Any]) -> None:
        self.path = Path(from_wire(plan["path"]))
        self.label: str = plan["label"]
        self.only = set(plan.get("only", ()))
        self.others = set(plan.get("others", ()))
        self.kinds = plan.get("kinds", ())
        self.share: dict[str, Any] | None = plan.get("share")
        self.digest_file = Path(from_wire(plan["events"]) + ".collected")

    def case_id(self, nodeid: str) -> str:
        _, separator, name = nodeid.partition("::")
        # pytest's id of a file outside its rootdir lacks the file.
        if os.path.isabs(self.label) or not separator:
            return self.label + to_wire(separator + name)
        return to_wire(nodeid)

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

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if "coord_premises" in sys.modules:
            sys.modules["coord_premises"].check()
        if self.only:
            items[:] = [item for item in items if self.case_id(item.nodeid) in self.only]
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
        if self.share is not None and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK


class Progress:
    """What is known of a case that has not ended."""

    def __init__(self) -> None:
        self.outcome = "not_run"
        self.message = ""
        self.seconds = 0.0


class Cases:
    """Follows each case. With xdist, this runs in the controller."""

    def __init__(self, events: Events, selection: Selection) -> None:
        self.events = events
        self.case_id = selection.case_id
        self.running: dict[str, Progress] = {}
        self.heard_from_worker = False

    def expect(self, nodeids: list[str]) -> None:
        ids = [self.case_id(nodeid) for nodeid in nodeids]
        for start in range(0, len(ids), IDS_IN_A_LINE):
            self.events.emit("expect", names=ids[start : start + IDS_IN_A_LINE])

    def fail(self, case: str, report: Any) -> None:
        details = shortened(str(report.longrepr))
        self.events.emit("failure", id=case, message=failure_message(report), details=details)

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

    def pytest_collectreport(self, report: Any) -> None:
        case = self.case_id(report.nodeid)
        if report.failed:
            self.fail(case, report)
            self.events.emit("end", id=case, outcome="failed")
        elif report.skipped:
            self.events.emit("end", id=case, outcome="skipped", message=skip_reason(report))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.running[nodeid] = Progress()
        self.events.emit("start", id=self.case_id(nodeid))

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        case = self.case_id(report.nodeid)
        progress = self.running.setdefault(report.nodeid, Progress())
        is_subtest = hasattr(report, "context")
        if report.failed:
            self.fail(case, report)
            progress.outcome = "failed"
        elif report.outcome == "rerun":
            progress.outcome = "rerun"
        elif is_subtest or progress.outcome != "not_run":
            pass
        elif report.skipped:
            progress.outcome, progress.message = "skipped", skip_reason(report)
        elif report.when == "call":
            progress.outcome = "passed"
        if not is_subtest:
            progress.seconds += report.duration
        # A worker that crashes gives one report, of none of the three phases.
        if report.when not in ("setup", "call"):
            del self.running[report.nodeid]
            if progress.outcome != "rerun":
                self.events.emit("end", id=case, **vars(progress))


def keep_captured_output() -> None:
    """Gives names to the files in which pytest holds a case's output, so they outlive a crash."""
    plans = [word.partition("=")[2] for word in sys.argv if word.startswith("--coord-plan=")]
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


def pytest_configure(config: pytest.Config) -> None:
    plan_file = config.getoption("--coord-plan")
    if not plan_file:
        return
    with open(plan_file, encoding="utf-8") as stream:
        plan = load(stream)
    events = Events(from_wire(plan["events"]))
    plugins: list[object] = [Session(events)]
    if plan.get("discover"):
        plugins.append(Discovery(events))
        if plan.get("cases"):
            plugins.append(CaseListing(events, plan.get("case_markers", [])))
        elif not plan.get("markers"):
            plugins.append(NoImports())
    else:
        # Paths in `addopts` or `args` would be collected by every shard.
        config.args = [from_wire(plan["target"])]
        selection = Selection(plan)
        is_worker = hasattr(config, "workerinput")
        plugins = [selection] if is_worker else [*plugins, selection, Cases(events, selection)]
    for plugin in plugins:
        config.pluginmanager.register(plugin)
