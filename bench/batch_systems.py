"""The dispatch test on HyperQueue and on Slurm.

As a script, it runs one of them and notes the seconds from the submission to the last task's end.
"""

import os
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from dispatch import TRUE, median_seconds, race
from measuring import Bench, words

# Their daemons listen on every interface, so they get a network of their own. They end with it.
ISOLATED = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
SLURM_TASKS_A_SLOT = 25
SLURM_CONFIG = """
ClusterName=bench
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/head.pid
SlurmdPidFile={folder}/node.pid
{shared}
NodeName=localhost NodeAddr=127.0.0.1 CPUs={jobs}
PartitionName=all Nodes=ALL Default=YES
"""


def call(*command: object) -> str:
    return subprocess.run(words(command), check=True, stdout=subprocess.PIPE, text=True).stdout


def wait_until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Slurm did not get on within {seconds} s")
        time.sleep(0.05)


def time_hyperqueue(folder: Path, tasks: int, jobs: int) -> float:
    from hyperqueue import Job  # type: ignore[import]
    from hyperqueue.cluster import LocalCluster, WorkerConfig  # type: ignore[import]

    with LocalCluster(str(folder), WorkerConfig(cores=jobs)) as cluster:
        client = cluster.client()
        job = Job()
        for _ in range(tasks):
            job.program([TRUE], stdout=None, stderr=None)
        start = time.perf_counter()
        client.wait_for_jobs([client.submit(job)])
        return time.perf_counter() - start


def time_slurm(folder: Path, tasks: int, jobs: int) -> float:
    shared = (Path(__file__).resolve().parents[1] / "tests/support/slurm.conf").read_text()
    (folder / "slurm.conf").write_text(SLURM_CONFIG.format(shared=shared, folder=folder, jobs=jobs))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    call("mungekey", "--create", f"--keyfile={folder}/munge.key")
    files = {"key-file": "key", "socket": "sock", "pid-file": "pid", "seed-file": "seed"}
    flags = [f"--{flag}={folder}/munge.{ending}" for flag, ending in files.items()]
    subprocess.Popen(["munged", "--foreground", "--force", *flags], stdout=sys.stderr)
    wait_until((folder / "munge.sock").exists, 30)
    for daemon in ("slurmctld", "slurmd"):
        subprocess.Popen([daemon, "-D"], stdout=sys.stderr)
    wait_until(lambda: call("sinfo", "--noheader", "--format=%t").strip() == "idle", 60)
    start = time.perf_counter()
    call("sbatch", f"--array=1-{tasks}", "--output=/dev/null", "--wrap", TRUE)
    wait_until(lambda: not call("squeue", "--noheader"), 600)
    seconds = time.perf_counter() - start
    if call("squeue", "--noheader", "--array", "--states=COMPLETED").count("\n") != tasks:
        raise RuntimeError("not every task of the array completed")
    return seconds


def seconds_a_task(bench: Bench, python: Path, system: str, tasks: int, jobs: int) -> float:
    folder = bench.folder / system
    folder.mkdir()
    bench.cost_of([*ISOLATED, python, "-B", __file__, system, folder, tasks, jobs])
    seconds = float((folder / "seconds").read_text())
    shutil.rmtree(folder)
    return seconds / tasks


def batch_systems(bench: Bench) -> None:
    """2,000 runs of `true`, beside HyperQueue and a Slurm job array (needs root)"""
    python = bench.build / "venvs/hyperqueue/bin/python3"
    if os.geteuid() != 0 or not python.exists() or not shutil.which("slurmctld"):
        print(f"  not measured: it needs root, Slurm, and HyperQueue in {python.parents[1]}")
        return
    tasks = bench.scaled(2000)
    for jobs in (2, 8):
        print(f" {jobs} at a time")
        costs = race(bench, tasks, jobs, bench.scaled(3), "xargs coord")
        each = {name: median_seconds(own) / tasks for name, own in costs.items()}
        each["HyperQueue"] = statistics.median(
            seconds_a_task(bench, python, "hyperqueue", tasks, jobs) for _ in costs["coord"]
        )
        few = bench.scaled(SLURM_TASKS_A_SLOT * jobs)
        each[f"Slurm, {few} tasks"] = seconds_a_task(bench, python, "slurm", few, jobs)
        for name, seconds in each.items():
            bench.show(
                name, f"{seconds * 1e3:.2f} ms a task, {seconds / each['xargs']:.2f} x xargs"
            )


def main(system: str, folder: str, tasks: str, jobs: str) -> None:
    if os.getpid() != 1:
        sys.exit("this runs only in namespaces of its own: see bench/run.py")
    socket.sethostname("localhost")
    call("ip", "link", "set", "lo", "up")
    # With no other address than 127.0.0.1, getaddrinfo finds nothing for Slurm.
    call("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
    measure = {"hyperqueue": time_hyperqueue, "slurm": time_slurm}[system]
    Path(folder, "seconds").write_text(str(measure(Path(folder), int(tasks), int(jobs))))


if __name__ == "__main__":
    main(*sys.argv[1:])
