"""Reads a run directory, and checks what must hold for every run."""

import itertools
import json
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

import junitparser

JUNIT_OUTCOMES = {
    junitparser.Failure: "failed",
    junitparser.Error: "not_run",
    junitparser.Skipped: "skipped",
}


class Attempt:
    def __init__(self, fields: dict[str, Any], run_folder: Path):
        self.outcome: str = fields["outcome"]
        self.exit_code: int | None = fields.get("exit_code")
        self.start: float = fields["start"]
        self.end: float = fields["end"]
        self.gpus: dict[str, list[str]] = {node["name"]: node["gpus"] for node in fields["nodes"]}
        self.ranks: list[dict[str, Any]] = fields.get("ranks", [])
        self._fields = fields
        self._run_folder = run_folder

    @property
    def log(self) -> Path:
        return self._run_folder / self._fields["log"]

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    @property
    def out(self) -> Path:
        """What was kept of $COORD_OUT."""
        return self.log.parent / "out"

    def overlaps(self, other: "Attempt") -> bool:
        return self.start < other.end and other.start < self.end


class Shard:
    def __init__(self, fields: dict[str, Any], run_folder: Path):
        self.outcome: str = fields["outcome"]
        self.reason: str = fields.get("reason", "")
        self.cases: dict[str, str] = {case["id"]: case["outcome"] for case in fields["cases"]}
        self.attempts = [Attempt(attempt, run_folder) for attempt in fields["attempts"]]

    @property
    def attempt(self) -> Attempt:
        assert len(self.attempts) == 1
        return self.attempts[0]

    @property
    def case_names(self) -> dict[str, str]:
        """pytest's cases without their file."""
        return {case.partition("::")[2]: outcome for case, outcome in self.cases.items()}


class Run:
    def __init__(self, folder: Path, exit_code: int | None, console: str):
        self.folder = folder
        self.exit_code = exit_code
        self.console = console
        self.results = json.loads((folder / "results.json").read_bytes())
        self.outcome: str = self.results["outcome"]
        self.shards = {shard["id"]: Shard(shard, folder) for shard in self.results["shards"]}
        self.outcomes = {name: shard.outcome for name, shard in self.shards.items()}
        self.counts = {name: count for name, count in self.results["cases"].items() if count}
        self.problems = "\n".join(problem["text"] for problem in self.results["problems"])
        self.attempts = [attempt for shard in self.shards.values() for attempt in shard.attempts]
        self.nodes_used = {node for attempt in self.attempts for node in attempt.gpus}

    def __getitem__(self, shard_id: str) -> Shard:
        return self.shards[shard_id]

    def uuids(self, node_name: str, gpu_ids: list[str]) -> list[str]:
        (node,) = (node for node in self.results["nodes"] if node["name"] == node_name)
        by_id = {gpu["id"]: gpu["uuid"] for gpu in node["gpus"]}
        return [by_id[gpu_id] for gpu_id in gpu_ids]

    def line_hits(self) -> dict[str, dict[int, bool]]:
        """From lcov.info: for each file, whether each statement ran."""
        files: dict[str, dict[int, bool]] = {}
        for line in (self.folder / "coverage/lcov.info").read_text().splitlines():
            kind, _, value = line.partition(":")
            if kind == "SF":
                assert value not in files
                hits = files[value] = {}
            elif kind == "DA":
                number, count = value.split(",")[:2]
                hits[int(number)] = int(count) > 0
        return files

    def check_invariants(self) -> None:
        assert len(self.shards) == len(self.results["shards"]), "two shards have one id"
        cases = [case["outcome"] for shard in self.results["shards"] for case in shard["cases"]]
        assert Counter(cases) == self.counts
        self._check_junit()
        self._check_no_gpu_is_held_twice()

    def _check_junit(self) -> None:
        junit = self.folder / "junit.xml"
        subprocess.run(["xmllint", "--noout", junit], check=True)
        cases = [case for suite in junitparser.JUnitXml.fromfile(str(junit)) for case in suite]
        outcomes = [JUNIT_OUTCOMES[type(c.result[0])] if c.result else "passed" for c in cases]
        assert Counter(outcomes) == self.counts
        assert len({(case.classname, case.name) for case in cases}) == len(cases)

    def _check_no_gpu_is_held_twice(self) -> None:
        for first, second in itertools.combinations(self.attempts, 2):
            if first.overlaps(second):
                for node, gpus in first.gpus.items():
                    assert set(gpus).isdisjoint(second.gpus.get(node, []))
