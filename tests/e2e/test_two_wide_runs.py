"""Two runs, each with agents of its own, on the same two nodes."""

from support.fake_gpus import FakeGpus
from support.harness import COORD, listening_address

MANIFEST = """
    suites:
      meet:
        gpus: 0
        run: mktemp met.XXXXXX; until [ "$(ls met.* | wc -l)" = 2 ]; do sleep 0.02; done
      wide:
        needs: meet
        matrix: {n: [1, 2, 3, 4, 5, 6]}
        nodes: 2
        launcher: per_rank
        run: mkdir held-$COORD_NODE; sleep 0.02; rmdir held-$COORD_NODE
    """


def test_runs_that_want_the_same_two_nodes_take_turns_and_never_deadlock(project):
    FakeGpus(project, "ok")
    project.call(COORD, "keygen", "keys")
    project.write({"coord.yaml": MANIFEST})
    listen = ["--listen", "tcp://127.0.0.1:0", "--key", "keys/coordinator.key", "--min-nodes", 2]
    runs = {}
    # Each run meets the nodes in another order.
    for name, nodes in {"one": "ab", "two": "ba"}.items():
        run = runs[name] = project.start(COORD, "run", "coord.yaml", *listen, "--out", name)
        connect = ["--connect", listening_address(run), "--key", "keys/agent.key", "--once"]
        for node in nodes:
            locks = project.root.parent / f"locks-{node}"
            locks.mkdir(exist_ok=True)
            project.env["COORD_LOCK_DIR"] = str(locks)
            project.start(COORD, "agent", *connect, "--name", node)
            run.wait_until(
                lambda run=run, node=node: f"Node {node}:" in run.stdout, "it has joined"
            )
    for name, process in runs.items():
        finished = project.finish(process, name)
        assert (finished.exit_code, finished.counts) == (0, {"passed": 7})
