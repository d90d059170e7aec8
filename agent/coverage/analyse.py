"""Works out the statements and branches of the files that a run measured.

Only coverage.py knows what counts as a statement, and what the project's configuration leaves out.
Usage: analyse.py EXECUTED ROOT CONFIG OUT. source_coverage.cpp reads OUT.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import coverage


def load(executed: dict[str, Any], root: Path, config: str, scratch: Path) -> Any:
    files = {str(root / path): file for path, file in executed["files"].items()}
    data_file = str(scratch / "data")
    data = coverage.CoverageData(data_file)
    if executed.get("has_lines_only"):
        data.add_lines({path: file.get("lines", []) for path, file in files.items()})
    else:
        data.add_arcs(
            {path: [(a, b) for a, b in file.get("arcs", [])] for path, file in files.items()}
        )
    data.touch_files(list(files))
    data.write()

    measurement = coverage.Coverage(data_file=data_file, config_file=config or True)
    measurement.set_option("run:relative_files", False)
    measurement.set_option("run:parallel", False)
    measurement.load()
    return measurement


def describe(measurement: Any, path: str, reported: dict[str, Any]) -> dict[str, Any]:
    _, statements, _, missing, _ = measurement.analysis2(path)
    missed = set(missing)
    return {
        "lines": [[line, line not in missed] for line in statements],
        "branches": [[arc, True] for arc in reported.get("executed_branches", [])]
        + [[arc, False] for arc in reported.get("missing_branches", [])],
    }


def main(executed: str, root: str, config: str, out: str) -> int:
    status = 0
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        measurement = load(json.loads(Path(executed).read_bytes()), Path(root), config, scratch)
        report = scratch / "report.json"
        try:
            measurement.json_report(outfile=str(report))
        except coverage.CoverageException as error:
            # One file that can't be parsed makes the result incomplete, and leaves the rest.
            print(error)
            status = 1
            measurement.json_report(outfile=str(report), ignore_errors=True)
        analysis = {}
        for name, reported in json.loads(report.read_bytes())["files"].items():
            path = os.path.abspath(name)
            key = os.path.relpath(path, root) if Path(root) in Path(path).parents else path
            analysis[key] = describe(measurement, path, reported)
    Path(out).write_text(json.dumps(analysis))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
