"""Checks on a job that ran rank_report.py."""

import json
from pathlib import Path
from typing import Any

from support.harness import Project
from support.results import Attempt, Run

RANK_REPORT = Path(__file__).with_name("rank_report.py")


def forbid_ssh(project: Project) -> None:
    for name in ("ssh", "rsh"):
        project.write({f"no-ssh/{name}": "#!/bin/sh\necho $0 was called >&2\nexit 1\n"})
        (project.root / "no-ssh" / name).chmod(0o755)
    project.env["PATH"] = f"{project.root}/no-ssh:{project.env['PATH']}"


def checked_reports(run: Run, attempt: Attempt, folder: Path, size: int) -> list[dict[str, Any]]:
    """Each rank's report, once it is clear that all met, and that each saw its own node's GPUs."""
    ranks = sorted(attempt.ranks, key=lambda rank: rank["rank"])
    assert [(rank["rank"], rank["exit_code"]) for rank in ranks] == [(n, 0) for n in range(size)]
    reports = [json.loads((folder / f"rank-{n}.json").read_text()) for n in range(size)]
    for rank, report in zip(ranks, reports, strict=True):
        node, env = rank["node"], report["env"]
        assert report["sum"] == size * (size + 1) // 2
        assert (env["RANK"], env["WORLD_SIZE"]) == (str(rank["rank"]), str(size))
        assert env["COORD_NODE"] == node
        assert env["CUDA_VISIBLE_DEVICES"] == ",".join(attempt.gpus[node])
        assert env["COORD_GPU_UUIDS"] == ",".join(run.uuids(node, attempt.gpus[node]))
    return reports
