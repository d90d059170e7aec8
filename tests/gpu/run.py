"""Runs the tests that need a real GPU. Arguments go to unittest; --require-gpu refuses to skip."""

import os
import sys
import tempfile
import time
import unittest
from pathlib import Path

sys.dont_write_bytecode = True

import bundle  # noqa: E402
import machine  # noqa: E402
import test_hardware  # noqa: E402

HERE = Path(__file__).resolve().parent


class Results(unittest.TextTestResult):
    """Keeps a row for each test, for a table that can go into the manual."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.seconds = {}

    def startTest(self, test):
        self.seconds[test.id()] = -time.monotonic()
        super().startTest(test)

    def stopTest(self, test):
        self.seconds[test.id()] += time.monotonic()
        super().stopTest(test)

    def table(self, inventory):
        words = {test.id(): "FAILED" for test, _ in self.failures + self.errors}
        words.update({test.id(): f"skipped: {reason}" for test, reason in self.skipped})
        models = ", ".join(sorted({gpu["model"] for gpu in inventory["gpus"]}))
        lines = [f"| on {models}, driver {inventory.get('driver')} | result | seconds | figures |"]
        lines.append("|---|---|--:|---|")
        for name, seconds in self.seconds.items():
            what = name.rpartition(".test_")[2].replace("_", " ")
            figures = test_hardware.FIGURES.get(name, "")
            lines.append(f"| {what} | {words.get(name, 'passed')} | {seconds:.0f} | {figures} |")
        return "\n".join(lines)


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
    runner = unittest.TextTestRunner(verbosity=2, resultclass=Results)
    argv = ["run.py", *arguments]
    result = unittest.main(test_hardware, argv=argv, testRunner=runner, exit=False).result
    print(f"\n{result.table(inventory)}")
    return 0 if result.wasSuccessful() and result.testsRun > 0 else 1


def main():
    with tempfile.TemporaryDirectory(prefix="coord-gpu-") as folder:
        if bundle.is_bundle(HERE):
            bundle.install(HERE, Path(folder))
            os.environ["COORD_BUILD_DIR"] = folder
        return run_tests(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
