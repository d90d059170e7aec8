"""The errors that real PyTorch wraps around those of its processes."""

import re

from support.pytorch import PYTHON, lend_pytest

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
    borrowed = lend_pytest(project)
    run = project.run(
        f"""
        suites:
          cases: {{pytest: test_a.py, python: "{PYTHON}", env: {{PYTHONPATH: "{borrowed}"}}}}
          command:
            run: '"{PYTHON}" -m torch.distributed.run
              --master-port $PORT train.py'
            ports: [PORT]
        """
    )
    assert re.findall(r"^  (\d+) x +(.*)", run.console, re.MULTILINE) == [
        ("4", "ValueError: inner")
    ]
