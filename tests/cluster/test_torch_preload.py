"""`preload: auto` with real PyTorch, whose heap is too large for the whole exit."""

import json

from support.libraries import BOMB, install
from support.pytorch import PYTHON, lend_pytest

TESTS = """
    import heavy, torch
    def test_it():
        assert torch.get_num_threads() == 1
        assert (torch.ones(300, 300) @ torch.ones(300))[0] == 300
"""


def test_it_is_preloaded_with_the_variables_of_the_conftest_and_hides_no_crash(project):
    project.write({f"test_{number}.py": TESTS for number in range(3)})
    project.write(
        {
            "conftest.py": "import os; os.environ['OMP_NUM_THREADS'] = '1'",
            "test_last.py": "import heavy\ndef test_it(): heavy.cache.append(heavy.bomb())",
        }
    )
    libraries = install(project, heavy=BOMB + "import torch\ncache = []")["PYTHONPATH"]
    env = {"PYTHONPATH": f"{lend_pytest(project)}:{libraries}"}
    suite = {"pytest": ["."], "python": str(PYTHON), "env": env}
    run = project.run(json.dumps({"suites": {"s": suite}}), simulate="1x1")
    assert list(run.outcomes.values()) == ["passed"] * 3 + ["crashed"]
    for name in ("s/test_1.py", "s/test_2.py", "s/test_last.py"):
        assert "had imported pytest, heavy]" in run[name].attempt.output
