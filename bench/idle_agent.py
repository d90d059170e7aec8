"""What an agent takes from its node while it has nothing to do."""

import os
import socket
import subprocess
import time
from pathlib import Path

from measuring import Bench, copies, words

SETTLING_SECONDS = 2
SECONDS = 10


def threads_of(pid: int) -> list[Path]:
    return list(Path(f"/proc/{pid}/task").iterdir())


def family_of(pid: int) -> list[int]:
    children = " ".join((thread / "children").read_text() for thread in threads_of(pid))
    return [pid, *(one for child in children.split() for one in family_of(int(child)))]


def cpu_seconds(family: list[int]) -> float:
    threads = [thread for pid in family for thread in threads_of(pid)]
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def resident_megabytes(family: list[int]) -> float:
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in family)
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def watch_agent(bench: Bench, what: str, address: str, env: dict[str, str]) -> None:
    command = [bench.coord, "agent", "--connect", address, "--key", "keys/agent.key"]
    with subprocess.Popen(
        words(command), cwd=bench.folder, env=os.environ | env, stderr=subprocess.DEVNULL
    ) as agent:
        try:
            time.sleep(max(SETTLING_SECONDS * bench.size, 0.3))
            family = family_of(agent.pid)
            before, start = cpu_seconds(family), time.perf_counter()
            time.sleep(SECONDS * bench.size)
            percent = (cpu_seconds(family) - before) / (time.perf_counter() - start) * 100
            megabytes = resident_megabytes(family)
        finally:
            agent.terminate()
    figure = f"{megabytes:.1f} MB, {percent:.2f}% of a core"
    bench.show(what, figure, "under 20 MB and 0.5%", megabytes < 20 and percent < 0.5)


def idle(bench: Bench) -> None:
    """an agent and its children, with nothing to do"""
    if not (bench.build / "fake-nvml/libnvidia-ml.so.1").exists():
        raise RuntimeError(f"{bench.build} lacks the target fake_nvml; `./dev build` makes it")
    fake_driver = {
        "LD_LIBRARY_PATH": str(bench.build / "fake-nvml"),
        "FAKE_NVML": " ".join(["ok"] * 8),
        "FAKE_NVML_STATE": str(bench.folder),
    }
    # The run waits for more nodes than will come.
    with bench.listening(copies(1, ["true"]), 3) as (run, address):
        watch_agent(bench, "in a run", address, {})
        watch_agent(bench, "in a run, 8 GPUs of a fake NVML", address, fake_driver)
        if bench.size == 1 and ": 8 x " not in run.output.read_text():
            raise RuntimeError(f"the agent did not join with its GPUs:\n{run.output.read_text()}")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        watch_agent(bench, "waiting for a run", f"tcp://127.0.0.1:{deaf.getsockname()[1]}", {})
