"""What all commands have in common: their words, their errors and their output."""

import pytest

from support.harness import COORD

MANIFEST = "suites: {status: {run: [echo, said]}}"


@pytest.mark.parametrize("command", ["list", "plan"])
def test_output_that_cannot_be_written_is_an_error(project, command):
    project.write({"coord.yaml": MANIFEST})
    argv = [COORD, command, "--simulate", "1x1", "--json"]
    process = project.start("sh", "-c", '"$@" > /dev/full', "sh", *argv).wait()
    assert process.exit_code == 2
    assert "can't write" in process.stderr


def test_a_shard_may_be_named_like_a_command(project):
    project.run(MANIFEST)
    assert project.call(COORD, "logs", "status").stdout == "said\n"
    again = project.call(COORD, "repro", "status", "--", "--print", "run")
    assert again.stdout == "said --print run\n"


@pytest.mark.parametrize("command", ["report", "logs", "repro", "coverage"])
def test_an_unknown_flag_is_refused(project, command):
    process = project.coord(command, "--no-such-flag")
    assert process.exit_code == 2
    assert f"coord {command} --help" in process.stderr
