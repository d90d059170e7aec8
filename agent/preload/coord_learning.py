"""`preload: auto`: a fork server imports what its children wish for, while they import it too.

No import can be undone. So each is tried in a fork, which becomes the server if all went well.
"""

from __future__ import annotations

import contextlib
import gc
import importlib.util
import json
import os
import re
import select
import signal
import sys
import time
import warnings
from dataclasses import replace
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any, Iterator

from coord_exit import mortals_among, spare_temporary_folders
from coord_forking import (
    PR_SET_CHILD_SUBREAPER,
    UnsafeToFork,
    end_descendants,
    files_of,
    flush_output,
    prctl,
)
from coord_shelf import Library, Shelf, Wish, change_environment, changes_between

# Other shards wait meanwhile.
LONGEST_IMPORT_SECONDS = 120
# Whoever comes first makes these, and all later libraries share them.
COMMON_GROUND = re.compile("cython_runtime|_cython_|swig_runtime_data|__mp_main__")
STANDARD = os.path.dirname(os.__file__) + "/"


def is_standard(file: str) -> bool:
    return file.startswith((STANDARD, "<frozen ")) and "-packages/" not in file


def without_standard(modules: dict[str, Any]) -> dict[str, Any]:
    tops = {name.partition(".")[0] for name in modules} & sys.modules.keys()
    standard = {name for name, file in files_of(tops) if is_standard(file)}
    standard.update(sys.builtin_module_names)
    return {name: one for name, one in modules.items() if name.partition(".")[0] not in standard}


def compiled_files() -> set[bytes]:
    """The compiled files that are loaded, also through ctypes, except Python's own modules."""
    with open("/proc/self/maps", "rb") as maps:
        files = {line.partition(b"/")[2] for line in maps if b" r-xp " in line}
    return {file for file in files if b"/lib-dynload/" not in file}


def is_remembered(files: set[str]) -> bool:
    """Whether an object that the import made holds the name of one of `files`."""
    near = gc.get_referents(*gc.get_objects()) if files else []
    near += gc.get_referents(*(one for one in near if not gc.is_tracked(one)))
    # `files` is among those objects.
    texts = {one for one in near if type(one) is str and not any(one is file for file in files)}
    return any(os.path.basename(file) in text for file in files for text in texts)


class Listed(str):
    """The name of a variable that was met by going through all of them."""

    __slots__ = ()


