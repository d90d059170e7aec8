"""Killed or frozen keepers and agents leave nothing behind, and a cleaner of /tmp does no harm."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from support.fake_gpus import FakeGpus
from support.harness import COORD, is_alive, listening_address, read_proc, wait_until

UNTIL_GO = "touch holding; until [ -e go ]; do sleep 0.02; done"


@pytest.fixture
def tmpdir_of_agents(project):
    """Short, or the agents would pass it over for /tmp."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        project.env["TMPDIR"] = folder
        yield Path(folder)


def pid_in(project, process, name):
    process.wait_until(lambda: project.has(name) and project.lines(name), f"{name} is written")
    return int(project.lines(name)[0])


def agents_of(process):
    return [pid for pid in process.family() if read_proc(pid, "comm") == "coord-agent\n"]


def test_what_setup_started_ends_with_its_keeper(project):
    process = project.start_run(
        f"""
        setup: 'setsid sleep 600 & echo $! > server; echo $PPID > keeper'
        teardown: touch down
        suites: {{s: {{run: '{UNTIL_GO}'}}}}
        """
    )
    process.wait_until(lambda: project.has("holding"), "the test runs")
    os.kill(pid_in(project, process, "keeper"), signal.SIGKILL)
    server = pid_in(project, process, "server")
    wait_until(lambda: not is_alive(server), "the server has ended")
    project.write({"go": ""})
    run = project.finish(process)
    assert (run.exit_code, "`setup`" in run.problems, project.has("down")) == (0, True, True)


@pytest.mark.parametrize("teardown", ["", "teardown: echo bye"])
def test_the_output_of_a_server_that_setup_started_is_kept_to_its_end(project, teardown):
    server = """
        trap 'echo last words; exit' TERM
        echo started
        touch up
        until [ -e holding ]; do sleep 0.02; done
        echo CUDA error >&2
        touch go
        sleep 600 & wait
    """
    project.write({"server.sh": server})
    run = project.run(
        f"""
        setup: 'bash server.sh & until [ -e up ]; do sleep 0.02; done'
        {teardown}
        suites: {{s: {{run: '{UNTIL_GO}'}}}}
        """
    )
    logs = {log.parts[-3]: log.read_text() for log in run.folder.glob("tasks/*/sim1/output.log")}
    assert logs.pop("setup") == "started\nCUDA error\nlast words\n"
    assert logs == ({"teardown": "bye\n"} if teardown else {})


@pytest.mark.parametrize("ending", ["signal", "exit", "agent"])
def test_a_frozen_keeper_holds_nothing_up(project, ending):
    script = f"[ $COORD_ATTEMPT = 1 ] || exit 0; echo $PPID > keeper; {UNTIL_GO}"
    process = project.start_run(f"suites: {{s: {{run: '{script}'}}}}", simulate="2x1")
    keeper = pid_in(project, process, "keeper")
    agent = int(read_proc(keeper, "stat").rpartition(") ")[2].split()[1])
    if ending == "agent":
        os.kill(agent, signal.SIGSTOP)
    os.kill(keeper, signal.SIGSTOP)

    if ending == "signal":
        process.send(signal.SIGTERM)
    elif ending == "exit":
        project.write({"go": ""})
    else:
        wait_until(lambda: "(stopped)" in read_proc(keeper, "status"), "the keeper is stopped")
        os.kill(agent, signal.SIGKILL)

    assert project.finish(process).exit_code == (143 if ending == "signal" else 0)


def test_a_new_agent_removes_the_folders_of_a_killed_one_but_not_of_a_live_one(
    project, tmpdir_of_agents
):
    project.call(COORD, "keygen", "keys")
    script = 'touch "$TMPDIR/big" "$COORD_OUT/big" "on-$COORD_NODE"; ' + UNTIL_GO
    listen = ["--listen", "tcp://127.0.0.1:0", "--key", "keys/coordinator.key", "--min-nodes", 2]
    manifest = f"suites: {{s: {{run: '{script}', matrix: {{n: [1, 2]}}}}}}"
    process = project.start_run(manifest, *listen, simulate=None)
    agent = [COORD, "agent", "--connect", listening_address(process), "--key", "keys/agent.key"]
    agent += ["--simulate-gpus", 1, "--work-dir", tmpdir_of_agents / "work", "--name"]
    dead, _ = (project.start(*agent, name) for name in ("dead", "live"))
    process.wait_until(lambda: project.has("on-dead") and project.has("on-live"), "both work")
    assert len(list(tmpdir_of_agents.rglob("big"))) == 4
    os.kill(*agents_of(dead), signal.SIGKILL)
    dead.wait()

    assert (
        project.start_beside("other", "suites: {s: {run: 'true', gpus: 0}}").wait().exit_code == 0
    )

    assert len(list(tmpdir_of_agents.rglob("big"))) == 2


def test_an_agent_whose_folder_was_removed_makes_it_again(project, tmpdir_of_agents):
    project.call(COORD, "keygen", "keys")
    listen = ["--listen", "tcp://127.0.0.1:0", "--key", "keys/coordinator.key", "--wait", "20s"]
    manifest = """
        setup: 'true'
        teardown: touch down
        suites:
          cleaner: {run: 'rm -r "$AGENTS"/*'}
          later: {run: 'touch "$TMPDIR/a" "$COORD_OUT/a"; rm -r "$AGENTS"/*', needs: cleaner}
    """
    del project.env["TMPDIR"]
    process = project.start_run(manifest, *listen, simulate=None)
    address = listening_address(process)
    env = [f"TMPDIR={tmpdir_of_agents}", f"AGENTS={tmpdir_of_agents}"]
    connect = ["--connect", address, "--key", "keys/agent.key", "--simulate-gpus", 1]
    project.start("env", *env, COORD, "agent", *connect)
    first = project.finish(process)
    assert (first.exit_code, first.problems, project.has("down")) == (0, "", True)

    for folder in tmpdir_of_agents.iterdir():
        shutil.rmtree(folder)
    listen[1] = address
    assert project.run(manifest, *listen, simulate=None).exit_code == 0


@pytest.mark.parametrize("keys", ["gpus: 0, exclusive: true", "gpus: 1"])
def test_a_lease_that_a_cleaner_removed_is_taken_again(project, keys):
    FakeGpus(project, "ok")
    manifest = f"suites: {{s: {{{keys}, run: 'mkdir alone; {UNTIL_GO}; rmdir alone'}}}}"
    first = project.start_beside("first", manifest)
    first.wait_until(lambda: project.has("holding"), "it has its lease")
    locks = Path(project.env["COORD_LOCK_DIR"])
    held = set(locks.iterdir())
    for file in held:
        file.unlink()
    first.wait_until(lambda: set(locks.iterdir()) == held, "its files are back")

    second = project.start_beside("second", manifest)
    second.waits_for("s of user")
    project.write({"go": ""})
    assert [process.wait().exit_code for process in (first, second)] == [0, 0]
