"""`cmake --install`, and the check that the tarball is put through."""

import re
import subprocess
import sys

from support.harness import BUILD, REPO


def test_an_installation_runs_after_it_is_moved(project):
    project.call("cmake", "--install", BUILD, "--prefix", project.root.parent / "first")
    prefix = (project.root.parent / "first").rename(project.root.parent / "a second")
    project.write({"test_a.py": "import os\ndef test_a(): print(os.environ['COORD_BIN'])"})
    project.env["PYTEST_ADDOPTS"] = "-s"
    run = project.finish(project.start(prefix / "bin/coord", "run", "--pytest", ".", "--gpus", 0))
    assert run.outcome == "passed"
    assert f"{prefix}/lib/coord" in run["pytest/test_a.py"].attempt.output
    for name in ("man/man1/coord.1", "coord/schema.json", "doc/coord/docs/reference/manifest.md"):
        assert (prefix / "share" / name).stat().st_size > 0


def test_the_check_of_symbol_versions_refuses_this_machines_programs():
    command = [sys.executable, REPO / "packaging/check_portable.py", BUILD / "bin"]
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    assert done.returncode == 1
    assert "coord-agent needs GLIBC_2.34 of libc.so.6" in done.stderr
    assert "coord-agent needs libzmq.so.5, and won't find it beside itself" in done.stderr


def test_no_program_calls_what_glibc_2_28_lacks():
    """Says in a moment what the tarball's build would say after many minutes."""
    # glibc 2.28 has these too, under older versions or other names.
    renewed = r"__libc_\w+|dl\w+|pthread_\w+|[fl]?stat(at)?(64)?|pow|exp2?|log2?|(open|fork)pty"
    listing = subprocess.check_output(["nm", "-Du", *BUILD.glob("bin/coord*")], text=True)
    symbols = re.findall(r"(\w+)@GLIBC_2\.(\d+)", listing)
    assert symbols
    newer = {name for name, minor in symbols if int(minor) > 28}
    assert {name for name in newer if not re.fullmatch(renewed, name)} == set()
