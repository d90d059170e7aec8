"""What the modules that `preload` names took for granted, and a conftest may change."""

from __future__ import annotations

import contextlib
import os
import sys
from importlib.machinery import PathFinder
from typing import Any, Iterator

variables_read: set[str] = set()
packages: set[str] = set()
first_env: dict[str, str] = {}


@contextlib.contextmanager
def noting(modules: list[str]) -> Iterator[None]:
    """Around the imports."""
    packages.update(name.partition(".")[0] for name in modules)
    mapping: Any = type(os.environ)
    read = mapping.__getitem__

    def note(self: Any, name: Any) -> Any:
        if isinstance(name, str):
            variables_read.add(name)
        return read(self, name)

    mapping.__getitem__ = note
    try:
        yield
    finally:
        mapping.__getitem__ = read


def arm() -> None:
    """In the forked process, once it has its own variables."""
    first_env.update(os.environ)


def broken_premise() -> str | None:
    for name in sorted(variables_read):
        if os.environ.get(name) != first_env.get(name) and not name.startswith("PYTEST_"):
            return f"the imports read {name}, which was set later"
    for name in sorted(packages):
        found = getattr(PathFinder.find_spec(name), "origin", None)
        loaded = getattr(sys.modules.get(name), "__file__", None)
        if found and loaded and os.path.realpath(found) != os.path.realpath(loaded):
            return f"pytest would import {name} from {found}"
    return None
