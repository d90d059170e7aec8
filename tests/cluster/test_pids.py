"""A test that takes every process id of its cgroup, as a pod or a Slurm job has one."""

import uuid
from pathlib import Path

import pytest

from support.harness import COORD, wait_until

# It holds them until coord has noticed, and a while longer.
HOG = """
    import os, time
    def noticed():
        with open(".coord/last/journal.jsonl") as journal:
            return '"shortage"' in journal.read()
    end = None
    while end is None or time.monotonic() < end:
        end = end or (time.monotonic() + 1 if noticed() else None)
        try:
            while os.fork():
                pass
            time.sleep(600)
        except OSError:
            time.sleep(0.001)
"""


@pytest.fixture
def cgroup():
    controllers = Path("/sys/fs/cgroup")
    parent = controllers / "pids" if (controllers / "pids").is_dir() else controllers
    folder = parent / f"coord-{uuid.uuid4().hex[:8]}"
    folder.mkdir()
    (folder / "pids.max").write_text("100")
    yield folder
    wait_until(lambda: not (folder / "cgroup.procs").read_text(), "the cgroup is empty")
    folder.rmdir()


@pytest.mark.parametrize(
    "command", ["[sleep, '0.1']", "[dash, -c, 'sleep 0.1 && sleep 0.1']"], ids=["start", "inside"]
)
def test_a_lack_of_pids_pauses_the_node_and_fails_no_other_test(cgroup, project, command):
    manifest = f"""
        suites:
          hog: {{estimate: 1h, run: [python3, hog.py]}}
          s: {{estimate: 1s, run: {command}, matrix: {{n: {list(range(30))}}}}}
        """
    project.write({"coord.yaml": manifest, "hog.py": HOG})
    enter = ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', cgroup]
    run = project.finish(project.start(*enter, COORD, "run", "--simulate", "1x3"))
    assert (run.exit_code, run.counts, run.quarantined) == (0, {"passed": 31}, {})
    assert "no process ids are left on sim1; hog holds the most" in run.problems
