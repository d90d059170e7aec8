"""Writes the parts of the manual that come from the program: its flags, and the manifest's keys.

Usage: write_reference.py [--check] [COORD]

COORD defaults to build/bin/coord. With --check, the script changes nothing, and fails if a page
differs from what it would write.
"""

import argparse
import difflib
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

REPO = Path(__file__).resolve().parents[1]
COMMANDS_MARK = (
    "<!-- tools/write_reference.py writes the rest of this page, from `coord man`. -->\n"
)
KEY_TABLE = re.compile(r"(\| key \| takes \| default \| meaning \|\n\|[-|]+\n)((?:\|.*\n)+)")
ROFF_ESCAPES = {r"\&": "", r"\e": "\\", r"\-": "-", r"\(aq": "'", r"\(ga": "`", r"\(dq": '"'}

Schema = dict[str, Any]
Flag = tuple[str, str]  # How it is typed, and what it means.


@dataclass
class Command:
    usage: str
    summary: str
    examples: list[str] = field(default_factory=list)
    groups: dict[str, list[Flag]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return " ".join(word for word in self.usage.split() if word.islower())


def from_roff(text: str) -> str:
    return re.sub(r"\\(f.|\(..|.)", lambda escape: ROFF_ESCAPES.get(escape[0], ""), text).strip()


def read_commands(man_page: str) -> Iterator[Command]:
    listing = man_page.partition(".SH COMMANDS\n")[2].partition("\n.SH ")[0]
    for section in listing.split(".SS ")[1:]:
        lines = iter(section.splitlines())
        command = Command(from_roff(next(lines).strip('"')), from_roff(next(lines)))
        group = ""
        for line in lines:
            if line == ".EX":
                command.examples = [from_roff(example) for example in iter(lines.__next__, ".EE")]
            elif line == ".TP":
                flag = (from_roff(next(lines)), from_roff(next(lines)))
                command.groups.setdefault(group, []).append(flag)
            elif not line.startswith("."):
                group = from_roff(line).removesuffix(":")
        yield command


def as_prose(text: str) -> str:
    """Sets flags and variables as code, where the program's own text has not done so."""
    code = r"`[^`]*`|'-[^']*'|(?<![\w-])--[a-z][\w-]*|\$[A-Z_]+|\S*[*<]\S*[^\s,.]"
    text = re.sub(code, lambda found: f"`{found[0].strip('`')}`", text)
    return text if text.endswith(".") else f"{text}."


def table_row(*cells: str) -> str:
    return (
        "|"
        + "|".join(f" {cell.replace('|', chr(92) + '|')} " if cell else " " for cell in cells)
        + "|\n"
    )


def command_section(command: Command, run: Command) -> str:
    """Several commands share flags with `coord run`, which alone describes them."""
    of_run = {flag for flags in run.groups.values() for flag in flags if flag[0].startswith("-")}
    usage = "" if command.usage == command.name else f"`{command.usage}`: "
    text = f"### {command.name}\n\n{usage}{as_prose(command.summary)}\n\n"
    if command.examples:
        text += "```sh\n" + "".join(f"{line}\n" for line in command.examples) + "```\n\n"
    shared: list[str] = []
    tables: dict[str, str] = {}
    for group, flags in command.groups.items():
        for typed, meaning in flags:
            if command is not run and (typed, meaning) in of_run:
                shared.append(f"`{typed.split()[0]}`")
            else:
                title = group if command is run else ""
                tables[title] = tables.get(title, "") + table_row(f"`{typed}`", as_prose(meaning))
    for title, rows in tables.items():
        text += f"**{as_prose(title)[:-1]}**\n\n" if title else ""
        text += f"| argument | meaning |\n|---|---|\n{rows}\n"
    if shared:
        text += f"These flags are as for [`coord run`](#coord-run): {', '.join(shared)}.\n\n"
    return text


def with_commands(page: str, man_page: str) -> str:
    commands = list(read_commands(man_page))
    run = next(command for command in commands if command.name == "coord run")
    text = page[: page.index(COMMANDS_MARK)] + COMMANDS_MARK + "\n## Commands\n\n"
    text += ", ".join(
        f"[{one.name.removeprefix('coord ')}](#{one.name.replace(' ', '-')})" for one in commands
    )
    return f"{text}\n\n{''.join(command_section(one, run) for one in commands)}".rstrip() + "\n"


def choices_of(schema: Schema) -> Iterator[Schema]:
    """All forms that a value may take."""
    yield schema
    for choice in schema.get("anyOf", []):
        yield from choices_of(choice)


def parts_of(schema: Schema) -> dict[str, Schema]:
    """The keys of a map. Those of `metrics` lie below a name that the user chooses."""
    below_names = schema.get("additionalProperties") or {}
    choices = [*choices_of(schema), *choices_of(below_names)]
    return {name: part for one in choices for name, part in one.get("properties", {}).items()}


def keys_of(properties: dict[str, Schema], prefix: str = "") -> Iterator[tuple[str, Schema]]:
    for name, schema in properties.items():
        yield prefix + name, schema
        if prefix + name not in ("service.requires", "service.container"):  # As in a suite.
            yield from keys_of(parts_of(schema), f"{prefix}{name}.")


def form_of(schema: Schema) -> str:
    choices = list(choices_of(schema))
    kinds = {one.get("type") or one.get("$ref", "").rpartition("/")[2] for one in choices}
    if words := [word for one in choices for word in one.get("enum", [])]:
        return ", ".join(f"`{word}`" for word in words)
    if "object" in kinds or "suite" in kinds:
        return "value or map" if "text" in kinds else "map"
    forms = {"flag": "`true`, `false`", "integer": "number", "number": "duration", "array": "list"}
    if "array" in kinds and re.search(r"^(A|The) command|, the command", schema["description"]):
        return "command"
    return next((form for kind, form in forms.items() if kind in kinds), "value")


def with_keys(page: str, schema: Schema) -> str:
    """The page gives the order of the keys and their defaults."""
    definitions = schema["definitions"]
    match = definitions["override"]["properties"]["match"]
    keys = dict(
        keys_of(schema["properties"] | definitions["suite"]["properties"] | {"match": match})
    )
    listed = set()

    def refreshed(table: re.Match[str]) -> str:
        text = table[1]
        for row in table[2].splitlines():
            _, key, _, default, *_ = (cell.strip() for cell in row.split("|"))
            name = key.strip("`")
            if name not in keys:
                sys.exit(f"docs/reference/manifest.md has a row for {name}, which is no key")
            listed.add(name)
            text += table_row(
                key, form_of(keys[name]), default, as_prose(keys[name]["description"])
            )
        return text

    page = KEY_TABLE.sub(refreshed, page)
    groups = {name.rpartition(".")[0] for name in keys}
    if missing := sorted(keys.keys() - listed - groups):
        sys.exit(f"docs/reference/manifest.md needs a row for {', '.join(missing)}")
    return page


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("coord", nargs="?", default=REPO / "build/bin/coord")
    options = parser.parse_args()

    def output_of(command: str) -> str:
        return subprocess.check_output([options.coord, command], text=True)

    commands, manifest = (
        REPO / "docs/reference" / name for name in ("command-line.md", "manifest.md")
    )
    pages = {
        commands: with_commands(commands.read_text(), output_of("man")),
        manifest: with_keys(manifest.read_text(), json.loads(output_of("schema"))),
    }
    stale = {path: text for path, text in pages.items() if text != path.read_text()}
    for path, text in stale.items():
        if not options.check:
            path.write_text(text)
            continue
        old, new = path.read_text().splitlines(), text.splitlines()
        print(*difflib.unified_diff(old, new, path.name, "the program", n=0, lineterm=""), sep="\n")
    if options.check and stale:
        sys.exit("The reference differs from the program. Run: python3 tools/write_reference.py")
    return 0


if __name__ == "__main__":
    sys.exit(main())
