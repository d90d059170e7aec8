"""Reads a run directory, and checks what must hold for every run."""

import json
import subprocess
from collections import Counter, defaultdict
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
        self.warm: bool = fields.get("warm", False)
        self.gpu_share: float = fields.get("gpu_share", 1)
        self.peak_gpu_memory_mib: int | None = fields.get("peak_gpu_memory_mib")
        # Apart, since a segment may be that of another test on this machine.
        leftovers = fields.get("leftovers", [])
        self.segments: list[str] = [one for one in leftovers if one.startswith("/dev/shm/")]
        self.leftovers: list[str] = [one for one in leftovers if one not in self.segments]
        self.warnings: list[str] = fields.get("warnings", [])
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

    @property
    def gpu_names(self) -> list[str]:
        """Each as NODE:ID."""
        return [f"{node}:{gpu}" for node, gpus in self.gpus.items() for gpu in gpus]

    def overlaps(self, other: "Attempt") -> bool:
        return self.start < other.end and other.start < self.end


class Shard:
    def __init__(self, fields: dict[str, Any], run_folder: Path):
        self.outcome: str = fields["outcome"]
        self.reason: str = fields.get("reason", "")
        self.cases: dict[str, str] = {case["id"]: case["outcome"] for case in fields["cases"]}
        self.attempts = [Attempt(attempt, run_folder) for attempt in fields["attempts"]]
        self.soft_fail: bool = fields.get("soft_fail", False)
        self.messages = {case["id"]: case.get("message", "") for case in fields["cases"]}
        self.flaky = {case["id"] for case in fields["cases"] if case.get("flaky")}
        self.known = {case["id"]: case["known"] for case in fields["cases"] if "known" in case}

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

    @property
    def quarantined(self) -> dict[str, str]:
        """The reason for each quarantined NODE and NODE:ID."""
        reasons = {}
        for node in self.results["nodes"]:
            if node.get("quarantined"):
                reasons[node["name"]] = node["quarantined"]
            for gpu in node["gpus"]:
                if gpu["state"] == "quarantined":
                    reasons[f"{node['name']}:{gpu['id']}"] = gpu["reason"]
        return reasons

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
        known = sum(len(shard.known) for shard in self.shards.values())
        expected = Counter(self.counts) + Counter(skipped=known) - Counter(failed=known)
        assert Counter(outcomes) == expected
        assert len({(case.classname, case.name) for case in cases}) == len(cases)

    def _check_no_gpu_is_held_twice(self) -> None:
        holders = defaultdict(list)
        for attempt in self.attempts:
            for gpu in attempt.gpu_names:
                holders[gpu].append(attempt)
        for gpu, attempts in holders.items():
            for new in attempts:
                held = sum(
                    old.gpu_share
                    for old in attempts
                    if old is not new and old.start <= new.start and old.overlaps(new)
                )
                assert round(held + new.gpu_share, 6) <= 1, f"{gpu} is overbooked at {new.start}"
