"""`preload: auto`: both ends of the line on which a forked process tells its server of imports.

The first processes are scouts. What a scout imports, the server imports at once, and further shards
wait for that. What a later process imports is worth it only when a second one does so too.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import sys
import time
from collections import Counter, deque
from types import FrameType
from typing import Callable

from coord_exit import Exit
from coord_shelf import Library, Shelf, Wish

# A scout that has wished for nothing for so long holds no other shard up.
SCOUT_PATIENCE_SECONDS = 0.5
# The whole exit of a heap with so many objects of libraries takes about a tenth of a second.
SMALL_HEAP = 30_000
IS_TEST = b"test\n"


class Wishes:
    """The server's end."""

    def __init__(self) -> None:
        self.queue: deque[Wish] = deque()
        self.is_scouting = True
        self.lines: dict[socket.socket, bytes] = {}  # Each with the start of its next wish.
        self.scouts: dict[socket.socket, bool] = {}  # True for a test, and not a discovery.
        self.counts: Counter[str] = Counter()
        self.last_news = 0.0

    def add(self, line: socket.socket) -> None:
        self.lines[line] = b""
        if self.is_scouting:
            self.scouts[line] = False
            self.last_news = time.monotonic()

    def read(self, line: socket.socket) -> None:
        news = line.recv(1 << 16)
        *texts, self.lines[line] = (self.lines[line] + news).split(b"\n")
        for text in texts:
            if text + b"\n" != IS_TEST:
                self.take(Wish(**json.loads(text)), line in self.scouts)
            elif line in self.scouts:
                self.scouts[line] = True
                self.is_scouting = False
        if not news:
            self.scouts.pop(line, None)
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
        self.line = line
        self.own_variables = own_variables
        self.pid = os.getpid()
        self.wished: set[str] = set()

    def begin(self, ending: Exit, is_small: bool, note: Callable[[str], None]) -> None:
        def on_take(library: Library) -> None:
            library.inheritance.make_own()
            ending.mortals += library.mortals
            ending.is_whole |= library.is_compiled and is_small
            # Or whoever has a plugin installed would pay for a control of each failure and skip.
            if library.is_compiled or not (library.is_standard or self.is_loading_plugins()):
                note(library.wish.name)
            # Or the whole exit could not free them.
            library.modules, library.mortals, library.pid_globals = {}, [], []

        self.shelf.first_env = dict(os.environ)
        self.shelf.on_miss, self.shelf.on_take = self.wish_for, on_take

    @staticmethod
    def is_loading_plugins() -> bool:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_name != "load_setuptools_entrypoints":
            frame = frame.f_back
        return frame is not None

    def send(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            self.line.sendall(data, socket.MSG_NOSIGNAL)

    def wish_for(self, name: str, caller: FrameType) -> None:
        if name in self.wished or os.getpid() != self.pid:
            return
        self.wished.add(name)
        frame: FrameType | None = caller
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        # What a library imports comes with that library.
        is_pytest = frame is None or frame.f_globals.get("__name__") == "__main__"
        if is_pytest or (frame and self.shelf.is_own(frame.f_code.co_filename)):
            path = [entry for entry in sys.path if isinstance(entry, str)]
            wish = Wish(name, self.shelf.changes(), path, os.getcwd(), self.own_variables)
            self.send(json.dumps(vars(wish)).encode() + b"\n")

    def end(self) -> None:
        """The cases are collected. Plain pytest, too, would have all these libraries by now."""
        self.shelf.check_unasked()
        self.shelf.on_miss, self.shelf.on_doubt = lambda name, frame: None, None
        with contextlib.suppress(OSError), self.line:
            self.line.shutdown(socket.SHUT_RDWR)
