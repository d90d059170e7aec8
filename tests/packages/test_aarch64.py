"""The cross build of packaging/cross.sh, emulated by qemu-user."""

import shutil
import subprocess

from support.bare_debian import FLAGS, SUITE, VERDICTS
from support.harness import BUILD

CROSS = BUILD / "aarch64"
# coord starts programs of its own, so the kernel must know the emulator. In a user namespace, this
# setting is private (Linux 6.7 and later).
EMULATE = """
set -e
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
printf %s ':aarch64:M:18:\\xb7\\x00::{qemu}:' > /proc/sys/fs/binfmt_misc/register
QEMU_LD_PREFIX={root} exec "$@"
"""


def emulated(*command):
    script = EMULATE.format(qemu=shutil.which("qemu-aarch64"), root=CROSS / "root")
    return ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh", *command]


def test_the_unit_tests_pass():
    ctest = ["ctest", "--test-dir", CROSS / "build", "--tests-regex", "^unit_", "--parallel", "2"]
    subprocess.run(emulated(*ctest, "--output-on-failure", "--no-tests=error"), check=True)


def test_a_suite_runs(project):
    coord = CROSS / "build/bin/coord"
    assert "AArch64" in subprocess.check_output(["readelf", "--file-header", coord], text=True)
    project.write(SUITE)
    run = project.finish(project.start(*emulated(coord, *FLAGS)), "out")
    assert (run.exit_code, run.outcomes) == (1, VERDICTS)
