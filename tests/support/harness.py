"""Runs the built programs on a throwaway project, as a user would."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from support.results import Run

REPO = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("COORD_BUILD_DIR", REPO / "build")).resolve()
COORD = BUILD / "bin/coord"
DEADLINE_SECONDS = 120
# Every descendant inherits this, so it finds them however they have detached themselves.
FAMILY_VARIABLE = "E2E_FAMILY"
# Tools behave differently where they see a CI service: PyTorch's harness wants xmlrunner, say.
NOT_INHERITED = (
    "CI",
    "CHANGE_TARGET",
    "BRANCH_NAME",
    "COORD_",
    "COVERAGE_",
    "CUDA_VISIBLE",
    "GITHUB_",
    "GITLAB_",
    "GTEST_",
    "JENKINS_",
    "PYTEST_",
)


def wait_until(condition: Callable[[], object], what: str, every: float = 0.02) -> None:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(every)


def read_proc(pid: int, name: str) -> str:
    """Empty once the process has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def is_alive(pid: int) -> bool:
    status = read_proc(pid, "status")
    return bool(status) and "(zombie)" not in status


class Process:
    def __init__(self, argv: Sequence[object], cwd: Path, env: Mapping[str, str], logs: Path):
        self._family = uuid.uuid4().hex
        self._argv = [str(word) for word in argv]
        self._stdout, self._stderr = logs / f"{self._family}.out", logs / f"{self._family}.err"
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self._child = subprocess.Popen(
                self._argv,
                cwd=cwd,
                env={**env, FAMILY_VARIABLE: self._family},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )

    @property
    def stdout(self) -> str:
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self._stderr.read_text(errors="replace")

    @property
    def exit_code(self) -> int | None:
        return self._child.poll()

    def family(self) -> list[int]:
        """This process and its descendants, as far as they are alive."""
        mark = f"{FAMILY_VARIABLE}={self._family}"
        return [pid for pid in all_pids() if mark in read_proc(pid, "environ")]

    def send(self, number: signal.Signals) -> None:
        """Signals the whole process group, as a terminal does."""
        os.killpg(self._child.pid, number)

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        wait_until(lambda: condition() or self.exit_code is not None, what)
        assert condition(), f"it ended before {what}:\n{self.stdout}{self.stderr}"

    def waits_for(self, *words: object) -> None:
        """Returns once coord has printed a "Waiting" line with all of these words."""

        def has_said_so() -> bool:
            lines = (self.stdout + self.stderr).splitlines()
            return any(all(str(word) in line for word in ("Waiting", *words)) for line in lines)

        self.wait_until(has_said_so, f"it says that it waits for {words}")

    def wait(self) -> "Process":
        try:
            self._child.wait(DEADLINE_SECONDS)
        finally:
            print("$", *self._argv, f"\n{self.stdout[-20000:]}{self.stderr[-20000:]}")
        wait_until(lambda: not self.family(), "all that it started has ended")
        return self

    def kill_family(self) -> None:
        self._child.kill()
        self._child.wait()
        for pid in self.family():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


class Project:
    """A root folder with a manifest. Leaving it ends whatever was started in it."""

    def __init__(self, folder: Path):
        self._folder = folder.resolve()
        self._processes: list[Process] = []
        self.root = self._folder / "project"
        self.root.mkdir()
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(NOT_INHERITED)}
        self.env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.env["XDG_CACHE_HOME"] = str(self._folder / "cache")
        self.env["COORD_LOCK_DIR"] = str(self._folder / "locks")
        (self._folder / "locks").mkdir()

    def __enter__(self) -> "Project":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill_family()

    def write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(textwrap.dedent(text).lstrip("\n"))

    def has(self, name: str) -> bool:
        return (self.root / name).exists()

    def lines(self, name: str) -> list[str]:
        return (self.root / name).read_text().splitlines()

    def start(self, *argv: object) -> Process:
        self._processes.append(Process(argv, self.root, self.env, self._folder))
        return self._processes[-1]

    def call(self, *argv: object) -> Process:
        """Runs a program that has to succeed."""
        process = self.start(*argv).wait()
        assert process.exit_code == 0
        return process

    def coord(self, *arguments: object) -> Process:
        return self.start(COORD, *arguments).wait()

    def start_run(self, manifest: str, *flags: object, simulate: str | None = "1x2") -> Process:
        self.write({"coord.yaml": manifest})
        where = ["--simulate", simulate] if simulate else []
        return self.start(COORD, "run", "coord.yaml", *where, *flags)

    def start_beside(self, name: str, manifest: str, coord: Sequence[object] = (COORD,)) -> Process:
        """One of several runs at once on this machine's GPUs. Its run directory is `name`."""
        self.write({f"{name}.yaml": manifest})
        return self.start(*coord, "run", f"{name}.yaml", "--out", name)

    def finish(self, process: Process, out: str = ".coord/last") -> Run:
        process.wait()
        run = Run((self.root / out).resolve(), process.exit_code, process.stdout)
        run.check_invariants()
        return run

    def run(
        self, manifest: str, *flags: object, simulate: str | None = "1x2", out: str | None = None
    ) -> Run:
        flags += ("--out", out) if out else ()
        process = self.start_run(manifest, *flags, simulate=simulate)
        return self.finish(process, out or ".coord/last")


def listening_address(coordinator: Process) -> str:
    def announcements() -> list[str]:
        whole_lines = coordinator.stdout.split("\n")[:-1]
        return [line for line in whole_lines if "Listening on tcp://" in line]

    coordinator.wait_until(announcements, "it listens")
    return announcements()[0].partition("Listening on ")[2].split()[0]
