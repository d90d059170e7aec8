"""Real sshds in network namespaces, each with its own home and TMPDIR, and blind to our files."""

import shlex
import subprocess
from pathlib import Path

from support.harness import BUILD, COORD, FAMILY_VARIABLE, REPO, Process, Project, wait_until

START = """
set -e
hostname {name}
mount -t tmpfs none /run && mkdir /run/sshd /run/tmp
mount --bind {folder}/passwd /etc/passwd
mount --bind {folder}/shadow /etc/shadow
for hidden in {hidden}; do [ ! -d "$hidden" ] || mount -t tmpfs none "$hidden"; done
variables="TMPDIR=/run/tmp COORD_LOCK_DIR=/run/locks PATH={home}/bin:/usr/bin:/bin"
exec /usr/sbin/sshd -D -e -f {folder}/config -o "SetEnv={family}=${family} $variables"
"""


class SshCluster:
    """The nodes are gpu1, gpu2 and gpu3. `head` is where coord runs."""

    def __init__(self, project: Project, hosts: list):
        self.head, *self._hosts = hosts
        self.folder = project.root.parent / "ssh"
        self._project = project
        self.folder.mkdir()
        for key in ("host", "user"):
            project.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key)
        (self.folder / "known").write_text("* " + (self.folder / "host.pub").read_text())
        self.config = self.folder / "config"
        self.config.write_text(
            f"IdentityFile {self.folder}/user\nUserKnownHostsFile {self.folder}/known\n"
            + "".join(f"Host gpu{n}\n  HostName {self.address(n)}\n" for n in (1, 2, 3))
        )

    def address(self, number: int) -> str:
        return self._hosts[number - 1].address

    def home(self, number: int) -> Path:
        path = self.folder / f"gpu{number}/home"
        path.mkdir(parents=True, exist_ok=True)
        return path

    def sshd(self, number: int) -> int:
        """Its process id, while the node runs nothing else."""
        namespace = self._hosts[number - 1].namespace
        return int(subprocess.check_output(["ip", "netns", "pids", namespace]))

    def copies(self, number: int) -> list[Path]:
        return sorted((self.home(number) / ".cache/coord/agents").iterdir())

    def serve(self, *numbers: int, hide: bool = True, settings: str = "") -> None:
        """Programs in the bin folder of a node's home come first on its PATH."""
        for number in numbers:
            name, home = f"gpu{number}", self.home(number)
            (home.parent / "passwd").write_text(
                f"root:*:0:0::{home}:/bin/sh\nsshd:*:100:65534::/run/sshd:/bin/false\n"
            )
            (home.parent / "shadow").write_text("root:*:::::::\n")
            (home.parent / "config").write_text(
                f"{settings}\nHostKey {self.folder}/host\nPidFile none\nStrictModes no\n"
                f"AuthorizedKeysFile {self.folder}/user.pub\nAllowTcpForwarding no\n"
            )
            hidden = [BUILD, REPO, self._project.root] if hide else []
            script = START.format(
                name=name,
                folder=home.parent,
                hidden=shlex.join(map(str, hidden)),
                family=FAMILY_VARIABLE,
                home=home,
            )
            enter = [*self._hosts[number - 1].enter, "unshare", "--mount", "--uts"]
            server = self._project.start(*enter, "sh", "-c", script)
            server.wait_until(lambda server=server: "listening" in server.stderr, "sshd listens")

    def start_run(self, manifest: str, hosts: str, *flags: object) -> Process:
        self._project.write({"coord.yaml": manifest})
        where = ["--ssh", hosts, "--ssh-args", f"-F {self.config}"]
        return self._project.start(*self.head.enter, COORD, "run", "coord.yaml", *where, *flags)

    def firewall(self, rule: str) -> None:
        """Replaces the rule for what arrives at the head."""
        chain = f"chain in {{ type filter hook input priority 0; {rule}\n }}"
        rules = f"flush ruleset\ntable inet wall {{ {chain}\n }}\n"
        subprocess.run([*self.head.enter, "nft", "-f", "-"], input=rules, text=True, check=True)

    def wait_until_idle(self) -> None:
        """Until each node has no process but its sshd."""
        for host in self._hosts:
            pids = ["ip", "netns", "pids", host.namespace]
            wait_until(
                lambda pids=pids: len(subprocess.check_output(pids).split()) <= 1,
                f"nothing is left on {host.address}",
            )
