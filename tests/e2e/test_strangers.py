"""Peers with the wrong key or version get nothing, and an agent's nonsense harms no one else."""

import contextlib
import json
import random

import pytest
import zmq

from support.harness import COORD, listening_address
from support.stand_in import StandInAgent, StandInCoordinator, read_key

MANIFEST = """
    secrets: [TOKEN]
    suites: {s: {run: 'echo "$COORD_NODE" >> ran'}}
"""
PASSED = {"ranks": [{"exit": {"code": 0}, "account": {"outcome": "passed"}}]}
ONE_GPU = {"cpus": 1, "inventory": {"gpus": [{"id": "0", "uuid": "GPU-0"}], "simulated": True}}


class Site:
    """A coordinator that listens on loopback, with its keys and those of another cluster."""

    def __init__(self, project, context):
        self.project = project
        self.context = context
        self.stand_ins = []
        project.env["TOKEN"] = "a-secret-value"
        for folder in ("keys", "other"):
            project.call(COORD, "keygen", folder)
        self.version = project.call(COORD, "--version").stdout.split()[-1]

    def listen(self):
        flags = ["--listen", "tcp://127.0.0.1:0", "--key", "keys/coordinator.key"]
        self.coordinator = self.project.start_run(MANIFEST, *flags, simulate=None)
        self.address = listening_address(self.coordinator)

    def agent(self, key="keys/agent.key"):
        flags = ["--connect", self.address, "--key", key, "--simulate-gpus", 1, "--once"]
        return self.project.start(COORD, "agent", *flags, "--name", "real")

    def stand_in(self, key="keys/agent.key"):
        self.stand_ins.append(
            StandInAgent(self.context, self.address, key and self.project.root / key)
        )
        return self.stand_ins[-1]

    def welcomed(self, name):
        agent = self.stand_in()
        agent.hello(name, self.version)
        agent.receive("welcome")
        return agent

    def coordinator_says(self, text):
        self.coordinator.wait_until(lambda: text in self.coordinator.stdout, f"it says {text}")

    def finish_with_a_real_agent(self):
        self.agent()
        run = self.project.finish(self.coordinator)
        assert (run.exit_code, self.project.lines("ran")) == (0, ["real"])
        return run


@pytest.fixture
def site(project):
    context = zmq.Context()
    site = Site(project, context)
    yield site
    context.destroy(linger=0)


@pytest.mark.parametrize("key", [None, "other/agent.key"])
def test_a_client_without_this_cluster_s_key_gets_nothing(site, key):
    site.listen()
    stranger = site.stand_in(key)
    stranger.socket.sndtimeo = 0
    with contextlib.suppress(zmq.Again):  # It may have been thrown out already.
        stranger.hello("stranger", site.version)
    site.coordinator.wait_until(lambda: stranger.disconnections.poll(0), "it is thrown out")
    run = site.finish_with_a_real_agent()
    assert [node["name"] for node in run.results["nodes"]] == ["real"]
    assert not stranger.socket.poll(0)


def test_a_refused_key_is_named_on_both_sides(site, project):
    site.listen()
    foreign = site.agent("other/agent.key")
    foreign.wait_until(lambda: "same `coord keygen`" in foreign.stderr, "it doubts its key")
    site.coordinator_says("the key of another cluster")

    # CURVE alone would let in anyone who knows the coordinator's public key.
    ours, theirs = (read_key(project.root / name / "agent.key") for name in ("keys", "other"))
    mixed = (project.root / "keys/agent.key").read_bytes().replace(ours["secret"], theirs["secret"])
    (project.root / "mixed.key").write_bytes(mixed)
    half_known = site.agent("mixed.key").wait()
    assert (half_known.exit_code, "refused this key" in half_known.stderr) == (2, True)
    site.coordinator_says("at 127.0.0.1: its key is not this cluster's")
    site.finish_with_a_real_agent()


def test_an_agent_s_key_can_not_pose_as_the_coordinator(site, project):
    flags = ["--listen", "tcp://127.0.0.1:0", "--key", "keys/agent.key"]
    refused = project.start_run(MANIFEST, *flags, simulate=None).wait()
    assert (refused.exit_code, "is the agent's key" in refused.stderr) == (2, True)

    poser = StandInCoordinator(site.context, read_key(project.root / "keys/agent.key")["secret"])
    site.address = poser.address
    agent = site.agent()
    agent.wait_until(lambda: "the handshake failed" in agent.stderr, "the handshake has failed")
    assert not poser.socket.poll(0), "it got the agent's hello, so it could have answered"


