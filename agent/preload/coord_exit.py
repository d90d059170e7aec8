"""Spares a forked process the part of Python's exit that would only copy the server's memory.

To free PyTorch's objects takes a second, which is more than many files take to run. So what the
imports made stays, and only its finalisers run. That could hide a crash in a compiled destructor,
so the exit is whole where a test has left a compiled object among them, or where it costs little.
"""

from __future__ import annotations

import ctypes
import gc
import io
import os
import sys
import tempfile
import time
import weakref
from types import ModuleType
from typing import Any

LAYERS: dict[type, int] = {
    io.TextIOWrapper: 1,
    io.BufferedWriter: 3,
    io.BufferedRandom: 3,
    io.FileIO: 4,
}
# After a process has run this long, the time of a whole exit no longer matters.
LONG_SECONDS = 20
HEAP_LIBRARY = os.path.join(os.path.dirname(__file__), "../../coord-heap.so")


def keep_alive(thing: object) -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))


def version_of(names: dict[str, Any]) -> ctypes.c_uint64:
    """A view of the counter that CPython up to 3.13 raises at each change of a dictionary."""
    offset = object.__basicsize__ + ctypes.sizeof(ctypes.c_ssize_t)
    return ctypes.c_uint64.from_address(id(names) + offset)


def dictionaries_have_versions() -> bool:
    probe = {"name": 1}
    before = version_of(probe).value
    probe["name"] = 2
    return version_of(probe).value != before


def depth_of(thing: object) -> int:
    """Whatever writes through another object must be finalised before it."""
    return LAYERS.get(type(thing), 2 if io.IOBase.__base__ in type(thing).__mro__ else 0)


def mortals_among(objects: list[Any]) -> list[Any]:
    kinds = {id(type(one)): type(one) for one in objects}
    mortal = {key for key, kind in kinds.items() if hasattr(kind, "__del__")}
    return [one for one in objects if id(type(one)) in mortal]


def own_code() -> list[int]:
    """Where the interpreter and its standard library are loaded: starts and ends, in turn."""
    inside = ctypes.cast(ctypes.pythonapi.Py_IncRef, ctypes.c_void_p).value or 0
    ranges: list[int] = []
    with io.open("/proc/self/maps", "rb") as maps:  # noqa: UP020 (the exit removes `open`)
        for line in maps:
            if b" r-xp " in line:
                start, end = (int(word, 16) for word in line.partition(b" ")[0].split(b"-"))
                if start <= inside < end:
                    ranges[:0] = start, end
                elif b"/lib-dynload/" in line:
                    ranges += start, end
    return ranges


class Query(ctypes.Structure):
    NAMES = "own_code ranges dict tuple capsule known slots learns unknown"
    _fields_ = [(name, ctypes.c_size_t) for name in NAMES.split()]


