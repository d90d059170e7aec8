"""A real Slurm: its controller and two nodes of four GPUs, each in a network namespace."""

import os
import stat
import subprocess

from support.fake_gpus import FakeGpus
from support.harness import COORD, REPO, Process, Project, wait_until

CONFIG = """
ClusterName=test
SlurmctldHost=head({head})
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/head.pid
SlurmdPidFile={folder}/%n.pid
{shared}
GresTypes=gpu
NodeName=node1 NodeAddr={node1} CPUs=8 Gres=gpu:h100:4
NodeName=node2 NodeAddr={node2} CPUs=8 Gres=gpu:h100:4
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
PartitionName=all Nodes=ALL Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


class SlurmCluster:
    def __init__(self, project: Project, hosts: list):
        self._project = project
        self.head, *nodes = hosts
        folder = project.root.parent / "slurm"
        for name in ("state", "node1", "node2"):
            (folder / name).mkdir(parents=True)
        for gpu in range(4):
            os.mknod(folder / f"gpu{gpu}", stat.S_IFCHR | 0o666, os.stat("/dev/null").st_rdev)
        (folder / "gres.conf").write_text(f"Name=gpu Type=h100 File={folder}/gpu[0-3]\n")
        # Nothing uses cgroups, but slurmd would look for them.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "slurm.conf").write_text(
            CONFIG.format(
                shared=(REPO / "tests/support/slurm.conf").read_text(),
                folder=folder,
                head=self.head.address,
                node1=nodes[0].address,
                node2=nodes[1].address,
            )
        )
        project.env = {k: v for k, v in project.env.items() if not k.startswith("SLURM_")}
        project.env["SLURM_CONF"] = str(folder / "slurm.conf")
        project.call("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = {"key-file": "key", "socket": "sock", "pid-file": "pid", "seed-file": "seed"}
        flags = [f"--{flag}={folder}/munge.{ending}" for flag, ending in files.items()]
        munge = project.start("munged", "--foreground", "--force", *flags)
        munge.wait_until((folder / "munge.sock").exists, "munged listens")
        self._start(self.head, "head", "slurmctld -D")
        for number in (1, 2):
            self._start(nodes[number - 1], f"node{number}", "slurmd -D")
        wait_until(lambda: self.ask("sinfo", "-hNpall", "-o%t") == ["idle"] * 2, "Slurm is up")
        FakeGpus(project, "ok ok ok ok")

    def _start(self, host, name: str, command: str) -> None:
        script = f"hostname {name} && exec {command}"
        self._project.start(*host.enter, "unshare", "--uts", "sh", "-c", script)

    def ask(self, *argv: str) -> list[str]:
        command, env = [*self.head.enter, *argv], self._project.env
        done = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=False)
        return done.stdout.split()

    def jobs(self) -> list[str]:
        return self.ask("squeue", "--noheader", "--format=%T")

    def start(self, *argv: object) -> Process:
        return self._project.start(*self.head.enter, *argv)

    def start_run(self, manifest: str, *flags: object, inside: str = "") -> Process:
        self._project.write({"coord.yaml": manifest})
        salloc = ["salloc", *inside.split()] if inside else []
        return self.start(*salloc, COORD, "run", "coord.yaml", "--slurm", *flags)
