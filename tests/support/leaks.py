"""Looks for secrets in all that a run leaves, as a reader of each format would see it."""

import html
import json
import re
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path

PIECE = 16
COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")
JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"')


def contents(path: Path) -> Iterator[tuple[str, bytes]]:
    """The names and the bytes of a file, or of all in a folder, and of an archive's members."""
    for one in [path, *path.rglob("*")]:
        name = str(one.relative_to(path.parent))
        yield f"the name {name}", name.encode(errors="surrogateescape")
        if one.name.endswith(".tar.gz"):
            with tarfile.open(one) as archive:
                for member in archive:
                    yield f"a name in {name}", member.name.encode(errors="surrogateescape")
                    if file := archive.extractfile(member):
                        yield f"{member.name} in {name}", file.read()
        elif one.is_file():
            yield name, one.read_bytes()


def json_strings(text: str) -> Iterator[str]:
    for quoted in JSON_STRING.findall(text):
        try:
            yield json.loads(quoted) if "\\" in quoted else ""
        except ValueError:
            continue


def readings(raw: bytes) -> set[str]:
    text = raw.decode(errors="replace")
    decoded = {text, html.unescape(text), "\0".join(json_strings(text))}
    return decoded | {COLOURS.sub("", one) for one in decoded}


def leaks(secrets: Mapping[str, str], console: str, *paths: Path) -> list[str]:
    """Each place that shows 16 characters of a longer secret, or the whole of a shorter one."""
    places = [("the console", console.encode()), *(one for p in paths for one in contents(p))]
    pieces = {
        value[at : at + PIECE]: name
        for name, value in secrets.items()
        for at in range(max(len(value) - PIECE, 0) + 1)
    }
    lengths = {len(piece) for piece in pieces}
    shortest = min(lengths)
    starts = {piece[:shortest] for piece in pieces}
    first_places = {text: place for place, raw in reversed(places) for text in readings(raw)}
    return sorted(
        {
            f"{pieces[text[at : at + length]]} in {place}"
            for text, place in first_places.items()
            for at in range(len(text))
            if text[at : at + shortest] in starts
            for length in lengths
            if text[at : at + length] in pieces
        }
    )
