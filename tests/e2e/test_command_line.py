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


def test_help_is_a_command_and_a_slip_gets_a_suggestion(project):
    assert project.call(COORD, "help").stdout == project.call(COORD, "--help").stdout
    assert project.call(COORD, "help", "run").stdout == project.call(COORD, "run", "-h").stdout
    slip = project.coord("rnu")
    assert (slip.exit_code, 'did you mean "run"?' in slip.stderr) == (2, True)


def test_a_manifest_in_a_folder_above_is_pointed_out(project):
    project.write({"coord.yaml": "suites: {s: {run: 'true'}}", "sub/file": ""})
    below = project.start("env", "--chdir=sub", COORD, "run").wait()
    assert (below.exit_code, 'the nearest is "../coord.yaml"' in below.stderr) == (2, True)


def test_what_follows_the_dashes_goes_to_pytest(project):
    project.write({"test_a.py": "def test_good(): pass\ndef test_bad(): assert False"})
    command = [COORD, "run", "--gpus", "0", "--pytest"]
    run = project.finish(project.start(*command, ".", "--", "-k", "not bad"))
    assert (run.exit_code, run.counts) == (0, {"passed": 1})
