"""Imports heavy modules once, and forks a pytest process for each attempt.

fork_server.cpp starts it as `python -m coord_preload FOLDER`. That folder holds:

    plan.json  what to import, and how to start a keeper
    news       a FIFO to the agent: "ready PID", or a line that says why it can't serve
    socket     each call becomes the channel of a new keeper

A new keeper's only child is a preforked child, which waits until the keeper hands it the test.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import gc
import importlib
import json
import os
import runpy
import select
import socket
import sys
import traceback
from typing import Any, NoReturn

import coord_premises
from coord_exit import spare_imports, spare_temporary_folders
from coord_forking import Inheritance, UnsafeToFork, fork_orphan, prctl
from coord_wire import from_wire

PR_SET_CHILD_SUBREAPER = 36
PR_SET_PTRACER = 0x59616D61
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


def flush_output() -> None:
    """Or every child would print what is left in the buffers."""
    sys.stdout.flush()
    sys.stderr.flush()
    ctypes.CDLL(None).fflush(None)


def take_folder_and_output(launch: dict[str, Any]) -> None:
    os.chdir(native(launch["cwd"]))
    output = os.open(native(launch["output"]), os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK)
    os.set_blocking(output, True)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)


def start_afresh(launch: dict[str, Any], why: str) -> None:
    take_folder_and_output(launch)
    os.write(2, os.fsencode(f"[coord: starting again without `preload`, since {why}]\n"))
    argv = [native(word) for word in launch["argv"]]
    os.execvpe(argv[0], argv, variables(launch["env"]))


class Server:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.news = os.open(os.path.join(folder, "news"), os.O_WRONLY | os.O_NONBLOCK)
        with open(os.path.join(folder, "plan.json"), encoding="utf-8") as stream:
            self.plan = json.load(stream)
        os.unlink(stream.name)  # Its variables may hold secrets.
        self.keeper_env = variables(self.plan["keeper_env"])
        self.inheritance = Inheritance()
        self.coverage: Any = sys.modules.get("coord_coverage")

    def say(self, text: str) -> None:
        line = " ".join(text.split())[:500] + "\n"
        with contextlib.suppress(OSError):
            os.write(self.news, line.encode("utf-8", "backslashreplace"))

    def give_up(self, why: str) -> NoReturn:
        self.say(why)
        os._exit(1)

    def load(self) -> None:
        prctl(PR_SET_CHILD_SUBREAPER, 1)  # So that no process of an import goes unnoticed.
        pid, name = os.getpid(), "pytest"
        try:
            import_pytest()
            with self.inheritance.watching(), coord_premises.noting(self.plan["modules"]):
                for name in self.plan["modules"]:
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
        excuse_plugins(set(sys.modules))
        spare_imports()
        spare_temporary_folders(self.folder)
        # Or each child's collector would touch, and so copy, every page.
        gc.freeze()

    def serve(self) -> socket.socket:
        """Returns only in a preforked child, with its line to the keeper."""
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(os.path.join(self.folder, "socket"))
            listener.listen(socket.SOMAXCONN)
            events = select.poll()
            events.register(listener, select.POLLIN)
            events.register(self.news, 0)  # It reports an error once the agent has let go.
            self.say(f"ready {os.getpid()}")
            while self.news not in dict(events.poll()):
                with listener.accept()[0] as call:
                    try:
                        # So the keeper is the agent's child like any other.
                        if fork_orphan():
                            return self.start_keeper(call)
                    except OSError as error:
                        self.give_up(f"a keeper can't be started ({error})")
        os._exit(0)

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

    def take_over(self, keeper: socket.socket) -> None:
        """Becomes the test's process. If it exits before it answers, the keeper starts another."""
        try:
            with keeper, keeper.makefile("rb") as orders:
                order = orders.readline()
                if not order:
                    os._exit(0)
                self.inheritance.check_files()
                self.enter(json.loads(order))
                keeper.sendall(b"y")
        except UnsafeToFork as unsafe:
            self.give_up(str(unsafe))
        except Exception as error:
            self.give_up(f"a forked process can't be set up ({error})")
        os.close(self.news)

    def enter(self, launch: dict[str, Any]) -> None:
        """Does what `start` in launch.cpp does for a new process, and then what Python would."""
        os.setpgid(0, 0)
        prctl(PR_SET_PTRACER, os.getppid())
        take_folder_and_output(launch)
        # Only what is this attempt's own, so that what the imports have set stays.
        for name, value in launch["env"].items():
            if self.plan["env"].get(name) != value or name == "CUDA_VISIBLE_DEVICES":
                os.environ[native(name)] = native(value)
        argv = [native(word) for word in launch["argv"]]
        sys.argv[:] = ["pytest", *argv[3:]]
        if hasattr(sys, "orig_argv"):
            vars(sys)["orig_argv"] = argv
        self.inheritance.make_own()
        if "coord_stacks" in sys.modules:
            sys.modules["coord_stacks"].renew()
        if self.coverage:
            self.coverage.resume()
        coord_premises.arm(lambda why: start_afresh(launch, why))


def main() -> None:
    server = Server(sys.argv.pop())
    server.load()
    server.take_over(server.serve())
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
