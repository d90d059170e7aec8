"""`coord doctor`, with stand-ins for the driver's libraries and for the programs that it asks."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.harness import BUILD, COORD

OPEN_MPI = 'if [ "$1" = --version ]; then echo "mpirun (Open MPI) 4.1.4"; else {}; fi'


class Node:
    """A healthy node with two GPUs, and with no program on PATH."""

    def __init__(self, project, folder):
        self._project = project
        self.env = project.env
        self.locks = folder / "locks"
        self.locks.mkdir()
        self.locks.chmod(0o1777)
        self.bin = project.root / "bin"
        self.bin.mkdir()
        self.env.pop("CONTAINER_HOST", None)
        self.env |= {
            "PATH": str(self.bin),
            "LD_LIBRARY_PATH": f"{BUILD}/fake-nvml:{BUILD}/fake-cuda",
            "FAKE_NVML": "ok ok",
            "COORD_LOCK_DIR": str(self.locks),
            "DOCKER_HOST": f"unix://{project.root}/docker.sock",
        }

    def install(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def examine(self, before=":"):
        """For each subject: its level, and its text with the fix."""
        doctor = self._project.start("/bin/sh", "-c", f'{before}; exec "$0" doctor', COORD).wait()
        findings = {}
        listing = doctor.stdout.partition("\n\n")[0]
        for line in listing.replace("\n         fix:", " fix:").splitlines():
            level, rest = line.split(maxsplit=1)
            subject, text = rest.split(": ", 1)
            assert (" fix: " in text) == (level != "ok")
            findings[subject] = (level, text)
        assert doctor.exit_code == int(any(level == "problem" for level, _ in findings.values()))
        return findings

    def expect(self, subject, level, *words, before=":"):
        found, text = self.examine(before)[subject]
        assert found == level
        assert [word for word in words if word not in text] == []


@pytest.fixture
def node(project):
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Node(project, Path(folder))


def test_what_is_absent_and_optional_is_only_a_warning(node):
    findings = node.examine()
    levels = {subject: level for subject, (level, _) in findings.items()}
    assert "problem" not in levels.values()
    assert [levels[name] for name in ("GPUs", "CUDA", "lock folder")] == ["ok"] * 3
    assert [levels[name] for name in ("MPI", "containers", "debugger")] == ["warning"] * 3
    assert {"/dev/shm", "open files", "locked memory", "processes", "ptrace"} < levels.keys()
    assert "2 x Fake H100" in findings["GPUs"][1]
    assert "CUDA 12.4" in findings["CUDA"][1]
    assert list(node.locks.iterdir()) == []


@pytest.mark.parametrize(("driver", "fix"), [("mismatch", "one version"), ("ok lost", "dmesg")])
def test_a_bad_driver_or_gpu_is_a_problem(node, driver, fix):
    node.env["FAKE_NVML"] = driver
    node.expect("GPUs", "problem", fix)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ("802", ["CUDA_ERROR_SYSTEM_NOT_READY", "fabricmanager"]),
        ("304", ["CUDA_ERROR_OPERATING_SYSTEM"]),
        ("100", ["CUDA_ERROR_NO_DEVICE"]),
        ("crash", ["SIGABRT"]),
    ],
)
def test_a_failed_cuda_start_is_named(node, status, words):
    node.env["FAKE_CUDA"] = status
    node.expect("CUDA", "problem", *words)


def test_gpus_that_are_hidden_on_purpose_are_no_problem(node):
    node.env |= {"CUDA_VISIBLE_DEVICES": "", "FAKE_CUDA": "100"}
    findings = node.examine()
    assert (findings["GPUs"][0], findings["CUDA"][0]) == ("warning", "warning")


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
def test_open_mpi_starts_two_ranks(node):
    node.install("mpirun", f'PATH="{os.environ["PATH"]}" exec mpirun "$@"')
    node.expect("MPI", "ok", "Open MPI", "two ranks")


@pytest.mark.parametrize(
    ("script", "level", "word"),
    [
        ("echo HYDRA build details:", "problem", "MPICH can't start two ranks"),
        ("echo Some other MPI", "warning", "Some other MPI"),
        ("echo 'mpirun (Open MPI) 2.1.1'", "warning", "too old"),
        ("echo no libmpi >&2; exit 127", "problem", "no libmpi"),
        (OPEN_MPI.format("echo no interface >&2; exit 1"), "problem", "no interface"),
        (OPEN_MPI.format("echo rank 0; echo rank 0"), "problem", "two ranks"),
    ],
)
def test_an_mpi_that_would_not_serve(node, script, level, word):
    node.install("mpirun", script)
    node.expect("MPI", level, word)


def test_docker_needs_its_socket_and_the_toolkit(node, project):
    node.install("docker", "echo Docker version 27.1")
    node.expect("containers", "warning", "docker.sock")
    project.write({"docker.sock": ""})
    node.expect("containers", "warning", "nvidia-container-toolkit")
    node.install("nvidia-ctk", "exit 1")
    node.expect("containers", "ok", "27.1")


def test_a_remote_engine_is_not_asked(node, project):
    node.install("docker", 'echo "$* ${DOCKER_HOST-unset}" >>asked; echo Docker version 27.1')
    node.env["DOCKER_HOST"] = "tcp://127.0.0.1:1"
    node.expect("containers", "warning", "DOCKER_HOST")
    assert project.lines("asked") == ["--version unset"]


def test_a_broken_client_is_a_problem(node):
    node.install("podman", "echo bad storage.conf >&2; exit 125")
    node.expect("containers", "problem", "bad storage.conf")


def test_low_limits_are_warnings(node):
    node.expect("open files", "warning", "256", "ulimit -n", before="ulimit -n 256")
    node.expect("locked memory", "warning", "32 KiB", "memlock", before="ulimit -l 32")


def test_the_lock_folder_must_serve_all_users(node):
    node.locks.chmod(0o755)
    node.expect("lock folder", "problem", f"chmod 1777 {node.locks}")
    node.locks.rmdir()
    node.expect("lock folder", "ok", "will be made")
    assert not node.locks.exists()
    node.locks.parent.chmod(0o700)
    node.expect("lock folder", "problem", "chmod o+x")
    node.locks.touch()
    node.expect("lock folder", "problem", "not a folder")


def test_usage(project):
    assert "Usage: coord doctor" in project.call(COORD, "doctor", "--help").stdout
    wrong = project.coord("doctor", "--fix")
    assert wrong.exit_code == 2
    assert "--fix" in wrong.stderr
