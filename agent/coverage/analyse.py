"""Works out the statements and branches of the files that a run measured.

Only coverage.py knows what counts as a statement, and what the project's configuration leaves out.
Usage: analyse.py EXECUTED ROOT CONFIG OUT. common/coverage/part.cpp has both files' format.
"""

from __future__ import annotations

import json
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import coverage


def load(executed: dict[str, Any], root: Path, config: str, scratch: Path) -> Any:
    files = {str(root / path): file for path, file in executed["files"].items()}
    tracers = {path: file["tracer"] for path, file in files.items() if "tracer" in file}
    data_file = str(scratch / "data")
    data = coverage.CoverageData(data_file)
    if executed.get("has_lines_only"):
        data.add_lines({path: file.get("lines", []) for path, file in files.items()})
    else:
        data.add_arcs(
            {path: [(a, b) for a, b in file.get("arcs", [])] for path, file in files.items()}
        )
    data.touch_files(list(files))
    if tracers:
        data.add_file_tracers(tracers)
    data.write()

    measurement = coverage.Coverage(data_file=data_file, config_file=config or True)
    measurement.set_option("run:relative_files", False)
    measurement.set_option("run:parallel", False)
    measurement.load()
    return measurement


def lcov_record(measurement: Any, path: str, name: str, reported: dict[str, Any]) -> str:
    _, statements, _, missing, _ = measurement.analysis2(path)
    missed = set(missing)
    lines = ["SF:" + re.sub("[\r\n]", lambda end: repr(end[0])[1:-1], name)]
    lines += [f"DA:{line},{int(line not in missed)}" for line in statements]
    for kind, taken in (("executed_branches", "1"), ("missing_branches", "0")):
        # A branch is named by its target, so that it is the same in every analysis.
        for line, target in reported.get(kind, []):
            count = "-" if line in missed else taken
            lines.append(f"BRDA:{line},{int(target < 0)},{abs(target)},{count}")
    return "\n".join([*lines, "end_of_record\n"])


def analyse(executed: dict[str, Any], root: str, config: str, scratch: Path) -> dict[str, Any]:
    measurement = load(executed, Path(root), config, scratch)
    report = scratch / "report.json"
    gaps = []
    try:
        measurement.json_report(outfile=str(report))
    except coverage.CoverageException as error:
        # One file that can't be parsed makes the result incomplete, and leaves the rest.
        gaps.append(str(error))
        measurement.json_report(outfile=str(report), ignore_errors=True)
    records = []
    for file, reported in json.loads(report.read_bytes())["files"].items():
        path = os.path.abspath(file)
        name = os.path.relpath(path, root) if Path(root) in Path(path).parents else path
        records.append(lcov_record(measurement, path, name, reported))
    return {"version": 1, "lcov": "".join(records), "gaps": gaps}


def main(executed_file: str, root: str, config: str, out: str) -> None:
    executed = json.loads(Path(executed_file).read_bytes())
    if executed.get("files"):
        with tempfile.TemporaryDirectory() as scratch:
            Path(out).write_text(json.dumps(analyse(executed, root, config, Path(scratch))))


if __name__ == "__main__":
    main(*sys.argv[1:])
