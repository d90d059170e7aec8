"""A container from debootstrap, with only the packages that a test installs."""

import os
import shutil
import subprocess
from pathlib import Path

from support.harness import BUILD, REPO, Project
from support.podman import CONFIGURATION, Podman

COORD_IMAGE = "localhost/coord:cpu"
SUITE = {"tests/test_a.py": "def test_a(): pass", "tests/test_b.py": "def test_b(): assert False"}
FLAGS = ["run", "--pytest", "tests", "--gpus", "1", "--simulate", "2x1", "--out", "out"]
VERDICTS = {"pytest/tests/test_a.py": "passed", "pytest/tests/test_b.py": "failed"}


def debian_base() -> Path:
    """Kept in the build folder, as it takes a while to make."""
    tarball = BUILD / "debian-base.tar"
    if not tarball.exists():
        root = BUILD / "debian-base"
        shutil.rmtree(root, ignore_errors=True)
        # In a mount namespace, so that nothing stays mounted there if it is interrupted.
        bootstrap = ["unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", root]
        subprocess.run(bootstrap, check=True)
        shutil.rmtree(root / "var/cache/apt/archives")
        subprocess.run(["tar", "-cf", f"{tarball}.new", "-C", root, "."], check=True)
        shutil.rmtree(root)
        os.rename(f"{tarball}.new", tarball)
    return tarball


def build_coord_image(folder: Path) -> Path:
    """Returns an archive. The image takes the programs of the build folder, unless
    COORD_TEST_IMAGE_COMPILES is set."""
    (folder / "containers.conf").write_text(CONFIGURATION.format(folder=folder))
    podman = ["env", f"CONTAINERS_CONF={folder}/containers.conf", "podman"]
    podman += [f"--root={folder}/store", f"--runroot={folder}/run"]
    build = ["build", "--isolation=chroot", "--network=host", "--pull-never", "--tag", COORD_IMAGE]
    build += ["--file", REPO / "docker/Dockerfile", "--build-arg=BASE=localhost/base"]
    context = REPO
    if not os.environ.get("COORD_TEST_IMAGE_COMPILES"):
        context = folder / "context"
        subprocess.run([REPO / "docker/gather.sh", BUILD, context / "build/image"], check=True)
        shutil.copy(REPO / ".dockerignore", context)
        build.append("--build-arg=PROGRAMS=prebuilt")
    try:
        for arguments in (
            ["import", "--change=ENV PATH=/usr/sbin:/usr/bin", debian_base(), "localhost/base"],
            [*build, context],
            ["save", "--quiet", f"--output={folder}/image.tar", COORD_IMAGE],
        ):
            subprocess.run([*podman, *arguments], check=True)
    finally:
        subprocess.run([*podman, "rmi", "--all", "--force"], check=False)
    return folder / "image.tar"


class BareDebian:
    """Its files are a plain folder, which saves Podman from copying layers."""

    def __init__(self, folder: Path):
        self._podman = Podman(folder)
        self._root = folder / "root"
        self._root.mkdir()
        subprocess.run(["tar", "-xf", debian_base(), "-C", self._root], check=True)

    def __enter__(self) -> "BareDebian":
        return self

    def __exit__(self, *_: object) -> None:
        self._podman.remove_containers()
        shutil.rmtree(self._root)

    def _arguments(self, *flags: str) -> list[object]:
        return ["run", "--rm", "--env=PATH=/usr/sbin:/usr/bin", *flags, "--rootfs", self._root]

    def install(self, *packages: str | Path) -> None:
        """By name, or from a file."""
        mounts = [f"--volume={file}:{file}:ro" for file in packages if isinstance(file, Path)]
        script = """apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq \\
            --no-install-recommends -o Dpkg::Options::=--force-unsafe-io "$@"
        """
        self._podman(
            *self._arguments("--network=host", *mounts), "sh", "-c", script, "-", *packages
        )

    def check_suite(self, project: Project, coord: str, *flags: str) -> None:
        """Runs SUITE, which the project holds, without a network."""
        flags += ("--network=none", f"--volume={project.root}:/work", "--workdir=/work")
        project.env |= self._podman.env
        run = project.finish(
            project.start("podman", *self._arguments(*flags), coord, *FLAGS), "out"
        )
        assert (run.exit_code, run.outcomes) == (1, VERDICTS)
