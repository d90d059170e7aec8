"""Spares a forked process the part of Python's exit that would only copy the server's memory.

The exit stays Python's own, so what a test made is still destroyed, and a crash there still shows.
"""

from __future__ import annotations

import ctypes
import sys
from typing import Any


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


class UntouchedModules:
    """Python writes to every global of every module as it exits. These it need not visit."""

    def __init__(self, modules: dict[str, Any]) -> None:
        views = {name: version_of(vars(module)) for name, module in modules.items()}
        self.known = [(name, modules[name], view, view.value) for name, view in views.items()]
        keep_alive(self.known)

    def __del__(self) -> None:
        if sys.meta_path:
            return  # This is not the exit, and they might be imported a second time.
        for name, module, view, version in self.known:
            if view.value == version and sys.modules.get(name) is module:
                del sys.modules[name]


def spare_imports() -> None:
    """In the server, after the imports."""
    modules = {name: one for name, one in sys.modules.items() if type(one) is type(sys)}
    keep_alive([dict(vars(module)) for module in modules.values()])
    if sys.implementation.name == "cpython" and dictionaries_have_versions():
        # Python drops this attribute once it has shut off imports, just before it visits modules.
        vars(sys)["__interactivehook__"] = UntouchedModules(modules)
