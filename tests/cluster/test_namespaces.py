"""Agents that share nothing with each other but a network and the workspace."""

import pytest

from support.harness import COORD, listening_address
from support.mpi import RANK_REPORT, checked_reports, forbid_ssh


def test_an_mpi_job_spans_three_hosts_without_ssh(hosts, project):
    hub, *nodes = hosts
    forbid_ssh(project)
    project.call(COORD, "keygen", "keys")
    project.write(
        {
            "coord.yaml": f"""
            suites:
              sum:
                run: [python3, "{RANK_REPORT}", reports]
                launcher: mpi
                nodes: 3
                gpus: 2
            """
        }
    )
    listen = ["--listen", f"tcp://{hub.address}:0", "--key", "keys/coordinator.key"]
    coordinator = project.start(*hub.enter, COORD, "run", "coord.yaml", *listen, "--min-nodes", 3)
    connect = ["--connect", listening_address(coordinator), "--key", "keys/agent.key", "--once"]
    agents = []
    for number, node in enumerate(nodes):
        project.env["TEST_AGENT"] = name = f"node{number}"
        identity = ["--name", name, "--address", node.address, "--simulate-gpus", 2 + number]
        agents.append(project.start(*node.enter, COORD, "agent", *connect, *identity))

    run = project.finish(coordinator)

    assert (run.exit_code, run.outcomes) == (0, {"sum": "passed"})
    assert run.nodes_used == {"node0", "node1", "node2"}
    reports = checked_reports(run, run["sum"].attempt, project.root / "reports", size=6)
    assert len({report["network"] for report in reports}) == 3
    assert len({report["env"]["COORD_GPU_UUIDS"] for report in reports}) == 3
    for env in (report["env"] for report in reports):
        assert env["TEST_AGENT"] == env["COORD_NODE"], "a rank inherits from its own agent"
    assert [agent.wait().exit_code for agent in agents] == [0, 0, 0]


@pytest.mark.parametrize(
    ("listen_on", "addresses"),
    [
        ("*", ["fd00::1"]),
        ("head", ["fd00::1"]),
        ("[fd00::1]", ["fd00::1"]),
        ("0.0.0.0", ["fd00::1", "10.77.0.1"]),
    ],
)
@pytest.mark.parametrize("has_name_at_first", [True, False])
def test_a_name_with_an_ipv6_address_is_reached(
    project, hosts, listen_on, addresses, has_name_at_first
):
    for number, host in enumerate(hosts[:2], 1):
        address = ["address", "add", f"fd00::{number}/64", "dev", "eth0", "nodad"]
        project.call("ip", "-n", host.namespace, *address)
    names = {"hosts": "".join(f"{address} head\n" for address in addresses)}
    project.write(names if has_name_at_first else {"hosts": ""})
    project.write({"nsswitch": "hosts: files", "coord.yaml": "suites: {s: {run: 'true'}}"})
    mounts = "mount --bind hosts /etc/hosts && mount --bind nsswitch /etc/nsswitch.conf"
    named = ["unshare", "--mount", "sh", "-c", mounts + ' && exec "$@"', "sh"]
    project.call(COORD, "keygen", "keys")
    connect = ["--connect=tcp://head:5555", "--key=keys/agent.key", "--simulate-gpus=1", "--once"]
    agent = project.start(*hosts[1].enter, *named, COORD, "agent", *connect)
    agent.wait_until(lambda: "head:5555" in agent.stdout + agent.stderr, "it dials")
    project.write(names)
    listen = [f"--listen=tcp://{listen_on}:5555", "--key=keys/coordinator.key", "--wait=30s"]
    coordinator = project.start(*hosts[0].enter, *named, COORD, "run", *listen)
    assert project.finish(coordinator).counts == {"passed": 1}
