"""Starts coverage.py in each Python process of an attempt, with nothing installed into Python.

sitecustomize.py imports it. python_coverage.cpp sets the variables, and reads the data folder:

    data.*     what a process executed
    unsaved.*  a process that has run measured code, and has yet to save it
    gap.*      why data is missing
    failure    why coverage.py can't start
"""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import sys
from typing import Any, Callable

from coord_sources import SourceTrees, StaleCopy, locate, whole_workspace

# A test may change the variable. A process that was forked to be an attempt adds its own folder.
FOLDERS = [os.environ["COORD_COVERAGE_DATA"]]


def in_folder(name: str) -> str:
    return os.path.join(FOLDERS[-1], name)


def write_note(name: str, text: str) -> None:
    path = in_folder(name)
    with contextlib.suppress(OSError), open(path, "w", encoding="utf-8", errors="replace") as note:
        note.write(text)


def note_gap(text: str) -> None:
    write_note(f"gap.{os.getpid()}", text)


class Saver:
    """Saves however the process ends. Where that is impossible, a note stays behind."""

    def __init__(self) -> None:
        self._measurement: Any = None
        self._is_installed = False
        self._note = ""
        self._saving = False
        self._terminated = False
        self._blocked: set[Any] = set()

    def note_unsaved(self) -> None:
        if not self._note:
            self._note = f"unsaved.{os.getpid()}.{os.urandom(4).hex()}"
            write_note(self._note, " ".join(getattr(sys, "orig_argv", None) or sys.argv))

    def follow(self, measurement: Any) -> None:
        self._measurement = measurement
        if not self._is_installed:
            self._is_installed = True
            self._install()

    def is_measuring(self) -> bool:
        return self._measurement is not None

    def finish(self) -> None:
        self._at_exit()
        self._measurement = None
        self._note = ""

    def _install(self) -> None:
        atexit.register(self._at_exit)
        # Forked children, such as those of multiprocessing, end by _exit.
        for name in ("_exit", "execv", "execve"):
            self._save_before(name)
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._on_sigterm)
        os.register_at_fork(
            before=self._block_sigterm,
            after_in_parent=self._unblock_sigterm,
            after_in_child=self._in_child,
        )

    def _save(self) -> None:
        self._saving = True
        try:
            # While pytest-cov measures, the current measurement is not ours.
            current = self._measurement.current() if self._measurement else None
            for measurement in {self._measurement, current} - {None}:
                measurement.save()
        except Exception as error:
            note_gap(f"coverage.py can't save in {sys.executable}: {error}")
        finally:
            if self._note:
                with contextlib.suppress(OSError):
                    os.unlink(in_folder(self._note))
            self._saving = False
        if self._terminated:
            os.kill(os.getpid(), signal.SIGTERM)

    def _at_exit(self) -> None:
        # A measurement refuses to stop while another is on top of it.
        with contextlib.suppress(Exception):
            self._measurement.stop()
        self._save()

    def _on_sigterm(self, *_: object) -> None:
        self._terminated = True
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if not self._saving:
            self._save()

    def _save_before(self, name: str) -> None:
        original: Callable[..., Any] = getattr(os, name)

        def saving(*arguments: Any, **keywords: Any) -> Any:
            self._save()
            try:
                return original(*arguments, **keywords)
            finally:
                self._renew_note()

        # So that pickle finds it.
        saving.__module__, saving.__qualname__ = "os", name
        if original in os.supports_fd:
            os.supports_fd.add(saving)
        setattr(os, name, saving)

    def _renew_note(self) -> None:
        if self._note:
            self._note = ""
            self.note_unsaved()

    # Python forgets a signal that reaches its handler just after a fork.
    def _block_sigterm(self) -> None:
        self._blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def _unblock_sigterm(self) -> None:
        if signal.SIGTERM not in self._blocked:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])

    def _in_child(self) -> None:
        forker = sys._getframe().f_back
        # With a preexec_fn, subprocess gets here too, and then execs from C.
        if forker is None or forker.f_code.co_name != "_execute_child":
            self._renew_note()
        self._unblock_sigterm()


