"""Real Podman, with storage of its own, and images that need no registry."""

import os
import shutil
import subprocess
from pathlib import Path

CONFIGURATION = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
tmp_dir = "{folder}/tmp"
"""
STORAGE = """
[storage]
driver = "vfs"
graphroot = "{folder}/graph"
runroot = "{folder}/run"
"""
# Only a static busybox: no C library, no loader and no bash.
BARE = "localhost/bare"
# Empty but for links into /usr. FULL mounts this machine's there, for Python, gdb and Open MPI.
HOLLOW = "localhost/hollow"
FULL = f"{{image: {HOLLOW}, mounts: ['/usr:ro', '/etc/alternatives:ro', '/etc/openmpi:ro']}}"


class Podman:
    def __init__(self, folder: Path):
        self._folder = folder
        # As podman-docker does. It also keeps coord away from any real Docker on this machine.
        (folder / "path").mkdir()
        (folder / "path/docker").symlink_to(shutil.which("podman"))
        self.env = {
            "PATH": f"{folder}/path:{os.environ['PATH']}",
            "DOCKER_HOST": f"unix://{folder}/no-daemon",
        }
        for variable, text in {
            "CONTAINERS_CONF": CONFIGURATION,
            "CONTAINERS_STORAGE_CONF": STORAGE,
            # Nothing is fetched from anywhere.
            "CONTAINERS_REGISTRIES_CONF": '[[registry]]\nlocation = "localhost"\nblocked = true',
        }.items():
            (folder / variable).write_text(text.format(folder=folder))
            self.env[variable] = str(folder / variable)

    def __call__(self, *arguments: object) -> str:
        argv = ["podman", *map(str, arguments)]
        env = os.environ | self.env
        return subprocess.run(argv, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout

    def containers(self) -> list[str]:
        return self("ps", "--all", "--quiet").split()

    def make_images(self) -> None:
        bare, hollow = self._folder / "bare", self._folder / "hollow"
        (bare / "bin").mkdir(parents=True)
        shutil.copy("/bin/busybox", bare / "bin")
        for applet in subprocess.check_output(["/bin/busybox", "--list"], text=True).split():
            if applet != "busybox":
                (bare / "bin" / applet).symlink_to("busybox")
        self._import(bare, BARE, "ENV PATH=/bin", "ENV FROM_IMAGE=yes", "USER 1234")
        (hollow / "tmp").mkdir(parents=True)
        for name in ("bin", "lib", "lib64"):
            (hollow / name).symlink_to(f"usr/{name}")
        self._import(hollow, HOLLOW, "ENV PATH=/usr/bin", "ENV PYTHONPATH=/from/image")

    def _import(self, folder: Path, name: str, *changes: str) -> None:
        archive = shutil.make_archive(str(folder), "tar", folder)
        self("import", "--quiet", *(f"--change={change}" for change in changes), archive, name)
