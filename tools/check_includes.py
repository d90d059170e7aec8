"""Checks that includes point one way: cli, then the adapters and core, then model, then base.

Usage: check_includes.py [ROOT]
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

SIDES = ("coordinator", "agent")
PRODUCT = ("common", *SIDES)
SOURCE_FOLDERS = (*PRODUCT, "tests", "examples", "bench")
COMMON_MAY_INCLUDE: dict[str, set[str]] = {
    "common/base": set(),
    "common/model": {"common/base"},
    "common/launch": {"common/base", "common/model"},
    "common/os": {"common/base"},
    "common/coverage": {"common/base", "common/os"},
    "common/wire": {"common/base", "common/model", "common/os"},
}
CORE_MAY_INCLUDE = {"common/base", "common/model"}
# The folders that see no socket, file or clock.
PURE = {"agent/core", *(f"coordinator/{name}" for name in ("core", "metrics", "schedule", "state"))}
PURE |= {"common/launch"}
# Besides the standard library, whose headers have no extension.
CORE_LIBRARIES = ("fmt/", "nlohmann/", "re2/", "tl/")

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')
TYPE = re.compile(r"^(?:struct|class|enum class) (\w+)[^;\n]*\{", re.MULTILINE)
STD_REGEX = re.compile(r"#\s*include\s*<regex>|\bstd::(basic_|w)?regex")

# For each folder: the folders that it includes, and one place where it does.
Graph = dict[str, dict[str, str]]


def folder_of(path: str) -> str:
    return "/".join(path.split("/")[:-1][:2])


def is_core(folder: str) -> bool:
    return folder in PURE


def direction_fault(source: str, target: str) -> str | None:
    if source == target:
        return None
    source_side, target_side = source.split("/")[0], target.split("/")[0]
    if source_side == "common":
        allowed = target in COMMON_MAY_INCLUDE.get(source, set())
    elif is_core(source):
        allowed = target in CORE_MAY_INCLUDE or (is_core(target) and target_side == source_side)
    else:
        allowed = target_side in ("common", source_side) and not target.endswith("/cli")
    return None if allowed else f"{source}/ must not include {target}/"


def is_ours(header: str) -> bool:
    parts = header.split("/")
    return parts[0] in SOURCE_FOLDERS and ".." not in parts


def include_fault(folder: str, header: str, quoted: bool) -> str | None:
    if is_ours(header):
        return direction_fault(folder, folder_of(header))
    if quoted:
        return f'write "{header}" from the root of the repository, like "common/base/text.h"'
    if is_core(folder) and "." in header and not header.startswith(CORE_LIBRARIES):
        return f"{folder}/ is pure, so it must not include <{header}>"
    return None


def file_faults(path: str, text: str, graph: Graph) -> Iterator[str]:
    folder = folder_of(path)
    for number, line in enumerate(text.splitlines(), start=1):
        place = f"{path}:{number}"
        if STD_REGEX.search(line.split("//")[0]):
            yield f"{place}: use RE2; std::regex can overflow the stack on long input"
        include = INCLUDE.match(line)
        if not include or path.split("/")[0] not in PRODUCT:
            continue
        header = include[2]
        if fault := include_fault(folder, header, quoted=include[1] == '"'):
            yield f"{place}: {fault}"
        elif is_ours(header) and folder_of(header) != folder:
            graph.setdefault(folder, {}).setdefault(folder_of(header), place)


def cycle_faults(graph: Graph) -> Iterator[str]:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        yield f"{graph[cycle[0]][cycle[1]]}: a cycle of includes: {' -> '.join(cycle)}"


def doubled_types(root: Path) -> Iterator[str]:
    """A program that links both would silently use one's functions on the other."""
    homes: dict[str, Path] = {}
    for header in sorted(file for folder in PRODUCT for file in (root / folder).rglob("*.h")):
        place = header.relative_to(root)
        for name in TYPE.findall(header.read_text("utf-8")):
            if homes.setdefault(name, place) != place:
                yield f"{place}: {name} is also defined in {homes[name]}; rename one of them"


def find_faults(root: Path) -> list[str]:
    files = sorted(
        file
        for folder in SOURCE_FOLDERS
        for file in (root / folder).rglob("*")
        if file.suffix in (".cpp", ".h")
    )
    if not files:
        return [f"{root}: no C++ files to check"]
    graph: Graph = {}
    faults: list[str] = []
    for file in files:
        faults += file_faults(file.relative_to(root).as_posix(), file.read_text("utf-8"), graph)
    return [*faults, *cycle_faults(graph), *doubled_types(root)]


def main() -> int:
    faults = find_faults(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent)
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