saver = Saver()


def configure(measurement: Any) -> SourceTrees:
    config = measurement.config
    # It is no news that one process of many never imports the source.
    quiet = ["no-data-collected", "module-not-imported", "already-imported"]
    config.disable_warnings = [*quiet, *config.disable_warnings]
    # Saver does the work of these, and a second measurement would hide the first.
    config.concurrency = [one for one in config.concurrency or [] if one != "multiprocessing"]
    config.sigterm = False
    config.patch = []

    root = os.environ["COORD_COVERAGE_ROOT"]
    hints = [paths[0] for paths in config.paths.values() if paths]
    sources = [s if os.path.isdir(s) else locate(s, root, hints) for s in config.source or []]
    packages = [locate(package, root, hints) for package in config.source_pkgs]
    config.source_pkgs = [package for package in packages if not os.path.isabs(package)]
    sources += filter(os.path.isabs, packages)
    if not (config.source or packages or config.run_include or getattr(config, "source_dirs", [])):
        sources = whole_workspace(root)
    config.source = sources or None
    return SourceTrees([*filter(os.path.isdir, sources), *getattr(config, "source_dirs", [])])


def start_coverage() -> None:
    import coverage

    if hasattr(coverage.process_startup, "coverage"):
        return
    source = os.environ.get("COORD_COVERAGE_SOURCE", "")
    measurement = coverage.Coverage(
        data_file=in_folder("data"),
        data_suffix=True,
        config_file=os.environ.get("COORD_COVERAGE_CONFIG") or True,
        source=source.split("\n") if source else None,
        branch={"yes": True, "no": False}.get(os.environ.get("COORD_COVERAGE_BRANCH", "")),
    )
    trees = configure(measurement)
    own_folder = os.path.dirname(__file__)
    decide = measurement._should_trace

    # coverage.py asks this once for each file that runs, and has no public hook for it.
    def should_trace(filename: str, frame: Any) -> Any:
        if os.path.dirname(filename) == own_folder:
            return decide("<coord>", None)
        decision = decide(filename, frame)
        try:
            if os.path.isabs(filename) and not trees.hold(os.path.realpath(filename)):
                original = trees.original_of(filename)
                decision = decide(original, None) if original else decision
        except StaleCopy as stale:
            note_gap(str(stale))
        except OSError:
            pass
        if decision.trace:
            saver.note_unsaved()
        return decision

    measurement._should_trace = should_trace
    measurement.start()
    # Keeps coverage.py's own start-up hook from starting a second measurement.
    vars(coverage.process_startup)["coverage"] = measurement
    saver.follow(measurement)


def measure() -> None:
    # The configuration's relative paths start from the shard's folder, wherever this process is.
    here = os.open(".", os.O_PATH)
    try:
        os.chdir(os.environ["COORD_COVERAGE_CWD"])
        start_coverage()
    except Exception as error:
        # Another interpreter that a test starts may lack coverage.py, and must still run.
        write_note("failure", f"coverage.py can't start in {sys.executable}: {error}")
    finally:
        os.fchdir(here)
        os.close(here)


def suspend() -> None:
    """In a fork server, after its imports."""
    saver.finish()
    with contextlib.suppress(KeyError, AttributeError):
        del sys.modules["coverage"].process_startup.coverage


def resume() -> None:
    """In each of its children, for which the lines that ran at import count too."""
    FOLDERS.append(os.environ["COORD_COVERAGE_DATA"])
    for name in os.listdir(FOLDERS[0]):
        with open(os.path.join(FOLDERS[0], name), "rb") as old, open(in_folder(name), "wb") as new:
            new.write(old.read())
    measure()
    # Otherwise those lines alone could pass for the data of a process that was killed.
    if saver.is_measuring():
        saver.note_unsaved()


measure()
