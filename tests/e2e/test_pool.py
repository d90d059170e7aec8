"""Agents that outlive a run, and the flags that choose where a run gets its nodes."""

import signal

import pytest

from support.harness import COORD, listening_address

LISTEN = ["--key", "keys/coordinator.key", "--listen"]


def start_agent(project, address, name):
    connect = ["--connect", address, "--key", "keys/agent.key"]
    return project.start(COORD, "agent", *connect, "--name", name, "--simulate-gpus", 1)


def test_agents_join_in_the_middle_of_a_run_and_stay_for_the_next(project):
    project.call(COORD, "keygen", "keys")
    # Neither shard can end until both run at once.
    manifest = """
        suites:
          s:
            matrix: {n: [1, 2]}
            run: touch $COORD_NODE; until [ -e early -a -e late ]; do sleep 0.02; done
        """
    first = project.start_run(manifest, *LISTEN, "tcp://127.0.0.1:0", simulate=None)
    address = listening_address(first)
    agents = [start_agent(project, address, "early")]
    first.wait_until(lambda: project.has("early"), "the first shard runs")
    agents.append(start_agent(project, address, "late"))
    run = project.finish(first)
    assert (run.exit_code, run.nodes_used) == (0, {"early", "late"})

    run = project.run(manifest, *LISTEN, address, "--min-nodes", 2, simulate=None)
    assert (run.exit_code, run.nodes_used) == (0, {"early", "late"})
    for agent in agents:
        agent.send(signal.SIGTERM)
    assert [agent.wait().exit_code for agent in agents] == [0, 0]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--ssh=-V"], "is not a host"),
        (["--ssh", "gpu[4-1]"], "rising range"),
        (["--ssh", "a", "--slurm"], "excludes"),
        (["--ssh", "a", "--simulate", "2x1"], "--ssh names 1"),
        (["--slurm-args", "-N2"], "goes with --slurm"),
        (["--slurm", "--slurm-args", "-J 'open"], "closing"),
        (["--tunnel"], "goes with --ssh"),
        (["--ssh", "a"], "needs OpenSSH"),
        (["--slurm"], "needs Slurm"),
    ],
)
def test_bad_flags_are_refused_before_anything_starts(project, flags, words):
    project.env["PATH"] = "/nonexistent"
    result = project.start_run("suites: {s: {run: 'true'}}", *flags, simulate=None).wait()
    assert result.exit_code == 2
    assert words in result.stderr
    assert not project.has(".coord")


def test_the_command_line_wins_over_coord_nodes(project):
    project.env["COORD_NODES"] = "--simulate-gpus 1"
    run = project.run("suites: {s: {run: 'true', gpus: 3}}", "--simulate-gpus", 3, simulate=None)
    assert (run.exit_code, run.results["simulated_gpus"]) == (0, True)
