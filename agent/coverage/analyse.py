"""Works out the statements and branches of the files that a run measured.

Only coverage.py knows what counts as a statement, and what the project's configuration leaves out.
Usage: analyse.py EXECUTED ROOT CONFIG OUT. common/coverage/part.cpp has both files' format.
"""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator

import coverage

try:
    from coverage.report_core import get_analysis_to_report
except ImportError:  # Before 7.2.6.
    from coverage.report import get_analysis_to_report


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


def branch_records(analysis: Any) -> Iterator[str]:
    """The branches that coverage.py's totals count. Its JSON report lists others as executed."""
    arcs = analysis.arc_possibilities
    branching, missing = analysis.branch_stats(), analysis.missing_branch_arcs()
    for line, target in arcs() if callable(arcs) else arcs:
        if line not in branching or target in analysis.excluded:
            continue
        taken = target not in missing.get(line, [])
        count = "1" if taken else "-" if line in analysis.missing else "0"
        # A branch is named by its target, so that it is the same in every analysis.
        yield f"BRDA:{line},{int(target < 0)},{abs(target)},{count}"


def lcov_records(measurement: Any, root: Path) -> Iterator[str]:
    for file, analysis in get_analysis_to_report(measurement, None):
        path = Path(file.filename)
        name = str(path.relative_to(root) if root in path.parents else path)
        yield "SF:" + name.replace("\n", "\\n").replace("\r", "\\r")
        for line in analysis.statements:
            yield f"DA:{line},{int(line not in analysis.missing)}"
        if measurement.get_data().has_arcs():
            yield from branch_records(analysis)
        yield "end_of_record"


def analyse(executed: dict[str, Any], root: Path, config: str, scratch: Path) -> dict[str, Any]:
    measurement = load(executed, root, config, scratch)
    gaps = []
    try:
        records = list(lcov_records(measurement, root))
    except coverage.CoverageException as error:
        # One file that can't be parsed makes the result incomplete, and leaves the rest.
        gaps.append(str(error))
        measurement.set_option("report:ignore_errors", True)
        records = list(lcov_records(measurement, root))
    return {"version": 1, "lcov": "\n".join(records), "gaps": gaps}


def main(executed_file: str, root: str, config: str, out: str) -> None:
    executed = json.loads(Path(executed_file).read_bytes())
    if executed.get("files"):
        with tempfile.TemporaryDirectory() as scratch:
            part = analyse(executed, Path(root).resolve(), config, Path(scratch))
        Path(out).write_text(json.dumps(part))


if __name__ == "__main__":
    main(*sys.argv[1:])
