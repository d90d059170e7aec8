"""A step of one attempt that waits for a disk holds up no other attempt."""

import contextlib
import os
import shutil

from support.harness import BUILD

# To read a FIFO blocks as a stalled disk does. This one stands where GoogleTest's report would.
STALLS = """
    suites:
      slow:
        gtest: [binary]
        before: mkfifo "$TMPDIR/../0-report.xml"; ln -s "$TMPDIR/../0-report.xml" report; false
      gate: {run: "until [ -e stalled ]; do sleep 0.01; done"}
      next: {run: touch began, needs: [gate]}
"""


def test_an_attempt_starts_while_the_report_of_another_is_being_read(project):
    shutil.copy(BUILD / "fixtures" / "gtest_kinds", project.root / "binary")
    process = project.start_run(STALLS, simulate="1x3")
    writers = []

    def is_being_read():
        with contextlib.suppress(OSError):
            writers.append(os.open(project.root / "report", os.O_WRONLY | os.O_NONBLOCK))
        return bool(writers)

    process.wait_until(is_being_read, "the agent reads the report")
    try:
        project.write({"stalled": ""})
        process.wait_until(lambda: project.has("began"), "the next attempt has begun")
    finally:
        for writer in writers:
            os.close(writer)
    outcomes = project.finish(process).outcomes
    assert outcomes == {"slow/binary": "failed", "gate": "passed", "next": "passed"}