def test_the_coordinator_names_a_version_mismatch_and_tells_the_agent(site):
    site.listen()
    old = site.stand_in()
    old.hello("old", "0.0.1")
    reason = f"the agent is coord 0.0.1, and the coordinator {site.version}"
    assert old.receive("reject")["reason"] == reason
    alien = site.stand_in()
    alien.header["version"] = 99
    alien.hello("alien", site.version)
    assert json.loads(alien.socket.recv_multipart()[0])["version"] == 1
    run = site.finish_with_a_real_agent()
    assert f"refused agent old: {reason}" in run.problems
    assert "speaks protocol 99, not 1" in run.problems


@pytest.mark.parametrize(
    ("protocol", "said"),
    [(1, "refused: the agent is too old"), (99, "protocol 99, and this agent 1")],
)
def test_the_agent_names_a_version_mismatch(site, project, protocol, said):
    secret = read_key(project.root / "keys/coordinator.key")["secret"]
    coordinator = StandInCoordinator(site.context, secret)
    site.address = coordinator.address
    agent = site.agent()
    coordinator.answer_hello({"type": "reject", "reason": "the agent is too old"}, protocol)
    assert (agent.wait().exit_code, said in agent.stderr) == (2, True)


def test_malformed_frames_and_messages_cost_only_their_sender_its_place(site):
    site.listen()
    dice = random.Random(1)
    noisy = site.stand_in()
    headers = [b"", b"{}", b"[" * 100_000, b'{"from": 1}', b'{"from": "x", "number": -1}']
    for header in [*headers, *(dice.randbytes(50) for _ in range(20))]:
        for count in (1, 2, 3, 4, 20):
            noisy.socket.send_multipart([header] * count)
    noisy.hello("noisy", site.version)
    noisy.receive("welcome")
    noisy.header |= {"received": 2**64 - 1, "stored": 2**64 - 1}
    noisy.send({"type": "leave"})

    deep = b'{"type": "join", "node": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    nonsense = [b"\xff", b"[]", deep, {"type": "unheard_of"}, {"type": "report", "attempt": "x"}]
    for number, message in enumerate(nonsense):
        agent = site.welcomed(f"bad{number}")
        agent.send({"type": "join", "node": {"cpus": -5}})
        agent.send({"type": "status", "status": {"gpus": [{}, {}]}})
        agent.send({"type": "report", "attempt": 1, "report": PASSED})
        agent.send({"type": "farewell"})
        agent.send(message)
        agent.send({"type": "fetch"})
        assert not list(agent.messages())

    run = site.finish_with_a_real_agent()
    lost = {node["name"]: node.get("lost") or "" for node in run.results["nodes"]}
    assert all("malformed" in lost[f"bad{number}"] for number in range(len(nonsense)))


def test_no_path_from_an_agent_leaves_the_run_directory(site, project, tmp_path):
    site.listen()
    victim = tmp_path / "victim"
    victim.write_text("intact")
    ways_out = ["../" * depth + "victim" for depth in range(1, 10)]
    before = set(tmp_path.rglob("*"))

    for name in [*ways_out, str(victim)]:
        site.welcomed(name).send({"type": "hook_output", "is_last": True}, b"spoiled")
    agent = site.welcomed("../../../../../victim/..")
    for request in (b"\xff", json.dumps([{"hash": "../victim", "size": 6}]).encode()):
        agent.send({"type": "fetch"}, request)
        assert agent.receive("delivery")["error"]
    agent.send({"type": "join", "node": ONE_GPU})
    attempt = agent.receive("assign")["assignment"]["attempt"]
    ways_out += [str(victim), "../../../journal.jsonl", "out/../../x", "", "x\0y", "n" * 5000]
    for path in [*ways_out, "output.log", "output.log/below"]:
        agent.send({"type": "file_chunk", "attempt": attempt, "path": path}, b"spoiled")
    agent.send({"type": "report", "attempt": attempt, "report": PASSED})
    agent.receive("farewell")

    run = project.finish(site.coordinator)
    assert (run.exit_code, run["s"].attempt.output) == (0, "spoiled")
    assert victim.read_text() == "intact"
    assert [file.name for file in (run.folder / "logs").rglob("*") if file.is_file()] == [
        "output.log"
    ]
    made = set(tmp_path.rglob("*")) - before
    ours = (run.folder, tmp_path / "cache")
    assert [path for path in made if not any(map(path.is_relative_to, ours))] == []
    assert "passed after" in project.call(COORD, "status").stdout
