"""Runs the tests that need a real GPU. Arguments go to unittest; --require-gpu refuses to skip."""

import os
import sys
import tempfile
import unittest
from pathlib import Path

sys.dont_write_bytecode = True

import bundle  # noqa: E402
import machine  # noqa: E402

HERE = Path(__file__).resolve().parent


def run_tests(arguments):
    required = "--require-gpu" in arguments
    inventory = machine.inventory()
    if not inventory["gpus"]:
        note = inventory["note"]
        # A GPU that coord fails to see is no reason to skip.
        if required or machine.has_nvidia_device() or note.startswith("no driver that works"):
            print(f"FAILED: coord finds no GPU here ({note})")
            return 1
        print(f"SKIPPED: this machine has no GPU, so no GPU test ran ({note})")
        return 0
    arguments = [word for word in arguments if word != "--require-gpu"]
    result = unittest.main("test_hardware", argv=["run.py", "-v", *arguments], exit=False).result
    return 0 if result.wasSuccessful() and result.testsRun > 0 else 1


def main():
    with tempfile.TemporaryDirectory(prefix="coord-gpu-") as folder:
        if bundle.is_bundle(HERE):
            bundle.install(HERE, Path(folder))
            os.environ["COORD_BUILD_DIR"] = folder
        return run_tests(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
