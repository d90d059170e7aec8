"""Imports heavy modules once, and forks a pytest process for each attempt.

fork_server.cpp starts it as `python -m coord_preload FOLDER`. That folder holds:

    plan.json  what to import, and how to start a keeper
    news       a FIFO to the agent: "ready PID", or a line that says why it can't serve
    socket     each call becomes the channel of a new keeper

A new keeper's only child is a preforked child, which waits until the keeper hands it the test.
"""

from __future__ import annotations

import contextlib
import fcntl
import importlib
import json
import os
import runpy
import select
import socket
import sys
import time
import traceback
from typing import Any, NoReturn

import coord_premises
from coord_exit import Exit, spare_temporary_folders
from coord_forking import (
    PR_SET_CHILD_SUBREAPER,
    Inheritance,
    UnsafeToFork,
    flush_output,
    fork_orphan,
    prctl,
    renew_process,
)
from coord_learning import Learner
from coord_pytest_events import Events
from coord_shelf import Shelf
from coord_wire import from_wire
from coord_wishes import IS_TEST, SMALL_HEAP, Borrower, Wishes

PR_SET_PTRACER = 0x59616D61
# pytest and pytest-cov set these in each process, and they mean nothing to an import.
PYTESTS_OWN = ("PYTEST_CURRENT_TEST", "COVERAGE_FILE", "COV_CORE_DATAFILE", "COV_CORE_CONTEXT")
# As in keeper_channel.h.
CHANNEL_FD = 3
PREFORKED_FD = 4


def native(text: str) -> str:
    return os.fsdecode(from_wire(text).encode("utf-8", "surrogateescape"))


def variables(env: dict[str, str]) -> dict[str, str]:
    return {native(name): native(value) for name, value in env.items()}


def import_pytest() -> None:
    importlib.import_module("pytest")
    plugins = getattr(sys.modules["_pytest.config"], "default_plugins", ())
    # All that each pytest would import as it starts.
    for name in (*plugins, "_argcomplete", "config.compat"):
        with contextlib.suppress(ImportError):
            importlib.import_module(f"_pytest.{name}")
    for name in ("pdb", "coord_pytest"):
        importlib.import_module(name)


def excuse_plugins(preloaded: set[str]) -> None:
    """pytest warns of a plugin that was imported before it, and `-W error` makes that fatal."""
    hook = sys.modules["_pytest.assertion.rewrite"].AssertionRewritingHook
    warn = getattr(hook, "_warn_already_imported", None)
    if warn is not None:
        hook._warn_already_imported = lambda self, name: name in preloaded or warn(self, name)


def take_folder_and_output(launch: dict[str, Any]) -> None:
    os.chdir(native(launch["cwd"]))
    output = os.open(native(launch["output"]), os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK)
    os.set_blocking(output, True)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)


