"""What the imports of a fork server leave to its children: is it safe, and how to unshare it."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import importlib
import os
import random
import signal
import stat
import sys
import threading
import time
from typing import Any, Iterable, Iterator

PR_SET_CHILD_SUBREAPER = 36
CUDA_ERROR_NOT_INITIALIZED = 3
SYS_CLONE3 = 435
CLONE_PARENT = 0x8000
# jemalloc carries on without its helper in a child.
HARMLESS_THREADS = {"jemalloc_bg_thd"}
# For a thread that has been joined to leave /proc.
THREAD_EXIT_SECONDS = 1
LIBC = ctypes.PyDLL(None)  # Its calls keep the GIL.


class UnsafeToFork(Exception):
    pass


def prctl(option: int, value: int) -> None:
    LIBC.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def flush_output() -> None:
    """Otherwise every child would print what is left in the buffers."""
    sys.stdout.flush()
    sys.stderr.flush()
    LIBC.fflush(None)


def fork_orphan() -> bool:
    """True in a copy that is the child of our parent, which must be a subreaper.

    The copy may fork and execute, but do no more: it may have skipped the libraries' fork handlers.
    """
    # This copies the process once and not twice, but only a lone thread holds no lock meanwhile.
    if len(os.listdir("/proc/self/task")) == 1:
        arguments = (ctypes.c_uint64 * 8)(CLONE_PARENT)
        size = ctypes.c_size_t(ctypes.sizeof(arguments))
        child: int = LIBC.syscall(ctypes.c_long(SYS_CLONE3), arguments, size)
        if child >= 0:  # Old kernels and Docker refuse it.
            return child == 0
    child = os.fork()
    if child == 0:
        if os.fork() != 0:
            os._exit(0)
        return True
    with contextlib.suppress(ChildProcessError):
        os.waitpid(child, 0)
    return False


def open_files() -> dict[int, str]:
    found = {}
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            found[int(name)] = os.readlink(f"/proc/self/fd/{name}")
    return found


def has_started_cuda() -> bool:
    if {"/dev/nvidia-uvm", "/dev/kfd"} & set(open_files().values()):
        return True
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    # To load the driver does no harm, and PyTorch always does.
    ask = getattr(driver, "cuDeviceGetCount", None)
    return ask is None or bool(ask(ctypes.byref(ctypes.c_int())) != CUDA_ERROR_NOT_INITIALIZED)


def other_threads() -> set[str]:
    names = set()
    for thread in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/comm", "rb") as comm:
            names.add(comm.read().decode(errors="replace").strip())
    return names - HARMLESS_THREADS


def lasting_threads() -> set[str]:
    """A library that is ready for forks, as OpenBLAS is, ends its threads before the first."""
    if not other_threads():
        return set()
    child = os.fork()
    if child == 0:
        os._exit(0)
    with contextlib.suppress(ChildProcessError):
        os.waitpid(child, 0)
    deadline = time.monotonic() + THREAD_EXIT_SECONDS
    while other_threads() and time.monotonic() < deadline:
        time.sleep(0.005)
    return other_threads()


def has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0] != 0:
            pass
    except ChildProcessError:
        return False
    return True


def end_descendants() -> None:
    """In a subreaper, whose grandchildren become its children."""
    while has_children():
        for name in filter(str.isdigit, os.listdir("/proc")):
            # Only a child can be waited for.
            with contextlib.suppress(OSError):
                if os.waitpid(int(name), os.WNOHANG)[0] == 0:
                    os.kill(int(name), signal.SIGKILL)
        time.sleep(0.002)


def stamp_of(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def files_of(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    for name in names:
        # Not by getattr, which would wake a lazy module.
        with contextlib.suppress(AttributeError):
            path = object.__getattribute__(sys.modules[name], "__dict__").get("__file__")
            if isinstance(path, str):
                yield name, os.path.abspath(path)


def reopen(descriptor: int) -> None:
    """Gives an open file a position of its own."""
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
    own = os.open(f"/proc/self/fd/{descriptor}", flags)
    os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
    os.dup2(own, descriptor, os.get_inheritable(descriptor))
    os.close(own)


def reseed_libraries() -> None:
    """A generator that took its seed from the system takes another. A chosen seed stays."""
    numpy: Any = sys.modules.get("numpy.random")
    with contextlib.suppress(AttributeError):
        generator = numpy.mtrand._rand._bit_generator
        if generator._seed_seq is not None:
            generator.state = type(generator)().state
    torch: Any = sys.modules.get("torch")
    with contextlib.suppress(AttributeError):
        # Its own seeds have 64 bits.
        if torch.default_generator.initial_seed() >= 2**32:
            torch.default_generator.seed()


def renew_process() -> None:
    """In a child that has its attempt's variables."""
    vars(threading.main_thread())["_native_id"] = os.getpid()
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"])["tempdir"] = None
    importlib.invalidate_caches()


class Inheritance:
    def __init__(self) -> None:
        self._earlier: set[str] = set()
        self._has_generators = False
        self._stamps: dict[str, tuple[int, int, int] | None] = {}
        self._opened: dict[int, str] = {}
        self._is_seeded = False
        self._random_state: Any = None

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Around the imports."""
        self._earlier, files, seed = set(sys.modules), open_files(), random.seed

        def noting_seed(a: Any = None, version: int = 2) -> None:
            self._is_seeded = a is not None
            seed(a, version)

        vars(random)["seed"] = noting_seed
        yield
        vars(random)["seed"] = seed
        self._random_state = random.getstate()
        new, self._earlier = sys.modules.keys() - self._earlier, set()
        self._has_generators = not new.isdisjoint(("numpy.random", "torch"))
        self._stamps = {path: stamp_of(path) for _, path in files_of(new)}
        self._opened = dict(open_files().items() - files.items())

    def pass_over(self, modules: Iterable[str]) -> None:
        """Leaves out modules that don't come from the watched imports."""
        self._earlier.update(modules)

    def check_cuda(self, module: str) -> None:
        if has_started_cuda():
            raise UnsafeToFork(f"importing {module} started CUDA, which a forked process can't use")

    def check(self) -> None:
        threads = {one.name for one in threading.enumerate() if one is not threading.main_thread()}
        threads = threads or lasting_threads()
        if threads:
            names = ", ".join(sorted(threads))
            raise UnsafeToFork(f"an import started threads that a fork would lose ({names})")
        if has_children():
            raise UnsafeToFork("an import started a process that all shards would share")
        for name in self._opened.values():
            if name.startswith(("socket:", "pipe:", "anon_inode:")):
                raise UnsafeToFork(f"an import opened {name}, which all shards would share")

    def check_files(self) -> None:
        for path, stamp in self._stamps.items():
            if stamp_of(path) != stamp:
                raise UnsafeToFork(f"{path} has changed since it was imported")

    def make_own(self) -> None:
        for descriptor, name in self._opened.items():
            if stat.S_ISREG(os.fstat(descriptor).st_mode) and os.path.exists(name):
                reopen(descriptor)
        # Python itself gives `random` a new seed at each fork.
        if self._is_seeded:
            random.setstate(self._random_state)
        if self._has_generators:
            reseed_libraries()
