"""The errors that real PyTorch wraps around those of its processes."""

import importlib.util
import re
from pathlib import Path

from support.harness import BUILD

TESTS = """
    import torch.multiprocessing, torch.utils.data
    from torch.distributed.launcher.api import LaunchConfig, elastic_launch

    def fail(_): raise ValueError("inner")

    def test_spawn(): torch.multiprocessing.start_processes(fail, start_method="fork")

    def test_loader(): list(torch.utils.data.DataLoader([1], num_workers=1, collate_fn=fail))

    def test_elastic():
        where = {"rdzv_backend": "c10d", "rdzv_endpoint": "localhost:0", "local_addr": "localhost"}
        config = LaunchConfig(1, 1, 1, run_id="a", start_method="fork", max_restarts=0, **where)
        elastic_launch(config, fail)(1)
"""


def test_the_cause_is_the_error_in_the_child(project):
    project.write({"test_a.py": TESTS, "train.py": "raise ValueError('inner')"})
    # That environment has no pytest, so it borrows this one.
    borrowed = project.root.parent / "borrowed"
    borrowed.mkdir()
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "attr", "py"):
        if spec := importlib.util.find_spec(name):
            path = (
                Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
            )
            (borrowed / path.name).symlink_to(path)
    python = BUILD / "venvs/pytorch/bin/python3"
    run = project.run(
        f"""
        suites:
          cases: {{pytest: test_a.py, python: "{python}", env: {{PYTHONPATH: "{borrowed}"}}}}
          command:
            run: '"{python}" -m torch.distributed.run
              --master-port $PORT train.py'
            ports: [PORT]
        """
    )
    assert re.findall(r"^  (\d+) x +(.*)", run.console, re.MULTILINE) == [
        ("4", "ValueError: inner")
    ]
