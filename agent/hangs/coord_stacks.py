"""Lets coord-inspect ask this process for its threads' stacks. Importing it sets that up.

faulthandler answers from a C signal handler, so it needs neither the GIL nor a thread. It writes
to a nameless file, which python_stacks.cpp opens through /proc. A forked child inherits both.
"""

import faulthandler
import fcntl
import os

NAME = "coord-stacks"
# Leaves the low numbers as the test would find them without coord.
HIGH_DESCRIPTOR = 200


def nameless_file() -> int:
    try:
        return os.memfd_create(NAME)
    except (AttributeError, OSError):
        # A Python that was built for an old glibc lacks the call.
        path = os.path.join(os.environ["COORD_STACKS_FOLDER"], f"{NAME}-{os.getpid()}")
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        os.unlink(path)
        return descriptor


def register() -> int:
    signal_number = int(os.environ["COORD_STACKS_SIGNAL"])
    low = nameless_file()
    try:
        lowest = min(HIGH_DESCRIPTOR, os.sysconf("SC_OPEN_MAX") - 1)
        descriptor = fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, lowest)
    finally:
        os.close(low)
    os.write(descriptor, f"{descriptor} {signal_number}\n".encode())
    faulthandler.register(signal_number, file=descriptor, all_threads=True)
    return descriptor


def renew() -> None:
    """For a process that was forked to be an attempt, since others are asked at the same time."""
    outlets.append(register())
    os.close(outlets.pop(0))


outlets = [register()]
