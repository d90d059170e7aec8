"""Real Podman, with storage of its own."""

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


class Podman:
    # What comes before a command that must reach a container's ports.
    enter_network = ()

    def __init__(self, folder: Path):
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

    def remove_containers(self) -> None:
        self("rm", "--all", "--force", "--time=0")
