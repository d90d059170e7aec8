"""Disks that really fill up: small file systems in memory."""

import contextlib
import random
import subprocess

import pytest

from support.harness import COORD, listening_address

FULL = "No space left on device"


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with contextlib.suppress(OSError):
        (disk / "filler").write_bytes(bytes(2 << 20))


@pytest.mark.parametrize("output", ["true", "head -c 100000 /dev/zero"], ids=["journal", "log"])
def test_a_run_whose_disk_fills_up_says_so_and_resumes(project, disk, output):
    manifest = f"""
        suites:
          early: {{run: '[ -e full ]'}}
          fills: {{run: 'touch started; until [ -e full ]; do sleep 0.02; done'}}
          late: {{run: {output!r}, matrix: {{n: {list(range(20))}}}}}
        """
    process = project.start_run(manifest, "--out", disk / "run", simulate="1x1")
    process.wait_until(lambda: project.has("started"), "the first shard has failed")
    fill(disk)
    project.write({"full": ""})

    assert process.wait().exit_code == 1
    assert f"can't write {disk}/run/" in process.stdout
    assert (FULL in process.stdout, "coord resume" in process.stdout) == (True, True)
    too_early = project.coord("resume", disk / "run")
    assert (too_early.exit_code != 0, FULL in too_early.stdout + too_early.stderr) == (True, True)

    subprocess.run(["mount", "-o", "remount,size=16m", disk], check=True)
    run = project.finish(project.start(COORD, "resume", disk / "run"), disk / "run")
    assert (run.exit_code, run.counts, run.problems) == (1, {"passed": 21, "failed": 1}, "")
    assert run["early"].outcome == "failed"


def start_with_two_nodes(project, manifest, disk, *flags):
    project.call(COORD, "keygen", "keys")
    listen = ["--listen", "tcp://127.0.0.1:0", "--key", "keys/coordinator.key", "--min-nodes", 2]
    coordinator = project.start_run(manifest, *listen, *flags, simulate=None)
    agent = [COORD, "agent", "--connect", listening_address(coordinator), "--once"]
    agent += ["--key", "keys/agent.key", "--simulate-gpus", 1]
    project.start(*agent, "--name", "roomy")
    project.start("env", f"TMPDIR={disk}", *agent, "--name", "cramped", "--work-dir", disk / "work")
    return coordinator


def test_a_node_whose_disk_is_full_fails_no_test(project, disk):
    fill(disk)
    manifest = """
        suites:
          s:
            matrix: {n: [1, 2, 3, 4, 5, 6]}
            run: echo result > "$COORD_OUT/file" && sleep 0.2
        """
    run = project.finish(start_with_two_nodes(project, manifest, disk))
    assert (run.exit_code, run.counts) == (0, {"passed": 6})
    assert "space" in run.quarantined["cramped"]


def test_a_node_without_room_for_the_workspace_is_turned_away(project, disk):
    (project.root / "big").write_bytes(random.Random(1).randbytes(2 << 20))
    manifest = "suites: {s: {run: 'test -s big', matrix: {n: [1, 2]}}}"
    run = project.finish(start_with_two_nodes(project, manifest, disk, "--workspace", "ship"))
    assert (run.exit_code, run.nodes_used) == (0, {"roomy"})
    (lost,) = (node["lost"] for node in run.results["nodes"] if node["name"] == "cramped")
    assert (FULL in lost, str(disk) in lost) == (True, True)
