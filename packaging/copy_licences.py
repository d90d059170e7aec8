"""Copies the licences of the conda packages whose code is in the tarball.

Usage: copy_licences.py TOOLCHAIN TARGET, with the paths of the bundled libraries on standard input.
"""

import json
import shutil
import sys
from pathlib import Path

HEADER_ONLY = {"cli11", "cpp-expected", "cppzmq", "nlohmann_json"}


def main(toolchain: Path, target: Path) -> None:
    bundled = {Path(line).resolve() for line in sys.stdin.read().splitlines()}
    target.mkdir(parents=True)
    lines = [
        "These come unchanged, but for their RPATH, from conda-forge, which has their sources."
    ]
    for record in sorted(toolchain.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        name = package["name"]
        if name not in HEADER_ONLY and bundled.isdisjoint(toolchain / f for f in package["files"]):
            continue
        lines.append(f"{name} {package['version']} {package['build']}: {package['license']}")
        cached = Path(package["extracted_package_dir"]) / "info/licenses"
        for texts in (cached, toolchain / "share/licenses" / name):
            if texts.is_dir():
                shutil.copytree(texts, target / name, dirs_exist_ok=True)
    (target / "README").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
