"""The environment with real PyTorch, which `./dev test-cluster` makes."""

import importlib.util
from pathlib import Path

from support.harness import BUILD, Project

PYTHON = BUILD / "venvs/pytorch/bin/python3"


def lend_pytest(project: Project) -> Path:
    """That environment has no pytest, so it borrows this one. Returns a folder for PYTHONPATH."""
    borrowed = project.root.parent / "borrowed"
    borrowed.mkdir()
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "attr", "py"):
        if spec := importlib.util.find_spec(name):
            path = (
                Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
            )
            (borrowed / path.name).symlink_to(path)
    return borrowed
