"""Agents that someone else starts, and that join over TCP."""

import pytest

from support.harness import COORD, listening_address

MANIFEST = "suites: {s: {run: 'echo \"$COORD_NODE\" >> ran', matrix: {n: [1, 2]}}}"
LISTEN = ["--listen", "tcp://127.0.0.1:0"]


@pytest.fixture
def listen(project):
    project.call(COORD, "keygen", "keys")
    return lambda manifest, *flags: project.start_run(
        manifest, *LISTEN, "--key", "keys/coordinator.key", *flags, simulate=None
    )


def start_agent(project, coordinator, name):
    connect = ["--connect", listening_address(coordinator), "--key", "keys/agent.key"]
    return project.start(COORD, "agent", *connect, "--name", name, "--simulate-gpus", 1, "--once")


def test_keys_are_private(project):
    project.call(COORD, "keygen", "keys")
    modes = {key.name: key.stat().st_mode & 0o077 for key in (project.root / "keys").iterdir()}
    assert modes == {"coordinator.key": 0, "agent.key": 0}


def test_the_run_waits_for_its_agents_and_uses_them_all(project, listen):
    coordinator = listen(MANIFEST, "--min-nodes", 2)
    agents = [start_agent(project, coordinator, name) for name in ("left", "right")]
    run = project.finish(coordinator)
    assert (run.exit_code, sorted(project.lines("ran"))) == (0, ["left", "right"])
    assert run.results["simulated_gpus"] is True
    assert [agent.wait().exit_code for agent in agents] == [0, 0]


def test_a_run_that_nobody_joins_is_incomplete(project, listen):
    run = project.finish(listen(MANIFEST, "--wait", "0.2s"))
    assert (run.exit_code, run.counts, run.results["nodes"]) == (3, {"not_run": 2}, [])


def test_a_shard_that_fits_no_agent_is_given_up_after_the_wait(project, listen):
    coordinator = listen("suites: {wide: {run: 'true', gpus: 8}}", "--wait", "3s")
    start_agent(project, coordinator, "small")
    run = project.finish(coordinator)
    assert (run.exit_code, run.outcomes) == (3, {"wide": "not_run"})
    assert "8" in run["wide"].reason


def test_listening_without_a_key_is_refused(project):
    result = project.start_run(MANIFEST, *LISTEN, simulate=None).wait()
    assert result.exit_code == 2
    assert "--key" in result.stderr
