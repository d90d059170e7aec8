"""Runs coord's hooks as a Python process of an attempt starts, and the sitecustomize that it hides.

Any interpreter that a test starts reads this file, Python 2 too. So it has no newer syntax,
imports nothing that isn't loaded already, and prints nothing of its own.
"""

import os
import sys


def run_hook(module, variable):
    # type: (str, str) -> None
    if os.environ.get(variable) and sys.hexversion >= 0x03060000:
        try:
            __import__(module)
        except Exception:
            # The test must run all the same. The report says what is missing.
            return


def run_hidden_sitecustomize():
    # type: () -> None
    # Under a nested run there are several of our folders, which would chain to each other for ever.
    ours = [
        (index, folder)
        for index, folder in enumerate(sys.path)
        if os.path.exists(os.path.join(folder, "coord_stacks.py"))
    ]
    for index, _ in reversed(ours):
        del sys.path[index]
    this = sys.modules.pop("sitecustomize", None)
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        for index, folder in ours:
            sys.path.insert(index, folder)
        if this is not None:
            sys.modules.setdefault("sitecustomize", this)


# Python 2 empties a module that nothing refers to.
_self = sys.modules.get(__name__)
run_hook("coord_stacks", "COORD_STACKS_SIGNAL")
run_hook("coord_flight", "COORD_FLIGHT_SIGNAL")
try:
    run_hidden_sitecustomize()
finally:
    run_hook("coord_coverage", "COORD_COVERAGE_DATA")
