"""Both programs as the first process of a PID namespace, as in a container."""

import os
import signal

from support.harness import COORD, listening_address, read_proc, wait_until

AS_FIRST = ["unshare", "--pid", "--fork", "--mount-proc"]
SLEEPING = "suites: {s: {run: touch started; sleep 600}}"


def children(pid):
    return [int(child) for child in read_proc(pid, f"task/{pid}/children").split()]


def pid_1(process):
    (found,) = (p for p in process.family() if f"NSpid:\t{p}\t1\n" in read_proc(p, "status"))
    return found


def check_it_reaps(project, init):
    """Leaves an orphan in the namespace, as `docker exec` can."""
    before = children(init)
    orphan = "(until [ -e ../die ]; do sleep 0.02; done) &"
    parent = project.start("nsenter", "--target", init, "--pid", "sh", "-c", orphan)
    wait_until(lambda: children(init) != before, "it has inherited the orphan")
    project.write({"../die": ""})
    parent.wait()
    wait_until(lambda: children(init) == before, "the orphan is reaped")


def test_coord_reaps_and_stops_in_order(project):
    project.write({"coord.yaml": SLEEPING})
    coord = project.start(*AS_FIRST, COORD, "run", "coord.yaml", "--simulate", "1x1")
    coord.wait_until(lambda: project.has("started"), "the test runs")
    check_it_reaps(project, pid_1(coord))
    os.kill(pid_1(coord), signal.SIGTERM)
    run = project.finish(coord)
    assert (run.exit_code, run.outcome) == (143, "cancelled")


def test_an_agent_reaps_and_takes_its_leave(project):
    project.call(COORD, "keygen", "keys")
    listen = ["--listen", "tcp://127.0.0.1:0", "--key", "keys/coordinator.key"]
    coord = project.start_run(SLEEPING, *listen, simulate=None)
    connect = ["--connect", listening_address(coord), "--key", "keys/agent.key"]
    agent = project.start(*AS_FIRST, f"{COORD}-agent", *connect, "--simulate-gpus", 1)
    agent.wait_until(lambda: project.has("started"), "the test runs")
    check_it_reaps(project, pid_1(agent))
    os.kill(pid_1(agent), signal.SIGTERM)
    assert agent.wait().exit_code == 0
    coord.wait_until(lambda: "told to stop" in coord.stdout, "it hears why the node has gone")
