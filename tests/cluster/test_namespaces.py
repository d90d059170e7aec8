"""Agents that share nothing with each other but a network and the workspace."""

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
