"""A project that is a git repository."""

import json
import subprocess
from collections.abc import Mapping
from typing import Any

from support.harness import COORD, Project
from support.results import Run


class Repository:
    def __init__(self, project: Project, files: Mapping[str, str]):
        self.project = project
        self._commits = 0
        project.env.update(GIT_CONFIG_GLOBAL="/dev/null", PYTHONDONTWRITEBYTECODE="1")
        for role in ("AUTHOR", "COMMITTER"):
            project.env.update({f"GIT_{role}_NAME": "n", f"GIT_{role}_EMAIL": "e"})
        self.git("init", "-qb", "main")
        self.first = self.commit({".gitignore": ".pytest_cache\n", **files})

    def git(self, *arguments: str) -> str:
        where, env = self.project.root, self.project.env
        return subprocess.check_output(["git", *arguments], cwd=where, env=env, text=True).strip()

    def commit(self, files: Mapping[str, str] | None = None) -> str:
        self.project.write(files or {})
        self._commits += 1
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", f"change {self._commits}")
        return self.git("rev-parse", "HEAD")

    def run(self, *flags: object) -> Run:
        return self.project.finish(self.project.start(COORD, "run", "--simulate", "1x1", *flags))

    def history(self, *arguments: object) -> Any:
        return json.loads(self.project.call(COORD, "history", "--json", *arguments).stdout)


def failures_in(run: Run) -> dict[str, Any]:
    """The failed cases, by the last part of their ids."""
    cases = [case for shard in run.results["shards"] for case in shard["cases"]]
    return {c["id"].split("::")[-1]: c for c in cases if c["outcome"] == "failed"}


def labels_in(run: Run) -> dict[str, str]:
    return {name: case["history"]["label"] for name, case in failures_in(run).items()}
