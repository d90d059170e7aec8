"""Libraries outside the workspace, with what makes a warm start hard."""

import textwrap

from support.harness import Project

# Notes each process that imports it.
COUNTED = """
import os
with open(os.environ["IMPORTS"], "a") as file:
    print(__name__, file=file)
"""
# A compiled object whose destructor crashes.
BOMB = """
import ctypes
def bomb():
    new = ctypes.pythonapi.PyCapsule_New
    new.restype, new.argtypes = ctypes.py_object, [ctypes.c_void_p] * 3
    return new(1, None, ctypes.cast(ctypes.CDLL(None).abort, ctypes.c_void_p))
"""
# It knows of a fork in a way that no check sees, so only a control can blame the warm start.
SLY = """
import os
is_forked = []
os.register_at_fork(after_in_child=lambda: is_forked.append(True))
"""
# Each has a `check`, which passes in the process that imported it.
AWKWARD = {
    "threaded": """
        import queue, threading
        questions, answers = queue.Queue(), queue.Queue()
        def serve():
            while True: answers.put(questions.get())
        threading.Thread(target=serve, daemon=True).start()
        def check():
            questions.put(1)
            return answers.get(timeout=5)
    """,
    "connected": """
        import socket
        ours, theirs = socket.socketpair()
        theirs.send(b"x")
        theirs.close()
        is_read = bool(ours.recv(1, socket.MSG_PEEK))
        def check():
            global first
            first = globals().get("first") or ours.recv(1)
            return first
    """,
    "parent": """
        import subprocess, sys
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        def check(): return child.poll() is None
    """,
    "global_pid": """
        import os
        PID = os.getpid()
        def check(): return PID == os.getpid()
    """,
    "inner_pid": """
        import os
        class Owner: pid = os.getpid()
        def check(): return Owner.pid == os.getpid()
    """,
    "remembers_shard": """
        import os
        SHARD = os.environ.get("COORD_SHARD")
        def check(): return SHARD == os.environ.get("COORD_SHARD")
    """,
    "copies_variables": """
        import os
        ALL = dict(os.environ)
        def check(): return ALL.get("COORD_SHARD") == os.environ.get("COORD_SHARD")
    """,
    "temporary": """
        import atexit, os, shutil, tempfile
        FOLDER = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, FOLDER)
        def check(): return os.path.isdir(FOLDER)
    """,
}


def install(project: Project, **sources: str) -> dict[str, str]:
    """Returns the variables with which a test finds them."""
    folder = project.root.parent / "libraries"
    folder.mkdir(exist_ok=True)
    for name, source in sources.items():
        (folder / f"{name}.py").write_text(COUNTED + textwrap.dedent(source))
    env = {"PYTHONPATH": str(folder), "IMPORTS": str(folder / "imports")}
    project.env |= {**env, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return env


def imports_of(project: Project, name: str) -> int:
    return (project.root.parent / "libraries/imports").read_text().split().count(name)
