"""`preload: auto`: both ends of the line on which a forked process tells its server of imports.

The first processes are scouts. What a scout imports while it collects, the server imports at once,
and further shards wait for that. Any other import is worth it only when a second process makes it.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import sys
import time
from collections import Counter, deque
from json import dumps
from os import getpid, write
from types import FrameType
from typing import Callable

from coord_exit import Exit
from coord_pytest_events import identity
from coord_shelf import Library, Shelf, Wish

# Some names above are bound now because tests replace `os.write` and the like.

# A scout that has wished for nothing for so long holds no other shard up.
SCOUT_PATIENCE_SECONDS = 0.5
# The whole exit of a heap with so many objects of libraries takes about a tenth of a second.
SMALL_HEAP = 10_000
# The lines that are no wishes.
IS_TEST, COLLECTED = b"test", b"collected"


class Wishes:
    """The server's end."""

    def __init__(self) -> None:
        self.queue: deque[Wish] = deque()
        self.is_scouting = True
        self.lines: dict[socket.socket, bytes] = {}  # Each with the start of its next wish.
        self.scouts: set[socket.socket] = set()
        self.counts: Counter[str] = Counter()
        self.last_news = 0.0

    def add(self, line: socket.socket) -> None:
        self.lines[line] = b""
        if self.is_scouting:
            self.scouts.add(line)
            self.last_news = time.monotonic()

    def read(self, line: socket.socket) -> None:
        news = line.recv(1 << 16)
        *texts, self.lines[line] = (self.lines[line] + news).split(b"\n")
        for text in texts:
            if text == IS_TEST:
                self.is_scouting = False
            elif text == COLLECTED:
                self.scouts.discard(line)
            else:
                # A line is cut where its writer found no room.
                with contextlib.suppress(ValueError, TypeError):
                    self.take(Wish(**json.loads(text)), line in self.scouts)
        if not news:
            self.scouts.discard(line)
            del self.lines[line]
            line.close()

    def take(self, wish: Wish, is_from_scout: bool) -> None:
        self.counts[wish.name] += 1
        if is_from_scout or self.counts[wish.name] > 1:
            self.queue.append(wish)

    def hold_seconds(self) -> float:
        """How much longer a new shard should wait for the scouts."""
        left = self.last_news + SCOUT_PATIENCE_SECONDS - time.monotonic()
        return max(left, 0) if self.scouts else 0

    def close(self) -> None:
        for line in self.lines:
            line.close()


class Borrower:
    """The forked process's end. It also acts on what the process takes from the shelf."""

    def __init__(self, shelf: Shelf, line: socket.socket, own_variables: dict[str, str]) -> None:
        self.shelf = shelf
        line.setblocking(False)
        self.line = line.detach()
        self.line_identity = identity(self.line)
        self.own_variables = own_variables
        self.pid = getpid()
        self.wished: set[str] = set()
        self.usual_changes: object = None  # Once the cases are collected.

    def begin(self, ending: Exit, is_small: bool, note: Callable[[str], None]) -> None:
        def on_take(library: Library) -> None:
            library.inheritance.make_own()
            ending.mortals += library.mortals
            ending.is_whole |= library.is_compiled and is_small
            if not library.is_standard:
                note(library.wish.name)
            # Otherwise a whole exit could not free these.
            library.modules, library.mortals, library.pid_globals = {}, [], []

        self.shelf.first_env = dict(os.environ)
        self.shelf.on_miss, self.shelf.on_take = self.wish_for, on_take

    @staticmethod
    def is_loading_plugins() -> bool:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_name != "load_setuptools_entrypoints":
            frame = frame.f_back
        return frame is not None

    def send(self, text: bytes) -> None:
        # A test may close descriptors that aren't its own, and get their numbers.
        if getpid() == self.pid and identity(self.line) == self.line_identity:
            with contextlib.suppress(OSError):
                write(self.line, text + b"\n")

    def wish_for(self, name: str, caller: FrameType) -> None:
        if name not in self.wished:
            self.wished.add(name)
            # A test may have replaced anything that this calls.
            with contextlib.suppress(Exception):
                self.send_wish(name, caller)

    def send_wish(self, name: str, caller: FrameType) -> None:
        frame: FrameType | None = caller
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        # What a library imports as it is loaded comes with that library.
        if frame and frame.f_globals.get("__name__") != "__main__":
            file = frame.f_code.co_filename
            if not self.shelf.is_own(file):
                return
        # The variables that one case sets for itself would suit no other.
        is_late = self.shelf.has_collected
        if is_late and self.shelf.own_changes() != self.usual_changes:
            return
        # Nor would one that names a temporary file.
        if any(os.environ["TMPDIR"] in (value or "") for _, value in self.shelf.own_changes()):
            return
        path = [entry for entry in sys.path if isinstance(entry, str)]
        wish = Wish(
            name,
            self.shelf.changes(),
            path,
            os.getcwd(),
            self.own_variables,
            is_late,
            self.is_loading_plugins(),
            [] if is_late else sorted(self.shelf.meddling.packages(caller)),
        )
        self.send(dumps(vars(wish)).encode())

    def end_collection(self) -> None:
        self.shelf.end_collection()
        self.usual_changes = self.shelf.own_changes()
        self.send(COLLECTED)
