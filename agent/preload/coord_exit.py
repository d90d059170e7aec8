"""Spares a forked process the part of Python's exit that would only copy the server's memory.

The exit stays Python's own. What the imports made is never freed, so what a test has left in it is
finalised here.
"""

from __future__ import annotations

import ctypes
import gc
import io
import sys
import tempfile
import weakref
from types import ModuleType
from typing import Any

LAYERS: dict[type, int] = {
    io.TextIOWrapper: 1,
    io.BufferedWriter: 3,
    io.BufferedRandom: 3,
    io.FileIO: 4,
}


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


class Survivors:
    """Dies when Python has collected the tests' garbage, and has yet to empty a module."""

    def __del__(self) -> None:
        # The collector lists nothing that the server froze.
        mortals = [one for one in gc.get_objects() if hasattr(type(one), "__del__")]
        spared = {id(self), id(sys.stdout), id(sys.stderr)}
        for stream in (sys.stdout, sys.stderr):
            buffer = getattr(stream, "buffer", None)
            spared |= {id(buffer), id(getattr(buffer, "raw", None))}
        for one in sorted(mortals, key=depth_of):
            if id(one) not in spared:
                ctypes.pythonapi.PyObject_CallFinalizer(ctypes.py_object(one))


class LastRites:
    """Dies when Python has shut off imports, just before it visits the modules."""

    def __init__(self, modules: dict[str, ModuleType]) -> None:
        views = {name: version_of(vars(module)) for name, module in modules.items()}
        self.known = [(name, modules[name], view, view.value) for name, view in views.items()]
        keep_alive(self.known)

    def __del__(self) -> None:
        if sys.meta_path:
            return  # This is not the exit.
        # Python would write to every global of these, though no test has changed one.
        for name, module, view, version in self.known:
            if view.value == version and sys.modules.get(name) is module:
                del sys.modules[name]
        # It empties the last module first.
        last = sys.modules["coord_survivors"] = ModuleType("coord_survivors")
        vars(last)["survivors"] = Survivors()
        keep_alive(last)


def spare_imports() -> None:
    """In the server, after the imports."""
    modules = {name: one for name, one in sys.modules.items() if type(one) is ModuleType}
    keep_alive([dict(vars(module)) for module in modules.values()])
    # The last of the attributes that Python drops as its exit begins.
    vars(sys)["__interactivehook__"] = LastRites(modules if dictionaries_have_versions() else {})


def spare_temporary_folders(home: str) -> None:
    """Or the first shard to end would remove them for all. They go with the server's `home`."""
    for finalizer in list(vars(weakref.finalize)["_registry"]):
        owner = (finalizer.peek() or [None])[0]
        if isinstance(owner, tempfile.TemporaryDirectory) and str(owner.name).startswith(home):
            finalizer.atexit = False
