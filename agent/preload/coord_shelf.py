"""`preload: auto`: the libraries that a fork server holds ready, out of its children's sight.

A library enters `sys.modules` only when the child imports it. So at that moment the shelf can check
that the import would have gone as it did in the server, and repeat what the import did to the
process. An import that the shelf lacks is told to the server as a wish.
"""

from __future__ import annotations

import os
import sys
import warnings
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any, Callable, Iterable, Mapping

from coord_forking import Inheritance, UnsafeToFork
from coord_meddling import Meddling

Changes = Mapping[str, Any]  # To the environment. None stands for a variable that was removed.


def changes_between(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str | None]:
    return {name: new.get(name) for name, _ in set(old.items()) ^ set(new.items())}


def change_environment(changes: Changes) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@lru_cache(None)
def real_folder(folder: str) -> str:
    return os.path.realpath(folder)


def is_test_code(file: str) -> bool:
    name = os.path.basename(file)
    return name == "conftest.py" or name.startswith("test_") or name.endswith("_test.py")


@dataclass
class Wish:
    """An import, and the state of the process that made it."""

    name: str
    changes: Changes
    path: list[str]
    cwd: str
    own_variables: dict[str, str]  # Those that differ from attempt to attempt.
    is_late: bool  # A case made it, and not the collection.
    is_for_plugin: bool
    meddled: list[str]  # Packages.


@dataclass
class Library:
    """What one import brought in."""

    wish: Wish
    modules: dict[str, Any] = field(default_factory=dict)
    needs: list[Library] = field(default_factory=list)
    builds_on: set[str] = field(default_factory=set)  # The packages of `needs`, if not standard.
    absent: set[str] = field(default_factory=set)  # Modules that it tried to import in vain.
    variables_read: set[str] | None = None  # None: it may have read any.
    is_standard: bool = False
    is_compiled: bool = False
    files: list[str] = field(default_factory=list)  # One of each package.
    # What it did to the process.
    changes: Changes = field(default_factory=dict)
    path: list[str] = field(default_factory=list)
    warned: list[warnings.WarningMessage] = field(default_factory=list)
    filters: list[Any] = field(default_factory=list)
    mortals: list[Any] = field(default_factory=list)
    pid_globals: list[tuple[dict[str, Any], str]] = field(default_factory=list)
    inheritance: Inheritance = field(default_factory=Inheritance)


