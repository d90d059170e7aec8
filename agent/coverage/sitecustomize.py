"""Starts coverage.py in each Python process of an attempt, with nothing installed into Python.

python_coverage.cpp puts this folder on PYTHONPATH, and sets the variables.
"""

import atexit
import importlib.machinery
import importlib.util
import os
import sys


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
            measurement.stop()
        finally:
            measurement.save()

    atexit.register(save)


def measure() -> None:
    data_folder = os.environ.get("COORD_COVERAGE_DATA")
    if not data_folder:
        return
    # The configuration's relative paths start from the shard's folder, wherever this process is.
    here = os.open(".", os.O_PATH)
    try:
        os.chdir(os.environ["COORD_COVERAGE_CWD"])
        start_coverage(data_folder)
    except Exception as error:
        # Another interpreter that a test starts may lack coverage.py, and must still run.
        with open(os.path.join(data_folder, "failure"), "w", errors="replace") as note:
            note.write(f"coverage.py can't start in {sys.executable}: {error}")
    finally:
        os.fchdir(here)
        os.close(here)


def run_hidden_sitecustomize() -> None:
    folder = os.path.dirname(__file__)
    others = [path for path in sys.path if path != folder]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        module = importlib.util.module_from_spec(spec)
        sys.modules["sitecustomize"] = module
        spec.loader.exec_module(module)


try:
    run_hidden_sitecustomize()
finally:
    measure()
