"""A run directory whose disk takes no write, as behind a stalled NFS server."""

import contextlib
import subprocess
import time

import pytest

from support.harness import COORD

NODE_TIMEOUT = 3
# All of them need the coordinator's answers while its disk is frozen.
MANIFEST = """
    defaults: {estimate: 1h, before: 'touch "up-$COORD_SHARD-$COORD_NODE"; bash until.sh frozen'}
    suites:
      outlasts: {run: echo before; bash until.sh thawed; echo after}
      passes: {run: echo passed}
      fails: {run: 'echo why | tee "$COORD_OUT/log"; exit 1'}
      floods: {run: head -c 6000000 /dev/zero, timeout: 5s}
      wide:
        launcher: per_rank
        nodes: 2
        idle_timeout: 4s
        run: 'until [ -e thawed ]; do [ "$RANK" = 0 ] || echo alive; sleep 0.2; done'
      queued: {estimate: 1s, run: 'test -e thawed', before: "true", matrix: {n: [1, 2]}}
"""


@pytest.fixture
def disk(tmp_path):
    image, folder = tmp_path / "image", tmp_path / "disk"
    folder.mkdir()
    subprocess.run(["mkfs.ext4", "-q", image, "100M"], check=True)
    subprocess.run(["mount", "-o", "loop", image, folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def frozen(disk):
    subprocess.run(["fsfreeze", "--freeze", disk], check=True)
    try:
        yield
    finally:
        subprocess.run(["fsfreeze", "--unfreeze", disk], check=True)


def test_a_frozen_disk_ends_no_test_and_loses_no_result(project, disk):
    project.write({"until.sh": 'until [ -e "$1" ]; do sleep 0.02; done'})
    flags = ["--out", disk / "run", "--node-timeout", f"{NODE_TIMEOUT}s"]
    process = project.start_run(MANIFEST, *flags, simulate="2x3")
    process.wait_until(lambda: len(list(project.root.glob("up-*"))) == 6, "every GPU works")

    with frozen(disk):
        project.write({"frozen": ""})
        time.sleep(2 * NODE_TIMEOUT)  # Only a stall that outlasts the timeouts proves anything.
        process.waits_for("disk")
        assert "outlasts" in project.call(COORD, "status", disk / "run").stdout
        project.write({"thawed": ""})

    run = project.finish(process, disk / "run")
    assert [name for name, outcome in run.outcomes.items() if outcome != "passed"] == ["fails"]
    assert (run.exit_code, len(run.attempts), run.problems) == (1, 7, "")
    assert run["outlasts"].attempt.output == "before\nafter\n"
    assert run["floods"].attempt.log.stat().st_size == 6_000_000
    assert (run["fails"].attempt.out / "log").read_text() == "why\n"