class Memory:
    """Notes what an import learns of its process, which would be wrong in the next one."""

    def __init__(self, own_variables: dict[str, str]) -> None:
        self.own_variables = own_variables
        self.asked: set[str] = set()
        self.handed_out: list[tuple[str, object]] = []

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        mapping: Any = type(os.environ)
        read, names, getpid = mapping.__getitem__, mapping.__iter__, os.getpid

        def noting_read(own: Any, name: Any) -> Any:
            if not isinstance(name, Listed):
                self.asked.add(os.fsdecode(name))
            value = read(own, name)
            if name in self.own_variables:
                value = Listed(value)
                self.handed_out.append((name, value))
            return value

        def noting_names(own: Any) -> Any:
            return (Listed(name) if isinstance(name, str) else name for name in names(own))

        def noting_pid() -> int:
            pid = getpid()
            caller = sys._getframe(1).f_code
            is_aware = is_standard(caller.co_filename) or caller is Shelf.take.__code__
            if os.getpid is noting_pid and not is_aware:
                pid = Pid(pid)
                self.handed_out.append(("its process id", pid))
            return pid

        mapping.__getitem__, mapping.__iter__, os.getpid = noting_read, noting_names, noting_pid
        try:
            yield
        finally:
            mapping.__getitem__, mapping.__iter__, os.getpid = read, names, getpid

    def take_pids_from(self, modules: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
        """Finds the globals that hold the process id, which a child can put right."""
        spaces = [vars(one) for one in modules.values() if type(one) is ModuleType]
        places = [
            (space, name)
            for space in (spaces if self.handed_out else ())
            for name, value in space.items()
            if type(value) is Pid
        ]
        for space, name in places:
            space[name] = 0
        return places

    def check(self) -> None:
        for name in sorted(self.asked & self.own_variables.keys()):
            raise UnsafeToFork(f"it reads {name}, which differs from shard to shard")
        # Each value is an object of its own, so whoever has kept one shows in its count.
        self.handed_out.append(("", Pid()))
        counts = [sys.getrefcount(value) for _, value in self.handed_out]
        for (name, _), count in zip(self.handed_out, counts):
            if count > counts[-1]:
                raise UnsafeToFork(f"it remembers {name}")


class Pid(int):
    __slots__ = ()


class Learner:
    def __init__(self, shelf: Shelf, folder: str, news: int) -> None:
        self.shelf = shelf
        self.folder = folder
        self.news = news  # It reports an error once the agent has let go.
        self.first_env: dict[str, str] = {}
        self.tried: set[str] = set()
        self.refused: dict[str, str] = {}  # With the reason.
        # The libraries that could make a test fail, even one that doesn't use them.
        self.suspects = 0
        self.objects = 0  # That the imports have made.

    def learn(self, wish: Wish) -> list[Wish]:
        """May return in a new process. If the import is unsafe, its parts are worth a try."""
        if wish.name in self.tried or not self.is_library(wish):
            return []
        self.tried.add(wish.name)
        prctl(PR_SET_CHILD_SUBREAPER, 1)
        ours, theirs = os.pipe()
        server = os.getpid()
        if os.fork() == 0:
            os.close(ours)
            self.try_out(wish, theirs)
            # Until then, the keepers that it starts would not be the agent's children.
            while os.getppid() == server:
                time.sleep(0.0005)
            return []
        os.close(theirs)
        why, parts = self.await_verdict(ours)
        if not why:
            os._exit(0)
        end_descendants()
        prctl(PR_SET_CHILD_SUBREAPER, 0)
        self.refused[wish.name] = why
        return [replace(wish, name=name) for name in parts]

    def await_verdict(self, pipe: int) -> tuple[str, list[str]]:
        events = select.poll()
        events.register(pipe, select.POLLIN)
        events.register(self.news, 0)
        with open(pipe, "rb") as stream:
            if pipe not in dict(events.poll(1000 * LONGEST_IMPORT_SECONDS)):
                return "its import takes too long", []
            why, parts = json.loads(stream.readline() or '["its import ends the process", []]')
        return why, parts

    def is_library(self, wish: Wish) -> bool:
        if wish.name in self.shelf.hidden or wish.name in sys.modules:
            return False
        parent = wish.name.rpartition(".")[0]
        path, sys.path = sys.path, wish.path
        try:
            if not parent:
                spec = importlib.util.find_spec(wish.name)
            else:
                held = self.shelf.hidden[parent].modules if parent in self.shelf.hidden else {}
                package = held.get(parent) or sys.modules[parent]
                spec = PathFinder.find_spec(wish.name.rpartition(".")[2], package.__path__)
        except Exception:
            return False
        finally:
            sys.path = path
        if spec is None:
            return False
        places = [spec.origin] if spec.has_location else spec.submodule_search_locations
        return not any(self.shelf.is_own(str(place)) for place in places or ())

    def try_out(self, wish: Wish, pipe: int) -> None:
        """In the fork, which ends here unless the import is safe."""
        library, why, pid = Library(wish), "", os.getpid()
        prctl(PR_SET_CHILD_SUBREAPER, 1)  # So that no process of the import goes unnoticed.
        try:
            self.load(library)
        except UnsafeToFork as unsafe:
            why = str(unsafe)
        except BaseException as error:
            why = f"its import fails with {type(error).__name__}"
        if os.getpid() != pid:
            os._exit(0)
        prctl(PR_SET_CHILD_SUBREAPER, 0)
        parts = [name for name in library.modules if "." not in name] if why else []
        with open(pipe, "w") as stream:
            # Each after those that it imports, and without the culprit's own package.
            print(json.dumps([why, [one for one in parts if one != wish.name]]), file=stream)
        if why:
            os.kill(pid, signal.SIGKILL)

    def load(self, library: Library) -> None:
        shelf, wish = self.shelf, library.wish
        env, path, visible = dict(os.environ), sys.path, set(sys.modules)
        temporary, compiled = set(self.private_files()), compiled_files()
        self.restore_environment()
        change_environment({**wish.own_variables, **wish.changes})
        os.chdir(wish.cwd)
        sys.path, given = list(wish.path), dict(os.environ)
        shelf.on_miss = lambda name, _: library.absent.add(name)
        memory = Memory(wish.own_variables)
        gc.freeze()
        try:
            with warnings.catch_warnings(record=True) as library.warned:
                warnings.resetwarnings()
                warnings.simplefilter("always")
                shelf.on_take = lambda needed: self.pass_over(needed, library)
                with library.inheritance.watching(), memory.watching():
                    __import__(wish.name)
                library.filters = list(warnings.filters[:-1])
        finally:
            library.needs, shelf.taken = shelf.taken, []
            visible.update(*(needed.modules for needed in library.needs))
            library.modules = {
                name: module
                for name, module in sys.modules.items()
                if name not in visible and not COMMON_GROUND.match(name)
            }
        flush_output()
        library.changes = changes_between(given, os.environ)
        library.path = [entry for entry in sys.path if entry not in wish.path]
        library.absent -= sys.modules.keys()
        self.describe(library, memory, compiled)
        library.inheritance.check_cuda(wish.name)
        library.inheritance.check()
        library.pid_globals = memory.take_pids_from(library.modules)
        memory.check()
        new_files = set(self.private_files()) - temporary - spare_temporary_folders(self.folder)
        if is_remembered(new_files):
            raise UnsafeToFork("it keeps a temporary file that all shards would share")
        # Otherwise a child's `import decimal` would bring in the library that had done so first.
        if not (library.is_standard and library.warned):
            library.modules = without_standard(library.modules)
        for one in (library, *reversed(library.needs)):
            shelf.put(one)
        # OpenMP reads its variables again at each fork, before a child's conftest has set them.
        if not library.is_compiled:
            change_environment(changes_between(os.environ, env))
        sys.path = path

    def restore_environment(self) -> None:
        change_environment(changes_between(os.environ, self.first_env))

    @staticmethod
    def pass_over(needed: Library, library: Library) -> None:
        """What a needed library does is its own affair."""
        if needed.warned:
            own = {id(one.message) for one in needed.warned}
            library.warned[:] = [one for one in library.warned if id(one.message) not in own]
        library.inheritance.pass_over(needed.modules)

    def describe(self, library: Library, memory: Memory, compiled: set[bytes]) -> None:
        files = dict(files_of(library.modules))
        for name, file in files.items():
            if not is_standard(file) and self.shelf.is_in_workspace(file):
                raise UnsafeToFork(f"it imports {name}, which is the workspace's own")
        foreign = {name: file for name, file in files.items() if not is_standard(file)}
        library.files = list({n.partition(".")[0]: file for n, file in foreign.items()}.values())
        library.is_standard = not foreign
        library.builds_on = {
            name.partition(".")[0]
            for needed in library.needs
            for name in without_standard(needed.modules)
        }
        for name in sorted(library.builds_on.intersection(library.wish.meddled)):
            raise UnsafeToFork(f"the tests set {name} up before they import it")
        library.is_compiled = bool(foreign) and compiled_files() != compiled
        # What compiled code reads can't be seen, and any other library may call some.
        if library.is_standard:
            library.variables_read = memory.asked
        # The filters go by the module, which a recorded warning doesn't name.
        modules = {file: name for name, file in files.items()}
        for one in library.warned:
            one.line = None if one.filename == __file__ else modules.get(one.filename, "")
        # Pure Python plugins don't count, or each failure and skip would need a control.
        self.suspects += library.is_compiled or bool(foreign and not library.wish.is_for_plugin)
        made = gc.get_objects()
        self.objects += len(made)
        library.mortals = mortals_among(made)

    def private_files(self) -> Iterator[str]:
        for entry in os.scandir(os.path.join(self.folder, "tmp")):
            if entry.stat(follow_symlinks=False).st_mode & 0o077 == 0:
                yield entry.path
