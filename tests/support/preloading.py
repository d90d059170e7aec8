"""A suite that preloads the module `heavy`."""

import textwrap

# Notes each process that imports it.
HEAVY = """
import os
PID = os.getpid()
with open("imports", "a") as file:
    file.write(f"{PID}\\n")
"""
PASSES = "import heavy\ndef test_it(): pass"
WAITS = """
    import heavy, os, time
    def test_it():
        open(f"keeper-{os.getppid()}", "w").close()
        time.sleep(600)
"""


def suite(project, tests, keys="", heavy="", files=2):
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project.write({f"test_{number}.py": tests for number in range(files)})
    project.write({"heavy.py": HEAVY + textwrap.dedent(heavy)})
    return f"suites: {{s: {{pytest: [.], preload: [heavy], {keys}}}}}"