class Server:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.news = os.open(os.path.join(folder, "news"), os.O_WRONLY | os.O_NONBLOCK)
        with open(os.path.join(folder, "plan.json"), encoding="utf-8") as stream:
            self.plan = json.load(stream)
        os.unlink(stream.name)  # Its variables may hold secrets.
        self.keeper_env = variables(self.plan["keeper_env"])
        self.is_auto = not self.plan.get("modules")
        self.inheritance = Inheritance()
        self.coverage: Any = sys.modules.get("coord_coverage")
        self.shelf = Shelf(native(self.plan["root"]))
        self.learner = Learner(self.shelf, folder, self.news)
        self.wishes = Wishes()
        self.settled_pid = 0

    def say(self, text: str) -> None:
        line = " ".join(text.split())[:500] + "\n"
        with contextlib.suppress(OSError):
            os.write(self.news, line.encode("utf-8", "backslashreplace"))

    def give_up(self, why: str) -> NoReturn:
        self.say(why)
        os._exit(1)

    def load(self) -> None:
        pid, name = os.getpid(), "pytest"
        # Such a script may judge the exit code, or watch the process.
        if self.is_auto and os.getpgid(0) != pid:
            self.give_up("`python` is a wrapper that starts the interpreter without `exec`")
        prctl(PR_SET_CHILD_SUBREAPER, 1)  # So that no process of an import goes unnoticed.
        modules = self.plan.get("modules", [])
        try:
            import_pytest()
            self.exit = Exit()
            with self.inheritance.watching(), coord_premises.noting(modules):
                for name in modules:
                    importlib.import_module(name)
                    if os.getpid() != pid:
                        os._exit(0)
                    self.inheritance.check_cuda(name)
            flush_output()
            if self.coverage:
                self.coverage.suspend()
            self.inheritance.check()
        except UnsafeToFork as unsafe:
            self.give_up(str(unsafe))
        except BaseException as error:
            why = traceback.format_exception_only(type(error), error)[-1]
            self.give_up(f"{name} can't be imported ({why.strip()})")
        prctl(PR_SET_CHILD_SUBREAPER, 0)
        spare_temporary_folders(self.folder)
        self.preloaded: set[str] = set()
        excuse_plugins(self.preloaded)
        if self.is_auto:
            self.shelf.ignored = {*map(native, self.plan["own"]), *PYTESTS_OWN}
            self.shelf.install()
            self.learner.first_env = dict(os.environ)
            # Nobody reads what later imports print.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), 1)
                os.dup2(nowhere.fileno(), 2)

    def settle(self) -> None:
        """Before a fork. After each import that it has learnt, the server is a new process."""
        if self.settled_pid == os.getpid():
            return
        self.settled_pid = os.getpid()
        hidden = {name: library.modules[name] for name, library in self.shelf.hidden.items()}
        self.preloaded.update(sys.modules, hidden)
        self.exit.spare({**sys.modules, **hidden})
        self.say(f"ready {os.getpid()}")

    def serve(self) -> tuple[socket.socket, socket.socket]:
        """Returns only in a preforked child, with its lines to the keeper and to the server."""
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(os.path.join(self.folder, "socket"))
            listener.listen(socket.SOMAXCONN)
            self.settle()
            while True:
                if not self.await_call(listener):
                    continue
                self.settle()
                ours, theirs = socket.socketpair()
                with listener.accept()[0] as call:
                    try:
                        # So the keeper is the agent's child like any other.
                        if fork_orphan():
                            ours.close()
                            self.wishes.close()
                            return self.start_keeper(call), theirs
                    except OSError as error:
                        self.give_up(f"a keeper can't be started ({error})")
                theirs.close()
                self.wishes.add(ours)

    def await_call(self, listener: socket.socket) -> bool:
        """Wishes come first, since the next shard would likely make the same imports."""
        wishes, events = self.wishes, select.poll()
        events.register(self.news, 0)  # It reports an error once the agent has let go.
        for line in wishes.lines:
            events.register(line, select.POLLIN)
        hold = wishes.hold_seconds() if self.is_auto else 0
        if not hold:
            events.register(listener, select.POLLIN)
        ready = dict(events.poll(0 if wishes.queue else 1000 * hold or None))
        if self.news in ready:
            os._exit(0)
        lines = [line for line in wishes.lines if line.fileno() in ready]
        for line in lines:
            wishes.read(line)
        if not wishes.queue:
            return not lines and listener.fileno() in ready
        wishes.queue.extendleft(reversed(self.learner.learn(wishes.queue.popleft())))
        wishes.last_news = time.monotonic()
        return False

    def start_keeper(self, call: socket.socket) -> socket.socket:
        os.setsid()
        ours, theirs = socket.socketpair()
        preforked = os.fork()
        if preforked == 0:
            ours.close()
            return theirs
        copies = [fcntl.fcntl(one, fcntl.F_DUPFD, PREFORKED_FD + 1) for one in (call, ours)]
        os.dup2(copies[0], CHANNEL_FD)
        os.dup2(copies[1], PREFORKED_FD)
        for name in os.listdir("/proc/self/fd"):
            if int(name) > PREFORKED_FD:
                os.closerange(int(name), int(name) + 1)
        keeper = native(self.plan["keeper"])
        argv = [keeper, "--preforked", str(preforked)]
        os.execve(keeper, argv, self.keeper_env)

    def take_over(self, keeper: socket.socket, line: socket.socket) -> None:
        """Becomes the test's process. If it exits before it answers, the keeper starts another."""
        try:
            with keeper, keeper.makefile("rb") as orders:
                order = orders.readline()
                if not order:
                    os._exit(0)
                self.inheritance.check_files()
                WarmStart(self, json.loads(order)).enter(line)
                keeper.sendall(b"y")
        except UnsafeToFork as unsafe:
            self.give_up(str(unsafe))
        except Exception as error:
            self.give_up(f"a forked process can't be set up ({error})")
        os.close(self.news)


