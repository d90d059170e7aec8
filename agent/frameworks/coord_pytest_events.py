"""Writes the lines that pytest_events.cpp reads, and puts pytest's reports into words for them."""

from __future__ import annotations

import os
import re
from json import dumps
from os import fstat, getpid, write
from os import open as os_open
from typing import Any

from coord_wire import to_wire

# The names above are bound now because tests replace `os.open`, `json.dumps` and the like.

MAX_TEXT = 16_000
# The agent shortens details again, and keeps more than this of their end.
KEPT_END = 2_000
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


def failure_details(report: Any) -> str:
    """Ends with the error's own text, whose last line is the cause if it wraps a traceback."""
    text = str(report.longrepr)
    error = str(getattr(getattr(report.longrepr, "reprcrash", None), "message", "")).strip()
    # `--showlocals` prints on after the error.
    if "\n" in error and error.splitlines()[-1].strip() not in text[-KEPT_END:]:
        text += "\n" + error
    return shortened(text)


def skip_reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return shortened(f"xfail: {report.wasxfail}" if report.wasxfail else "xfail")
    reason = report.longrepr[2] if isinstance(report.longrepr, (tuple, list)) else report.longrepr
    return shortened(re.sub("^Skipped(: |$)", "", str(reason)))


def identity(fd: int) -> tuple[int, int] | None:
    try:
        status = fstat(fd)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Events:
    """xdist's workers append to the same file as their controller, each line in one write."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.pid = getpid()
        self.open()

    # It stays open, since a test may use up all descriptors.
    def open(self) -> None:
        self.fd = os_open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self.file = identity(self.fd)

    def emit(self, event: str, **fields: Any) -> None:
        # A test's forked child may run on through pytest's hooks.
        if getpid() != self.pid:
            return
        # A test may close descriptors that aren't its own, and get their numbers.
        if identity(self.fd) != self.file:
            self.open()
        line = dumps({"event": event, **fields}).encode() + b"\n"
        while line:
            line = line[write(self.fd, line) :]

    def emit_failure(self, event: str, case: str, report: Any) -> None:
        self.emit(event, id=case, message=failure_message(report), details=failure_details(report))
