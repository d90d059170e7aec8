"""`preload: auto`: finds the libraries that a conftest or a test file has set up in its own way.

After `jax.config.update(...)` or `torch.cuda.is_available = ...`, a later import may go another
way than in the server. Much of that state is compiled and can't be compared, so this goes by the
source: a statement that names a library, and is there only for its effect, meddles with it.
"""

from __future__ import annotations

import re
from types import FrameType, ModuleType
from typing import Any, Callable, Iterator

# A call whose result is dropped, or an assignment to an attribute or an item.
EFFECT = re.compile(
    r"(?:with |del )[\w.]|\w+(?:\.\w+|\[[^\]]*\])*\(|\w+(?:\.\w+|\[[^\]]*\])+\s*[-+|]?=(?!=)"
)
# pytest calls a conftest's hooks before it imports the test files. No other function has run.
DEFINITION = re.compile(r"class |(?:async )?def (?!pytest_)")
STRING = re.compile("\"[^\"]*\"|'[^']*'")
WORD = re.compile(r"(?<![\w.])\w+")


def statements_with_effect(lines: list[str]) -> Iterator[str]:
    skipped_indent, depth, has_effect = None, 0, False
    for line in lines:
        code = line.lstrip()
        indent = len(line) - len(code)
        if not code or code.startswith("#"):
            continue
        if skipped_indent is not None and (indent > skipped_indent or code.startswith(")")):
            continue
        skipped_indent = indent if DEFINITION.match(code) else None
        # A line inside brackets is a part of the statement before it.
        if depth <= 0 or indent == 0:
            depth = 0
            parts = (part.strip() for part in re.split(r";|:\s", code))
            has_effect = skipped_indent is None and any(map(EFFECT.match, parts))
        if has_effect:
            # `mock.patch` names its target in a string.
            yield code if "patch" in code else STRING.sub("", code)
        depth += sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))


def package_of(thing: object) -> str:
    is_module = issubclass(type(thing), ModuleType)
    owner = thing if is_module or isinstance(thing, (type, type(package_of))) else type(thing)
    try:
        name = object.__getattribute__(owner, "__name__" if is_module else "__module__")
    except AttributeError:
        return ""
    return name.partition(".")[0] if isinstance(name, str) else ""


class Meddling:
    def __init__(self, is_own: Callable[[str], bool]) -> None:
        self.is_own = is_own
        self.conftests: dict[str, dict[str, Any]] = {}  # With their globals.
        self.words: dict[tuple[str, int | None], set[str]] = {}

    def packages(self, importer: FrameType) -> set[str]:
        """Those that have been meddled with when this frame imports. Some may be no packages."""
        places: dict[str, tuple[dict[str, Any], int | None]] = {
            file: (names, None) for file, names in self.conftests.items()
        }
        frame: FrameType | None = importer
        while frame:
            file = frame.f_code.co_filename
            if frame.f_code.co_name == "<module>" and self.is_own(file):
                places[file] = frame.f_globals, frame.f_lineno
                if file.endswith("conftest.py"):
                    self.conftests[file] = frame.f_globals
            frame = frame.f_back
        found = set()
        for file, (names, line) in places.items():
            for word in self.words_in(file, line):
                found.add(package_of(names[word]) if word in names else word)
        return found

    def words_in(self, file: str, last_line: int | None) -> set[str]:
        if (file, last_line) not in self.words:
            try:
                with open(file, encoding="utf-8", errors="replace") as stream:
                    lines = stream.readlines()[:last_line]
            except OSError:
                lines = []
            text = "".join(statements_with_effect(lines))
            self.words[file, last_line] = set(WORD.findall(text))
        return self.words[file, last_line]
