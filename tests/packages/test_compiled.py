"""The ways to install that compile coord once more. `./dev test-packages` makes the tarball."""

import shutil
import subprocess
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
    sysroot = BUILD / "portable/toolchain/x86_64-conda-linux-gnu/sysroot"
    image = tmp_path_factory.mktemp("image")
    for name in ("bin", "lib64", "tmp"):
        (image / name).mkdir()
    for name in ("ld-linux-x86-64", "libc", "libdl", "libm", "libpthread", "libresolv", "librt"):
        shutil.copy(next(sysroot.glob(f"lib64/{name}.so.*")), image / "lib64")
    assert b"release version 2.28" in (image / "lib64/libc.so.6").read_bytes()
    shutil.copy("/bin/busybox", image / "bin")
    project.write({"coord.yaml": "suites: {a: {run: [/bin/busybox, 'true']}}"})
    podman = Podman(tmp_path_factory.mktemp("podman"))
    mounts = [f"--volume={unpacked}:/coord:ro", f"--volume={project.root}:/work", "--workdir=/work"]
    command = ["/coord/bin/coord", "run", "--simulate=2x1"]
    assert "PASSED" in podman("run", "--rm", "--network=none", *mounts, "--rootfs", image, *command)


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