class WarmStart:
    """A preforked child on its way to being the test."""

    def __init__(self, server: Server, launch: dict[str, Any]) -> None:
        self.server = server
        self.launch = launch
        self.argv = [native(word) for word in launch["argv"]]
        self.pid = os.getpid()
        self.plugin: Any = sys.modules["coord_pytest"]
        self.plan = self.plugin.read_plan(self.plugin.plan_files(self.argv)[0])
        self.events = Events(from_wire(self.plan["events"]))
        self.borrower: Borrower | None = None

    def enter(self, line: socket.socket) -> None:
        """Does what `start` in launch.cpp does for a new process, and then what Python would."""
        server = self.server
        os.setpgid(0, 0)
        prctl(PR_SET_PTRACER, os.getppid())
        take_folder_and_output(self.launch)
        if server.is_auto:
            server.learner.restore_environment()
        # Only what is this attempt's own, so that what the imports have set stays.
        own = variables({name: self.launch["env"][name] for name in server.plan["own"]})
        os.environ.update(own)
        sys.argv[:] = ["pytest", *self.argv[3:]]
        if hasattr(sys, "orig_argv"):
            vars(sys)["orig_argv"] = self.argv
        server.inheritance.make_own()
        renew_process()
        if "coord_stacks" in sys.modules:
            sys.modules["coord_stacks"].renew()
        if server.coverage:
            server.coverage.resume()
        coord_premises.arm()
        server.exit.arm()
        self.plugin.keep_captured_output()
        self.plugin.after_collection.append(self.after_collection)
        self.events.emit(
            "forked", names=server.plan.get("modules", []), count=server.learner.suspects
        )
        if server.is_auto:
            self.borrow(line, own)
        else:
            line.close()

    def borrow(self, line: socket.socket, own: dict[str, str]) -> None:
        server = self.server
        # The server's own folders outlast the attempt's.
        shared = {n: value for n, value in own.items() if n not in server.plan["replaced"]}
        self.borrower = Borrower(server.shelf, line, shared)
        is_small = server.learner.objects < SMALL_HEAP
        self.borrower.begin(server.exit, is_small, lambda n: self.events.emit("preloaded", id=n))
        server.shelf.on_doubt = self.start_afresh
        if not self.plan.get("discover"):
            self.borrower.send(IS_TEST)
            # A library that always crashes at the exit then does so once.
            server.exit.is_whole |= server.wishes.is_scouting
        for name, why in server.learner.refused.items():
            self.events.emit("refused", id=name, message=why)

    def after_collection(self) -> None:
        if why := coord_premises.broken_premise():
            self.start_afresh(why)
        if self.borrower:
            self.borrower.end_collection()

    def start_afresh(self, why: str) -> None:
        if os.getpid() != self.pid:
            return
        self.events.emit("afresh", message=why)
        take_folder_and_output(self.launch)
        os.execvpe(self.argv[0], self.argv, variables(self.launch["env"]))


def main() -> None:
    server = Server(sys.argv.pop())
    server.load()
    server.take_over(*server.serve())
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
