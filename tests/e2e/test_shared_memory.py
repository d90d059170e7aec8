"""A segment that a test has left in /dev/shm is named, and no other."""

import mmap
import uuid
from pathlib import Path

import pytest


@pytest.fixture
def segment():
    prefix = f"coord-test-{uuid.uuid4().hex}"
    yield lambda name: Path(f"/dev/shm/{prefix}-{name}")
    for path in Path("/dev/shm").glob(f"{prefix}-*"):
        path.unlink()


def test_only_a_new_segment_that_nobody_holds_is_named(project, segment):
    segment("old").write_text("x")
    script = f"echo 123 > {segment('left')}; touch began; until [ -e go ]; do sleep 0.02; done"
    process = project.start_run(f"suites: {{s: {{run: '{script}'}}}}")
    process.wait_until(lambda: project.has("began"), "the test runs")
    segment("mapped").write_text("x")
    with segment("mapped").open("r+b") as file:
        mapping = mmap.mmap(file.fileno(), 1)
    with mapping, segment("open").open("w"):
        project.write({"go": ""})
        run = project.finish(process)
    (named,) = (one for one in run["s"].attempt.segments if str(segment("")) in one)
    assert named.startswith(f"{segment('left')} (4 bytes")
    assert (run.exit_code, segment("left").exists()) == (0, True)
