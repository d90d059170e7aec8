"""What the measures share: the programs, a clock, and the table of figures."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[object]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float = 0  # With the descendants that were waited for.
    peak_mib: float = 0  # Of the largest of these processes.
    was_cut: bool = False


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


class Timed:
    """A command under GNU time: a direct child would report this process's memory as its peak."""

    def __init__(self, command: Command, folder: Path):
        self._command, self._usage = command, folder / "usage"
        self.output = folder / "output"
        with self.output.open("wb") as output:
            self._start = time.perf_counter()
            self._child = subprocess.Popen(
                words(["time", "-f", "%U %S %M", "-o", self._usage, *command]),
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def __enter__(self) -> "Timed":
        return self

    def __exit__(self, *_: object) -> None:
        if self._child.poll() is None:
            os.killpg(self._child.pid, signal.SIGTERM)
            self._child.wait()

    def await_line(self, start: str) -> str:
        """The rest of the first line that starts so."""
        while self._child.poll() is None:
            for line in self.output.read_text().split("\n")[:-1]:
                if line.startswith(start):
                    return line.removeprefix(start)
            time.sleep(0.002)
        raise self._failure()

    def finish(self, limit: float | None = None) -> Cost:
        # With a limit, Popen.wait polls, and would add up to 50 ms.
        with contextlib.closing(os.fdopen(os.pidfd_open(self._child.pid))) as ended:
            was_cut = not select.select([ended], [], [], limit)[0]
        seconds = time.perf_counter() - self._start
        if was_cut:
            return Cost(seconds, was_cut=True)
        if self._child.wait() != 0:
            raise self._failure()
        user, system, peak_kib = map(float, self._usage.read_text().split())
        return Cost(seconds, user + system, peak_kib / 1024)

    def _failure(self) -> RuntimeError:
        command = " ".join(words(self._command))
        return RuntimeError(f"`{command}` failed:\n{self.output.read_text()[-2000:]}")


@dataclass
class Bench:
    build: Path
    folder: Path
    size: float  # A share of the full numbers. Targets hold only for 1.
    trace_flags: list[str]
    memory_trace: Path | None
    nights_trace: Path | None
    missed: int = 0

    @property
    def coord(self) -> Path:
        return self.build / "bin/coord"

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.size))

    def cost_of(self, command: Command, limit: float | None = None) -> Cost:
        os.sync()  # So that nothing pays for the writes of what ran before it.
        with Timed(command, self.folder) as timed:
            return timed.finish(limit)

    def manifest(self, suite: Mapping[str, object]) -> list[object]:
        """Returns the command that runs the suite."""
        (self.folder / "coord.yaml").write_text(json.dumps({"suites": {"s": suite}}))
        return [self.coord, "run", "coord.yaml"]

    def check_passed(self, cases: int) -> None:
        """A quick run that left work out must not count. It also clears the run and its history."""
        with (self.folder / ".coord/last/results.json").open() as results:
            line = next(line for line in results if line.startswith(' "cases":'))
        passed = json.loads("{" + line.rstrip(",\n") + "}")["cases"]["passed"]
        if passed != cases:
            raise RuntimeError(f"{passed} cases passed, not {cases}")
        for state in (".coord", "cache"):
            shutil.rmtree(self.folder / state)

    @contextlib.contextmanager
    def listening(self, suite: Mapping[str, object], nodes: int) -> Iterator[tuple[Timed, str]]:
        """A run that waits for agents on loopback, and its address. They need keys/agent.key."""
        if not (self.folder / "keys").exists():
            self.cost_of([self.coord, "keygen", "keys"])
        flags = ["--listen", "tcp://127.0.0.1:0", "--key", "keys/coordinator.key"]
        os.sync()
        with Timed([*self.manifest(suite), *flags, "--min-nodes", nodes], self.folder) as run:
            yield run, run.await_line("Listening on ")

    def show(self, what: str, figure: str, target: str = "", held: bool = True) -> None:
        verdict = ""
        if target and self.size == 1:
            verdict = f"{'ok' if held else 'MISSED'}: {target}"
            self.missed += not held
        print(f"  {what:<34}{figure:<62}{verdict}".rstrip(), flush=True)


def copies(count: int, run: Command) -> dict[str, object]:
    """A suite of so many shards, each of which takes a CPU slot."""
    return {"matrix": {"n": list(range(count))}, "gpus": 0, "run": words(run)}
