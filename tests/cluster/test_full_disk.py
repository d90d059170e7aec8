"""Disks that really fill up: small file systems in memory."""

import contextlib
import random
import shutil
import subprocess
import tempfile

import pytest

from support.harness import COORD, listening_address

FULL = "No space left on device"


@contextlib.contextmanager
def mounted_tmpfs(folder):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    with mounted_tmpfs(tmp_path / "disk") as folder:
        yield folder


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


def test_a_test_that_fills_a_node_s_disk_is_named_and_only_pauses_the_node(project):
    manifest = """
        suites:
          hog:
            estimate: 1h
            run: |
              cat /dev/zero > "$TMPDIR/big" || true
              until grep -q '"shortage"' .coord/last/journal.jsonl; do sleep 0.02; done
              exit 1
          s:
            estimate: 1s
            matrix: {n: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]}
            run: sleep 0.1; echo result > "$TMPDIR/file"
        """
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, mounted_tmpfs(folder):
        project.env["TMPDIR"] = folder
        run = project.run(manifest)
    assert (run.exit_code, run.counts, run.quarantined) == (3, {"passed": 12, "not_run": 1}, {})
    assert "hog holds the most" in run.problems
    assert "hog holds the most" in run["hog"].reason


def test_artifacts_leave_a_margin_on_the_run_s_disk(project, disk):
    subprocess.run(["mount", "-o", "remount,size=20m", disk], check=True)
    (project.root / "model").write_bytes(random.Random(1).randbytes(7 << 20))
    manifest = """
        suites:
          s:
            matrix: {n: [1, 2, 3, 4]}
            run: ln -s "$PWD/model" "$COORD_OUT"; echo why > "$COORD_OUT/log"; exit 1
          other: {run: "true"}
        """
    run = project.run(manifest, simulate="1x4", out=disk / "run")
    assert (run.exit_code, run.counts) == (1, {"failed": 4, "passed": 1})
    assert [len(list(run.folder.rglob(name))) for name in ("model", "log")] == [2, 4]
    assert run.problems.count("no room for all of its artifacts, so it left out out/model") == 2
    assert (run.folder / "failure-logs.tar.gz").exists()
    assert shutil.disk_usage(disk).free >= 2 << 20


def test_a_run_that_began_on_a_full_disk_does_not_block_its_folder(project, disk):
    fill(disk)
    manifest = "suites: {s: {run: touch ran}}"
    assert project.start_run(manifest, "--out", disk / "run").wait().exit_code == 3
    assert not project.has("ran")
    (disk / "filler").unlink()
    assert project.run(manifest, out=disk / "run").exit_code == 0


CASES = {
    "real": "def test_real(): assert not FIRST",
    "victim": "def test_victim(): fill_for_a_while(raises=True)",
    "filler": "def test_filler(): fill_for_a_while(raises=False)",
    "freer": "def test_freer(): time.sleep(1.5 * FIRST); BIG.unlink(missing_ok=True)",
}
FILLING = """
import os, pathlib, time
FIRST = os.environ["COORD_ATTEMPT"] == "1"
BIG = pathlib.Path(os.environ["COORD_OUT"], "big")
def fill_for_a_while(raises):
    try:
        BIG.write_bytes(bytes(2 << 20) * FIRST)
    except OSError:
        if raises:
            raise
"""


@pytest.mark.parametrize(
    ("cases", "exit_code"),
    [("victim freer", 0), ("victim freer real", 1), ("real filler freer", 1)],
)
def test_a_full_disk_excuses_only_the_cases_that_met_it(project, disk, cases, exit_code):
    project.write({"test_a.py": FILLING + "\n".join(CASES[name] for name in cases.split())})
    project.call(COORD, "keygen", "keys")
    listen = ["--listen", "tcp://127.0.0.1:0", "--key", "keys/coordinator.key"]
    process = project.start_run("suites: {s: {pytest: test_a.py, gpus: 0}}", *listen, simulate=None)
    connect = ["--connect", listening_address(process), "--key", "keys/agent.key", "--once"]
    project.start(COORD, "agent", *connect, "--work-dir", disk)
    assert project.finish(process).exit_code == exit_code


def test_a_failure_that_fills_the_run_s_disk_is_still_journalled(project, disk):
    # Its message is longer than what the journal's last block has left.
    test = f"""
        import os
        def test_a():
            if os.environ["COORD_ATTEMPT"] == "1":
                os.system("cat /dev/zero > {disk}/filler")
                assert False, "x" * 6000
        """
    project.write({"test_a.py": test})
    process = project.start_run("suites: {s: {pytest: test_a.py}}", "--out", disk / "run")
    assert process.wait().exit_code == 1
    (disk / "filler").unlink()
    assert project.finish(project.start(COORD, "resume", disk / "run"), disk / "run").exit_code == 1
