"""What the tests of --ssh and --slurm share."""

import shutil

from support.harness import BUILD, REPO, Project
from support.results import Run

# Runs until the file `go` appears in $SIGNS. It first writes its process id there.
WAITING = """
suites:
  s:
    each: node
    gpus: 0
    env: {{SIGNS: "{signs}"}}
    run: |
      echo $$ > "$SIGNS/.$$" && mv "$SIGNS/.$$" "$SIGNS/$COORD_NODE"
      until [ -e "$SIGNS/go" ]; do sleep 0.05; done
"""


def copy_main_job(project: Project) -> None:
    """Makes the project a checkout that has manifests/full.yaml and what that needs."""
    for folder in ("examples", "manifests"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(REPO / folder, project.root / folder, ignore=ignore)
    shutil.copy(REPO / ".gitignore", project.root)
    (project.root / "build/examples").mkdir(parents=True)
    for program in (BUILD / "examples").glob("*_test"):
        shutil.copy(program, project.root / "build/examples")
    project.call("git", "init", "--quiet")


def check_main_job(run: Run, nodes: set[str]) -> None:
    assert run.exit_code == 0
    assert {name for name, outcome in run.outcomes.items() if outcome != "passed"} == {"nccl"}
    assert {node["name"] for node in run.results["nodes"]} == nodes
    assert len(run["all-reduce"].attempt.gpus) == 2
    assert any(shard.startswith("kernels/") for shard in run.shards)
    assert run.results["coverage"]["complete"]