class Shelf:
    """A finder and a loader of modules. Its owner sets the `on_` members."""

    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)
        self.hidden: dict[str, Library] = {}  # By the names of their modules.
        self.taken: list[Library] = []
        self.first_env: dict[str, str] = {}
        self.ignored: set[str] = set()  # Variables.
        self.set_by_libraries: set[tuple[str, Any]] = set()
        self.has_collected = False
        self.meddling = Meddling(self.is_own)
        self.importer: FrameType | None = None
        # Those that came in for the sake of one of their parts, and are yet to be imported.
        self.unasked: list[Library] = []
        self.on_miss: Callable[[str, FrameType], None] = lambda name, frame: None
        self.on_take: Callable[[Library], None] = lambda library: None
        self.on_doubt: Callable[[str], None] | None = None

    def install(self) -> None:
        finder: Any = self
        sys.meta_path.insert(0, finder)
        # pytest's finder will stand before it, and would load plugins again.
        hook = sys.modules["_pytest.assertion.rewrite"].AssertionRewritingHook
        rewriting = hook.find_spec

        def find_spec(own: Any, name: str, path: Any = None, target: Any = None) -> Any:
            return self.answer(name, sys._getframe(1)) or rewriting(own, name, path, target)

        hook.find_spec = find_spec

    def is_own(self, file: str) -> bool:
        """Whether it belongs to the workspace or the tests, and so is never preloaded."""
        return is_test_code(file) or self.is_in_workspace(file)

    def is_in_workspace(self, file: str) -> bool:
        real = real_folder(os.path.dirname(file)) + "/" + os.path.basename(file)
        inside = real[len(self.root) :] if (real + "/").startswith(self.root + "/") else None
        is_installed = inside is None or "/site-packages/" in inside or "/lib/python3" in inside
        return not is_installed

    def changes(self) -> dict[str, str | None]:
        changed = changes_between(self.first_env, os.environ)
        return {name: value for name, value in changed.items() if name not in self.ignored}

    def own_changes(self) -> set[tuple[str, Any]]:
        return set(self.changes().items()) - self.set_by_libraries

    def put(self, library: Library) -> None:
        self.set_by_libraries |= set(library.changes.items())
        for name, module in library.modules.items():
            self.hidden[name] = library
            sys.modules.pop(name, None)
            parent, _, leaf = name.rpartition(".")
            names = self.globals_outside(library, parent)
            if names.get(leaf) is module:
                del names[leaf]

    def globals_outside(self, library: Library, name: str) -> dict[str, Any]:
        holder = self.hidden[name].modules if name in self.hidden else sys.modules
        module = None if name in library.modules else holder.get(name)
        return vars(module) if isinstance(module, ModuleType) else {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return self.answer(name, sys._getframe(1))

    def answer(self, name: str, caller: FrameType) -> ModuleSpec | None:
        # Whoever only asks if a module exists gets the true answer from the other finders.
        if caller.f_back is None or caller.f_back.f_code.co_name != "_find_and_load_unlocked":
            return None
        if name not in self.hidden:
            self.on_miss(name, caller)
            return None
        while caller.f_back and "importlib" in caller.f_code.co_filename:
            caller = caller.f_back
        self.importer = caller
        loader: Any = self
        return ModuleSpec(name, loader)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, stand_in: ModuleType) -> None:
        """Python returns whatever `sys.modules` holds afterwards."""
        library = self.hidden.get(stand_in.__name__)
        try:
            if library is not None:
                if stand_in.__name__.partition(".")[0] != library.wish.name.partition(".")[0]:
                    self.unasked.append(library)
                self.take(library, stand_in)
        finally:
            self.importer = None

    def end_collection(self) -> None:
        # Nothing shows when these are imported, so their variables must hold to the end.
        for library in self.unasked:
            is_settled = library.is_standard or library.wish.is_for_plugin
            variable = None if is_settled else self.changed_variable(library)
            if variable and self.on_doubt:
                self.on_doubt(f"{library.wish.name} was preloaded with another value of {variable}")
        self.has_collected = True

    def take(self, library: Library, stand_in: ModuleType) -> None:
        for needed in library.needs:
            if self.hidden.get(next(iter(needed.modules), "")) is needed:
                self.take(needed, stand_in)
        # What any file imports as it is collected, plain pytest has too before a case runs.
        on_doubt = self.on_doubt if library.wish.is_late or not self.has_collected else None
        if on_doubt and (why := self.broken_premise(library, stand_in)):
            on_doubt(why)
        self.repeat_warnings(library, on_doubt)
        for name, module in library.modules.items():
            self.hidden.pop(name, None)
            if sys.modules.get(name, stand_in) is stand_in:
                sys.modules[name] = module
                parent, _, leaf = name.rpartition(".")
                self.globals_outside(library, parent).setdefault(leaf, module)
        for names, name in library.pid_globals:
            names[name] = os.getpid()
        change_environment(library.changes)
        sys.path += [entry for entry in library.path if entry not in sys.path]
        self.taken.append(library)
        self.on_take(library)

    def repeat_warnings(self, library: Library, on_doubt: Callable[[str], None] | None) -> None:
        """Under the filters that pytest has now, which may make one an error."""
        for one in library.warned:
            file, line, module = one.filename, one.lineno, one.line
            if module is None and self.importer:
                file, line = self.importer.f_code.co_filename, self.importer.f_lineno
                module = self.importer.f_globals.get("__name__")
            try:
                warnings.warn_explicit(one.message, one.category, file, line, module or file)
            except Warning:
                if on_doubt:
                    on_doubt(f"a warning of {library.wish.name} is an error here")
                raise
        if library.filters:
            vars(warnings)["filters"][:0] = library.filters
            vars(warnings)["_filters_mutated"]()

    def changed_variable(self, library: Library) -> str | None:
        differences = set(self.changes().items()) ^ set(library.wish.changes.items())
        names = {name for name, _ in differences - self.set_by_libraries}
        read = library.variables_read
        return min(names if read is None else names & read, default=None)

    def broken_premise(self, library: Library, stand_in: ModuleType) -> str | None:
        wish = library.wish
        if variable := self.changed_variable(library):
            return f"{wish.name} was preloaded with another value of {variable}"
        if self.importer and not self.has_collected:
            for name in sorted(self.meddling.packages(self.importer) & library.builds_on):
                return f"{wish.name} was preloaded before {name} was set up in this way"
        if os.getcwd() != wish.cwd:
            return f"{wish.name} was preloaded in another working folder"
        names = library.modules.keys() | library.absent
        for name in sorted(names & sys.modules.keys()):
            if sys.modules[name] is not stand_in:
                return f"{wish.name} was preloaded without this process's {name}"
        if found := found_in(set(sys.path) ^ set(wish.path), names):
            return f"{wish.name} was preloaded with another path to {found}"
        if not library.is_standard and is_measured(library.files):
            return f"the coverage of {wish.name} is measured"
        try:
            library.inheritance.check_files()
        except UnsafeToFork as unsafe:
            return str(unsafe)
        return None


def found_in(folders: set[str], names: Iterable[str]) -> str | None:
    for name in sorted(name for name in names if "." not in name) if folders else ():
        if getattr(PathFinder.find_spec(name, list(folders)), "origin", None):
            return name
    return None


def is_measured(files: list[str]) -> bool:
    """Then the lines that run at import must count. coverage.py has no public way to ask."""
    coverage = getattr(sys.modules.get("coverage"), "Coverage", None)
    measurements = getattr(coverage, "_instances", ())
    return any(one._should_trace(file, None).trace for one in measurements for file in files)
