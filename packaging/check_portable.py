"""Checks that every ELF file under a folder needs only glibc 2.28 and the files beside it.

Usage: check_portable.py FOLDER
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

OLDEST_GLIBC = (2, 28)
GLIBC = re.compile(r"ld-linux.*|lib(c|dl|m|pthread|resolv|rt|util)\.so\.\d+")
FOR_THE_PROBE = re.compile(r"lib(mpi|nccl|cudart)\.so\.\d+")


def is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def describe(path: Path) -> str:
    command = ["readelf", "--wide", "--dynamic", "--version-info", str(path)]
    return subprocess.check_output(command, text=True, env={**os.environ, "LC_ALL": "C"})


def needed_versions(description: str) -> Iterator[tuple[str, str]]:
    needs = description.partition("Version needs section")[2]
    for block in needs.split("File: ")[1:]:
        for version in re.findall(r"Name: (\S+)  Flags", block):
            yield block.split()[0], version


def is_in_oldest_glibc(version: str) -> bool:
    """GLIBC_PRIVATE and GLIBC_ABI_DT_RELR are not."""
    numbers = re.fullmatch(r"GLIBC_(\d+)\.(\d+)(\.\d+)?", version)
    return numbers is not None and (int(numbers[1]), int(numbers[2])) <= OLDEST_GLIBC


def faults(path: Path, descriptions: dict[Path, str]) -> Iterator[str]:
    description = descriptions[path]
    search = re.findall(r"\((?:RPATH|RUNPATH)\).*\[(.*)\]", description)
    if set(search) - {"$ORIGIN"}:
        yield f"looks for libraries in {', '.join(search)}"
    for library in re.findall(r"\(NEEDED\).*\[(.*)\]", description):
        is_the_nodes = path.name.startswith("coord-probe") and FOR_THE_PROBE.fullmatch(library)
        is_beside = search and path.with_name(library) in descriptions
        if not (GLIBC.fullmatch(library) or is_the_nodes or is_beside):
            yield f"needs {library}, and won't find it beside itself"
    for library, version in needed_versions(description):
        if GLIBC.fullmatch(library) and not is_in_oldest_glibc(version):
            yield f"needs {version} of {library}"
        elif bundled := descriptions.get(path.with_name(library)):
            defined = bundled.partition("Version needs section")[0]
            if not re.search(rf"Name: {re.escape(version)}$", defined, re.MULTILINE):
                yield f"needs {version}, which the {library} beside it lacks"


def main(folder: Path) -> int:
    descriptions = {path: describe(path) for path in sorted(folder.rglob("*")) if is_elf(path)}
    found = [f"{path} {fault}" for path in descriptions for fault in faults(path, descriptions)]
    if not descriptions:
        found.append(f"{folder} holds no ELF file")
    for fault in found:
        print(f"error: {fault}", file=sys.stderr)
    if not found:
        print(f"{len(descriptions)} ELF files need no glibc newer than 2.28")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
