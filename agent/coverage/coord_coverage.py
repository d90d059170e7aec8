"""Starts coverage.py in each Python process of an attempt, with nothing installed into Python.

sitecustomize.py imports it, and python_coverage.cpp sets the variables.
"""

import atexit
import contextlib
import os
import sys


def note_failure(data_folder: str, text: str) -> None:
    path = os.path.join(data_folder, "failure")
    with contextlib.suppress(OSError), open(path, "w", errors="replace") as note:
        note.write(text)


def start_coverage(data_folder: str) -> None:
    import coverage

    if hasattr(coverage.process_startup, "coverage"):
        return
    source = os.environ.get("COORD_COVERAGE_SOURCE", "")
    measurement = coverage.Coverage(
        data_file=os.path.join(data_folder, "data"),
        data_suffix=True,
        config_file=os.environ.get("COORD_COVERAGE_CONFIG") or True,
        source=source.split("\n") if source else None,
        branch={"yes": True, "no": False}.get(os.environ.get("COORD_COVERAGE_BRANCH", "")),
    )
    # It is no news that one process of many never imports the source.
    quiet = ["no-data-collected", "module-not-imported", "already-imported"]
    quiet += measurement.config.disable_warnings
    measurement.set_option("run:disable_warnings", quiet)
    measurement.start()
    # Keeps coverage.py's own start-up hook from starting a second measurement.
    vars(coverage.process_startup)["coverage"] = measurement

    def save() -> None:
        try:
            try:
                measurement.stop()
            finally:
                measurement.save()
        except Exception as error:
            note_failure(data_folder, f"coverage.py can't save in {sys.executable}: {error}")

    atexit.register(save)


def measure(data_folder: str) -> None:
    # The configuration's relative paths start from the shard's folder, wherever this process is.
    here = os.open(".", os.O_PATH)
    try:
        os.chdir(os.environ["COORD_COVERAGE_CWD"])
        start_coverage(data_folder)
    except Exception as error:
        # Another interpreter that a test starts may lack coverage.py, and must still run.
        note_failure(data_folder, f"coverage.py can't start in {sys.executable}: {error}")
    finally:
        os.fchdir(here)
        os.close(here)


measure(os.environ["COORD_COVERAGE_DATA"])
