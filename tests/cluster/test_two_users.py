"""Two runs on one node, by users who can neither signal each other nor write each other's files."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from support.fake_gpus import FakeGpus
from support.harness import BUILD, Project

USERS = {"one": 61001, "two": 61002}


@pytest.fixture
def node():
    """A project with three GPUs. Only root may enter pytest's folders, and maybe the build's."""
    assert os.geteuid() == 0, "changing users needs root: use ./dev test-cluster"
    with (
        tempfile.TemporaryDirectory(prefix="coord-users-", dir="/tmp") as name,
        Project(Path(name)) as project,
    ):
        folder = project.root.parent
        FakeGpus(project, "ok ok ok")
        for part in ("bin", "fake-nvml"):
            shutil.copytree(BUILD / part, folder / part)
        project.call("chmod", "-R", "a+rX", folder)
        folder.chmod(0o1777)
        project.root.chmod(0o777)
        project.env |= {
            "LD_LIBRARY_PATH": str(folder / "fake-nvml"),
            "PATH": os.defpath,
            "TMPDIR": str(folder),
            # The first user makes it, as on a fresh node.
            "COORD_LOCK_DIR": str(folder / "leases"),
        }
        yield project


def start_as(node, user, manifest):
    """With a umask that keeps the other user out of all that coord doesn't open up itself."""
    folder, uid = node.root.parent, USERS[user]
    home = folder / f"home-{user}"
    node.env |= {"HOME": str(home), "XDG_CACHE_HOME": str(home / "cache")}
    (node.root / f"{user}.yaml").touch()
    (node.root / f"{user}.yaml").chmod(0o644)
    become = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    private = ["sh", "-c", 'umask 077 && mkdir "$HOME" && exec "$@"', "sh"]
    return node.start_beside(user, manifest, [*become, *private, folder / "bin/coord"])


def test_two_users_never_hold_the_same_gpu_or_port(node):
    manifest = """
        suites:
          meet:
            gpus: 0
            run: touch met.$(id -u); until [ "$(ls met.* | wc -l)" = 2 ]; do sleep 0.02; done
          s:
            needs: meet
            matrix: {gpus: [0, 1, 2, 3], copy: [a, b, c, d]}
            gpus: ${{ matrix.gpus }}
            ports: [PORT]
            run: |
              mkdir $PORT ${COORD_GPU_UUIDS//,/ }
              sleep 0.05
              rmdir $PORT ${COORD_GPU_UUIDS//,/ }
        """
    processes = {user: start_as(node, user, manifest) for user in USERS}
    for user, process in processes.items():
        run = node.finish(process, user)
        assert (run.exit_code, run.counts) == (0, {"passed": 17})
        assert node.has(f"met.{USERS[user]}")


def test_a_killed_run_frees_its_gpus_once_its_tests_are_gone(node):
    node.write({"held": ""})
    (node.root / "held").chmod(0o666)
    doomed = start_as(
        node,
        "one",
        """
        suites:
          stubborn:
            gpus: all
            run: exec 9< held; flock 9; trap '' TERM; setsid sleep 600 & touch holding; sleep 600
        """,
    )
    doomed.wait_until(lambda: node.has("holding"), "its test runs")
    heir = start_as(node, "two", "suites: {s: {gpus: all, run: flock --nonblock held true}}")
    heir.waits_for(USERS["one"], "stubborn")

    doomed.send(signal.SIGKILL)

    assert node.finish(heir, "two").outcomes == {"s": "passed"}
    assert doomed.wait().exit_code == -signal.SIGKILL