class CompiledObjects:
    """The compiled objects that the heap refers to. Each look freezes the heap."""

    def __init__(self) -> None:
        """Raises OSError in a Python whose heap it can't read."""
        is_known = sys.implementation.name == "cpython" and sys.version_info < (3, 15)
        if not is_known or object.__basicsize__ != 16:
            raise OSError("an unknown layout")
        self.walk = ctypes.PyDLL(HEAP_LIBRARY).coord_find_compiled
        self.capsule = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "PyCapsule_Type"))
        self.code: list[int] = []
        self.known = (ctypes.c_size_t * 65_521)()

    def learn(self) -> None:
        self.code, slots = own_code(), len(self.known)
        while True:
            self.known = (ctypes.c_size_t * slots)()
            if self.count_unknown(self.code, learns=True) < slots // 2:
                return
            slots = 4 * slots + 1

    def have_grown(self) -> bool:
        if self.count_unknown(self.code, learns=False) == 0:
            return False
        # The tests may have loaded more of the standard library.
        code = own_code()
        return code == self.code or self.count_unknown(code, learns=False) > 0

    def count_unknown(self, code: list[int], learns: bool) -> int:
        ranges = (ctypes.c_size_t * len(code))(*code)
        types = id(dict), id(tuple), self.capsule
        table = ctypes.addressof(self.known), len(self.known)
        query = Query(ctypes.addressof(ranges), len(code) // 2, *types, *table, learns)
        gc.freeze()
        last: list[None] = []
        gc.freeze()
        self.walk(ctypes.c_void_p(id(last)), ctypes.byref(query))
        return int(query.unknown)


class Exit:
    """How the children of one server end."""

    def __init__(self) -> None:
        self.is_whole = False
        self.mortals: list[Any] = []  # What the imports made, and this process must finalise.
        self.began = 0.0
        self.own_modules = set(sys.modules)
        self.modules: dict[str, ModuleType] = {}
        self.versions: list[tuple[str, ctypes.c_uint64, int]] = []
        self.globals: list[dict[str, Any]] = []
        self.compiled: CompiledObjects | None = None
        try:
            self.compiled = CompiledObjects()
        except OSError:
            self.is_whole = True

    def spare(self, modules: dict[str, Any]) -> None:
        """In the server, after imports. No child's collector then touches, and so copies, them."""
        self.modules = {name: one for name, one in modules.items() if type(one) is ModuleType}
        self.globals = [dict(vars(module)) for module in self.modules.values()]
        if dictionaries_have_versions():
            views = {name: version_of(vars(module)) for name, module in self.modules.items()}
            self.versions = [(name, view, view.value) for name, view in views.items()]
        gc.freeze()
        if self.compiled:
            self.compiled.learn()

    def arm(self) -> None:
        """In a child."""
        self.began = time.monotonic()
        keep_alive(self)
        # The last of the attributes that Python drops as its exit begins.
        vars(sys)["__interactivehook__"] = Cue(self.before_modules)

    def let_go(self) -> None:
        self.modules, self.versions, self.globals, self.mortals = {}, [], [], []
        gc.unfreeze()

    def before_modules(self) -> None:
        """Python is about to visit the modules."""
        if not sys.is_finalizing():
            return
        if self.is_whole or time.monotonic() - self.began > LONG_SECONDS:
            self.let_go()
            return
        # Python would write to every global of these, though no test has changed one.
        for name, view, version in self.versions:
            if view.value == version and sys.modules.get(name) is self.modules[name]:
                del sys.modules[name]
        # It empties the last module first.
        last = sys.modules["coord_survivors"] = ModuleType("coord_survivors")
        vars(last)["cue"] = Cue(self.after_garbage)
        keep_alive(last)

    def after_garbage(self) -> None:
        """Python has collected the tests' garbage, and has yet to empty a module."""
        self.finalise_survivors()
        if self.compiled and self.compiled.have_grown():
            self.free_imports()

    def finalise_survivors(self) -> None:
        spared = {id(sys.stdout), id(sys.stderr)}
        for stream in (sys.stdout, sys.stderr):
            buffer = getattr(stream, "buffer", None)
            spared |= {id(buffer), id(getattr(buffer, "raw", None))}
        # The collector lists nothing that the server froze.
        for one in sorted(mortals_among(gc.get_objects()) + self.mortals, key=depth_of):
            if id(one) not in spared and not isinstance(one, Cue):
                ctypes.pythonapi.PyObject_CallFinalizer(ctypes.py_object(one))

    def free_imports(self) -> None:
        """Does late what Python would have done: collects them, and empties those that remain."""
        theirs = [weakref.ref(self.modules[n]) for n in self.modules if n not in self.own_modules]
        self.let_go()
        gc.collect()
        for reference in reversed(theirs):
            names = getattr(reference(), "__dict__", {})
            names.update(dict.fromkeys(names.keys() - {"__builtins__"}))


class Cue:
    """Acts when Python frees it."""

    def __init__(self, act: Any) -> None:
        self.act = act

    def __del__(self) -> None:
        self.act()


def spare_temporary_folders(home: str) -> set[str]:
    """Keeps the first shard to end from removing them for all. They go with the server's `home`."""
    spared = set()
    for finalizer in list(vars(weakref.finalize)["_registry"]):
        owner = (finalizer.peek() or [None])[0]
        if isinstance(owner, tempfile.TemporaryDirectory) and str(owner.name).startswith(home):
            finalizer.atexit = False
            spared.add(str(owner.name))
    return spared
