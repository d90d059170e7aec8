"""A container from debootstrap, with only the packages that a test installs."""

import os
import shutil
import subprocess
from pathlib import Path

from support.harness import BUILD, Project
from support.podman import Podman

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
        self._podman("rm", "--all", "--force", "--time=0")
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
