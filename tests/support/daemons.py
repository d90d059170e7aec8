"""A Docker engine and a one-node Kubernetes, each in network, mount and PID namespaces of its own.

Both come from packages that `./dev test-cluster` unpacks in the build folder, so that no daemon of
this machine is installed, started or used.
"""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from support.harness import BUILD, wait_until
from support.images import bare_files

ENGINES = BUILD / "engines"
KUBERNETES = BUILD / "venvs/kubernetes/bin"
DOCKER = ENGINES / "usr/bin/docker"
CGROUPS = Path("/sys/fs/cgroup")

# The daemons write these settings, which belong to the whole machine, so they get copies.
PRIVATE_MACHINE = """
set -e
for folder in /run /opt /var/log /var/lib; do mount -t tmpfs none $folder; done
mkdir etc-upper etc-work
mount -t overlay overlay -o lowerdir=/etc,upperdir=$PWD/etc-upper,workdir=$PWD/etc-work /etc
mount --make-rshared /
for name in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \\
  kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
  cat /proc/sys/$name >/run/${name##*/}
  mount --bind /run/${name##*/} /proc/sys/$name
done
ip link set lo up
"""


class Namespaces:
    """Runs a script as their first process, so that its end is the end of all that it started."""

    def __init__(self, folder: Path, script: str, cgroup: str):
        assert DOCKER.exists(), f"{ENGINES} is missing: use ./dev test-cluster"
        self._cgroup = cgroup
        self._log = folder / "daemons.log"
        (folder / "bin").mkdir()
        for family in ("iptables", "ip6tables"):
            for suffix in ("", "-save", "-restore"):
                program = ENGINES / "usr/sbin/xtables-legacy-multi"
                (folder / "bin" / (family + suffix)).symlink_to(program)
        (libraries,) = ENGINES.glob("usr/lib/*-linux-gnu")
        path = [folder / "bin", ENGINES / "usr/sbin", ENGINES / "usr/bin", KUBERNETES]
        env = {
            "PATH": ":".join(map(str, [*path, "/usr/sbin:/usr/bin"])),
            "LD_LIBRARY_PATH": str(libraries),
            "XTABLES_LIBDIR": str(libraries / "xtables"),
            "HOME": str(folder),
        }
        unshare = ["unshare", "--net", "--mount", "--uts", "--pid", "--kill-child", "--mount-proc"]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*unshare, "tini-static", "--", "bash", "-c", PRIVATE_MACHINE + script],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def enter_network(self) -> list[str]:
        return ["nsenter", f"--net=/proc/{self._process.pid}/ns/net"]

    def wait_until_succeeds(self, command: Sequence[object], env: Mapping[str, str]) -> None:
        def succeeds() -> bool:
            assert self._process.poll() is None, self._log.read_text()[-5000:]
            return (
                subprocess.run(command, env=env, capture_output=True, check=False).returncode == 0
            )

        wait_until(succeeds, f"{command} succeeds; see {self._log}", every=0.5)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

        def remove_cgroups() -> bool:
            tops = [*CGROUPS.glob(self._cgroup), *CGROUPS.glob(f"*/{self._cgroup}")]
            for top in tops:
                for folder, _, _ in os.walk(top, topdown=False):
                    with contextlib.suppress(OSError):
                        os.rmdir(folder)
            return not tops

        wait_until(remove_cgroups, "the containers' cgroups are empty")


