"""The ways to install that compile coord once more. `./dev test-packages` makes the tarball and
the wheel."""

import shutil
import subprocess
import sys
import tarfile

import pytest

from support.bare_debian import FLAGS, SUITE, VERDICTS, BareDebian
from support.harness import BUILD, REPO
from support.podman import Podman


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    newest = max(BUILD.glob("packages/coord-*.tar.gz"), key=lambda path: path.stat().st_mtime)
    with tarfile.open(newest) as archive:
        archive.extractall(folder)
    return folder / newest.name.removesuffix(".tar.gz")


def test_the_tarball_runs_where_there_is_only_python(project, unpacked, tmp_path_factory):
    project.write(SUITE)
    with BareDebian(tmp_path_factory.mktemp("podman")) as debian:
        debian.install("python3-pytest")
        debian.check_suite(project, "/any folder/bin/coord", f"--volume={unpacked}:/any folder:ro")


def test_the_tarball_runs_on_glibc_2_28_itself(project, unpacked, tmp_path_factory):
    (sysroot,) = BUILD.glob("portable/toolchain/*-conda-linux-gnu/sysroot")
    image = tmp_path_factory.mktemp("image")
    for name in ("bin", "lib64", "tmp"):
        (image / name).mkdir()
    (image / "lib").symlink_to("lib64")
    for name in ("ld-linux-*", "libc", "libdl", "libm", "libpthread", "libresolv", "librt"):
        shutil.copy(next(sysroot.glob(f"lib64/{name}.so.*")), image / "lib64")
    assert b"release version 2.28" in (image / "lib64/libc.so.6").read_bytes()
    shutil.copy("/bin/busybox", image / "bin")
    project.write({"coord.yaml": "suites: {a: {run: [/bin/busybox, 'true']}}"})
    podman = Podman(tmp_path_factory.mktemp("podman"))
    mounts = [f"--volume={unpacked}:/coord:ro", f"--volume={project.root}:/work", "--workdir=/work"]
    command = ["/coord/bin/coord", "run", "--simulate=2x1"]
    assert "PASSED" in podman("run", "--rm", "--network=none", *mounts, "--rootfs", image, *command)


def check_pip_install(project, folder, source):
    """The environment is not activated, and its tests must still run in its own Python."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", "pytest", source], check=True)
    project.env |= {"PATH": "/usr/bin:/bin", "COORD_NODES": "--simulate 1x1"}
    own = f"import sys\ndef test_environment(): assert sys.prefix == {str(folder)!r}"
    project.write({"tests/test_own.py": own})
    run = project.finish(project.start(folder / "bin/coord", "run", "--pytest", "tests"))
    assert (run.exit_code, run.counts) == (0, {"passed": 1})
    project.write(SUITE)
    run = project.finish(project.start(folder / "bin/coord", *FLAGS), "out")
    assert (run.exit_code, run.counts) == (1, {"passed": 2, "failed": 1})


def test_the_wheel_runs_in_a_fresh_environment(project, tmp_path):
    wheels = BUILD.glob("packages/coord_runner-*-manylinux_2_28_*.whl")
    check_pip_install(project, tmp_path / "venv", max(wheels, key=lambda one: one.stat().st_mtime))


def test_pip_builds_from_a_git_url(project, tmp_path):
    check_pip_install(project, tmp_path / "venv", f"git+{REPO.as_uri()}")


def test_a_clone_builds_and_installs_as_the_manual_says(project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    for command in (
        ["git", "clone", "--quiet", REPO.as_uri(), "coord"],
        ["coord/dev", "build", "coordinator/all", "agent/all"],
        ["cmake", "--install", "coord/build", "--prefix", folder / "prefix"],
    ):
        subprocess.run(command, cwd=folder, check=True)
    shutil.rmtree(folder / "coord")
    project.write(SUITE)
    run = project.finish(project.start(folder / "prefix/bin/coord", *FLAGS), "out")
    assert (run.exit_code, run.outcomes) == (1, VERDICTS)
