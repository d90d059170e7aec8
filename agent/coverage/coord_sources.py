"""Tells which file of the workspace an installed file is a copy of, as after `pip install .`."""

from __future__ import annotations

import os
import sys
from typing import Iterable, Sequence

# Where projects keep their packages.
PACKAGE_HOMES = ("", "src", "python", "lib")


def is_under(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip(os.sep) + os.sep)


def is_package(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "__init__.py"))


def same_bytes(one: str, other: str) -> bool:
    with open(one, "rb") as first, open(other, "rb") as second:
        return first.read() == second.read()


def locate(source: str, root: str, hints: Iterable[str]) -> str:
    """The folder of a package that the workspace holds. Any other name stays as it is."""
    relative = source.replace(".", os.sep)
    candidates = [os.path.join(root, home, relative) for home in PACKAGE_HOMES]
    for hint in [os.path.abspath(one) for one in hints]:
        candidates.append(hint if hint.endswith(os.sep + relative) else f"{hint}/{relative}")
    return next(filter(is_package, candidates), source)


def whole_workspace(root: str) -> list[str]:
    """coverage.py looks for unimported files only in packages, so their homes must be named."""
    homes = (os.path.normpath(os.path.join(root, home)) for home in PACKAGE_HOMES)
    return [home for home in homes if os.path.isdir(home)]


class StaleCopy(Exception):
    pass


class SourceTrees:
    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = [os.path.realpath(folder) for folder in folders]

    def hold(self, path: str) -> bool:
        """A virtual environment may lie within one, but is no part of it."""
        return any(
            is_under(path, folder) and "-packages/" not in path[len(folder) :]
            for folder in self._folders
        )

    def original_of(self, path: str) -> str | None:
        for entry in [os.path.abspath(one) for one in sys.path]:
            if not is_under(path, entry):
                continue
            imported = os.path.relpath(path, entry)
            for original in self._namesakes(imported):
                if same_bytes(path, original):
                    return original
                # A lone module, or one outside an installation, may share its name by chance.
                if os.sep in imported and any(n.endswith("-info") for n in os.listdir(entry)):
                    raise StaleCopy(
                        f"the tests import {path}, which differs from {original}; install it again"
                    )
        return None

    def _namesakes(self, imported: str) -> list[str]:
        found = []
        for folder in self._folders:
            # A namespace package has no __init__.py, so any folder above may be its home.
            home = folder
            while home != os.sep:
                original = os.path.join(home, imported)
                if is_under(original, folder) and os.path.isfile(original):
                    found.append(original)
                home = os.path.dirname(home)
        return found