class Daemons:
    """They are ready inside a `with` block, and ended after it, or when they never get ready."""

    namespaces: Namespaces

    def _get_ready(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        try:
            self._get_ready()
        except BaseException:
            self.namespaces.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.namespaces.close()


class Docker(Daemons):
    """Like Podman in support/podman.py. Its daemon may not raise the limit of locked memory."""

    # Its members may use the daemon.
    GROUP = 54320

    def __init__(self, folder: Path):
        self.folder = folder
        cgroup = f"coord-{uuid.uuid4().hex[:8]}"
        (folder / "daemon.json").write_text("{}")
        script = f"""
            ulimit -l 8192
            exec setpriv --bounding-set=-sys_resource dockerd --config-file=daemon.json \\
              --host=unix://$PWD/socket --group={self.GROUP} --data-root=$PWD/data \\
              --exec-root=$PWD/exec --pidfile=$PWD/pid --cgroup-parent=/{cgroup} \\
              --exec-opt=native.cgroupdriver=cgroupfs --oom-score-adjust=0
        """
        self.namespaces = Namespaces(folder, script, cgroup)
        self.enter_network = self.namespaces.enter_network
        (folder / "path").mkdir()
        shutil.copy(DOCKER, folder / "path")
        self.env = {
            "PATH": f"{folder}/path:{os.environ['PATH']}",
            "DOCKER_HOST": f"unix://{folder}/socket",
            "DOCKER_CONFIG": str(folder / "path"),
        }

    def _get_ready(self) -> None:
        self.namespaces.wait_until_succeeds([DOCKER, "version"], self.env)

    def __call__(self, *arguments: object) -> str:
        argv, env = [DOCKER, *map(str, arguments)], os.environ | self.env
        return subprocess.run(argv, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout

    def containers(self) -> list[str]:
        return self("ps", "--all", "--quiet").split()

    def remove_containers(self) -> None:
        if containers := self.containers():
            self("rm", "--force", *containers)


NODE_ADDRESS = "10.88.0.1"
START_KUBERNETES = f"""
hostname machine
ip link add eth0 type bridge
ip address add {NODE_ADDRESS}/24 dev eth0
ip link set eth0 up
ip route add default dev eth0
openssl genrsa -out accounts.key 2048
export KUBECONFIG=$PWD/admin.json
etcd --data-dir=etcd --unsafe-no-fsync &
containerd --config=containerd.toml &
kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certs --token-auth-file=tokens.csv \\
  --advertise-address={NODE_ADDRESS} --authorization-mode=RBAC \\
  --service-cluster-ip-range=10.96.0.0/24 --service-account-issuer=https://cluster \\
  --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \\
  --kubelet-preferred-address-types=InternalIP &
until [ -S containerd.sock ]; do sleep 0.1; done
ctr --address=containerd.sock --namespace=k8s.io images import images.tar
until kubectl get --raw=/readyz; do sleep 0.5; done
kube-controller-manager --kubeconfig=admin.json --leader-elect=false \\
  --service-account-private-key-file=accounts.key --flex-volume-plugin-dir=$PWD/plugins &
kube-scheduler --kubeconfig=admin.json --leader-elect=false &
kubelet --config=kubelet.json --kubeconfig=admin.json --root-dir=$PWD/kubelet \\
  --cert-dir=$PWD/kubelet-certs --node-ip={NODE_ADDRESS} &
wait
"""
CONTAINERD = """
version = 2
root = "{folder}/containerd"
state = "/run/containerd"
[grpc]
address = "{folder}/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:latest"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{engines}/usr/lib/cni"
conf_dir = "{folder}/cni"
"""


class Kubernetes(Daemons):
    """It has no DNS and no Services. The user `tester` has only what `--kubernetes` needs, and only
    in the namespace `tests`, which enforces the `restricted` policy."""

    def __init__(self, docker: Docker, folder: Path, *images: str):
        self.folder = folder
        sleep = '--change=CMD ["/bin/sleep", "999999"]'
        docker("import", sleep, bare_files(folder), "localhost/pause")
        docker("save", f"--output={folder}/images.tar", "localhost/pause", *images)
        self._write_settings()
        self.namespaces = Namespaces(folder, START_KUBERNETES, "k8s.io")
        self.env = {
            "PATH": f"{KUBERNETES}:{os.environ['PATH']}",
            "KUBECONFIG": str(folder / "tester.json"),
            "KUBECACHEDIR": str(folder / "cache"),
        }

    def _write_settings(self) -> None:
        folder = self.folder
        tokens = {"admin": secrets.token_hex(), "tester": secrets.token_hex()}
        (folder / "tokens.csv").write_text(
            f"{tokens['admin']},admin,1,system:masters\n{tokens['tester']},tester,2\n"
        )
        (folder / "containerd.toml").write_text(CONTAINERD.format(folder=folder, engines=ENGINES))
        (folder / "cni").mkdir()
        server = {"server": f"https://{NODE_ADDRESS}:6443", "insecure-skip-tls-verify": True}
        context = {"cluster": "c", "user": "u", "namespace": "tests"}
        addresses = {"type": "host-local", "dataDir": f"{folder}/ipam", "subnet": "10.244.0.0/24"}
        addresses["routes"] = [{"dst": "0.0.0.0/0"}]
        bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipam": addresses}
        files = {
            f"{user}.json": {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "c",
                "contexts": [{"name": "c", "context": context}],
                "users": [{"name": "u", "user": {"token": token}}],
                "clusters": [{"name": "c", "cluster": server}],
            }
            for user, token in tokens.items()
        }
        files["cni/pods.conflist"] = {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}
        files["kubelet.json"] = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{folder}/containerd.sock",
            "cgroupDriver": "cgroupfs",
            "failCgroupV1": False,
            "failSwapOn": False,
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
            "oomScoreAdj": 0,
            "podLogsDir": f"{folder}/logs",
            "volumePluginDir": f"{folder}/plugins",
            "resolvConf": "",
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"nodefs.available": "0%"},
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
        }
        for name, settings in files.items():
            (folder / name).write_text(json.dumps(settings))

    def _get_ready(self) -> None:
        self._await("wait", "node/machine", "--for=condition=Ready", "--timeout=1s")
        self("create", "namespace", "tests")
        self("label", "namespace", "tests", "pod-security.kubernetes.io/enforce=restricted")
        verbs = "--verb=create,get,list,delete"
        self("create", "role", "coord", verbs, "--resource=pods,pods/exec")
        self("create", "rolebinding", "coord", "--role=coord", "--user=tester")
        self._await("get", "serviceaccount", "default")

    def _command(self, *arguments: object) -> list[str]:
        kubectl = [KUBERNETES / "kubectl", f"--kubeconfig={self.folder}/admin.json"]
        return [*self.namespaces.enter_network, *map(str, [*kubectl, *arguments])]

    def _await(self, *arguments: object) -> None:
        self.namespaces.wait_until_succeeds(self._command(*arguments), self.env)

    def __call__(self, *arguments: object) -> str:
        """kubectl, as the administrator."""
        return subprocess.check_output(self._command(*arguments), env=self.env, text=True)

    def pods(self) -> dict[str, dict]:
        items = json.loads(self("get", "pods", "--output=json"))["items"]
        return {pod["metadata"]["name"]: pod for pod in items}
