"""Reads LCOV, without coord's help."""

import os
from collections import Counter, defaultdict
from pathlib import Path

from support.results import Run


def line_counts(text: str, root: Path | None = None) -> dict[str, dict[int, int]]:
    """For each file that has lines: how often each ran."""
    files: dict[str, Counter[int]] = defaultdict(Counter)
    for line in text.splitlines():
        kind, _, value = line.partition(":")
        if kind == "SF":
            name = os.path.normpath(value).removeprefix(f"{root}/")
        elif kind == "DA":
            number, count = value.split(",")[:2]
            files[name][int(number)] += int(count)
    return {name: dict(counts) for name, counts in files.items()}


def counts_of(run: Run) -> dict[str, dict[int, int]]:
    return line_counts((run.folder / "coverage/lcov.info").read_text())


def missed_in(run: Run) -> dict[str, list[int]]:
    return {
        name: [line for line, count in counts.items() if not count]
        for name, counts in counts_of(run).items()
    }
