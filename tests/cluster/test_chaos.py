"""A long run on real processes, while its agents, its network and its coordinator keep failing."""

import itertools
import json
import os
import random
import signal
import subprocess
from collections import Counter

from support.harness import COORD, read_proc, wait_until

SHARDS = 2000
RESUMES = 20
PORT = 5555
# Every twentieth shard fails, but only once: it would turn green if it were run again. A test that
# finds its own lock or its GPU's taken leaves a mark. Gates keep work for the later faults.
MANIFEST = f"""
    suites:
      s:
        matrix: {{n: {list(range(SHARDS))}}}
        env: {{N: "${{{{ matrix.n }}}}"}}
        run: |
          exec 8> "locks/$N" 9> "locks/$COORD_NODE-$CUDA_VISIBLE_DEVICES"
          {{ flock --nonblock 8 && flock --nonblock 9; }} || echo "$N" >> overlaps
          [ -e "gates/$((N * {RESUMES + 1} / {SHARDS}))" ] || sleep 1
          [ "$((N % 100)) $COORD_ATTEMPT" != "0 1" ] || sleep 5
          until [ "$N" != {SHARDS - 1} ] || [ -e gates/{RESUMES} ]; do sleep 0.1; done
          [ $((N % 20)) = 7 ] && [ ! -e "failed/$N" ] || exit 0
          : > "failed/$N"
          exit 1
"""


class Journal:
    """Follows the whole lines of a journal that grows."""

    def __init__(self, path):
        self.path = path
        self.offset = 0
        self.events = []

    def of_type(self, kind):
        if self.path.exists():
            with self.path.open("rb") as file:
                file.seek(self.offset)
                text = file.read()
            text = text[: text.rfind(b"\n") + 1]
            self.offset += len(text)
            self.events += [json.loads(line)["event"] for line in text.splitlines()]
        return [event for event in self.events if event["type"] == kind]


class Node:
    def __init__(self, project, host, name, address):
        self.project = project
        self.host = host
        self.flags = ["--connect", address, "--key", "keys/agent.key", "--name", name]
        self.name = name
        self.agents = []
        self.start()

    def start(self):
        command = [*self.host.enter, COORD, "agent", *self.flags, "--simulate-gpus", 4]
        self.agents.append(self.project.start(*command))

    def signal_agent(self, number):
        """Its keepers and tests don't get the signal."""
        for pid in self.agents[-1].family():
            if read_proc(pid, "comm") == "coord-agent\n":
                os.kill(pid, number)

    def nft(self, script):
        subprocess.run([*self.host.enter, "nft", script], check=True)

    def kill(self):
        self.signal_agent(signal.SIGKILL)

    def freeze(self):
        self.signal_agent(signal.SIGSTOP)

    def cut(self, hook):
        self.nft(f"table inet cut {{ chain c {{ type filter hook {hook} priority 0; drop; }}; }}")

    def deafen(self):
        self.cut("input")

    def mute(self):
        self.cut("output")

    def heal(self):
        self.nft("flush ruleset")
        self.signal_agent(signal.SIGCONT)

    def is_gone(self):
        return self.agents[-1].exit_code is not None


def test_every_shard_gets_one_verdict_whatever_fails(hosts, project):
    hub, *others = hosts
    address = f"tcp://{hub.address}:{PORT}"
    project.call(COORD, "keygen", "keys")
    project.write({"coord.yaml": MANIFEST, "locks/.keep": "", "failed/.keep": ""})
    where = ["--listen", address, "--key", "keys/coordinator.key", "--node-timeout", "2s"]
    coordinator = project.start(*hub.enter, COORD, "run", "coord.yaml", "--out", "run", *where)
    coordinators = [coordinator]
    nodes = [Node(project, host, f"node{n}", address) for n, host in enumerate(others)]
    journal = Journal(project.root / "run/journal.jsonl")
    dice = random.Random(1)
    faults = itertools.cycle([Node.kill, Node.freeze, Node.deafen, Node.mute])
    seen_red = set()

    def await_condition(condition, what):
        def holds():
            # As a service manager would, also for one that found its old self still registered.
            for node in nodes:
                if node.is_gone() and node is not victim:
                    node.start()
            return condition()

        coordinator.wait_until(holds, what)

    def events_of_this_life(kind):
        journal.of_type(kind)
        return [event for event in journal.events[born:] if event["type"] == kind]

    def await_attempts_on(node):
        def has_some():
            started = events_of_this_life("attempt_started")
            joined = journal.of_type("node_joined")
            return any(
                joined[event["seats"][0].get("node", 0)]["node"]["name"] == node.name
                for event in started
            )

        await_condition(has_some, f"{node.name} has work")

    born = 0
    for life in range(RESUMES):
        victim = None
        project.write({f"gates/{life}": ""})
        # In some lives the coordinator sees a node go, in others it is killed first.
        if life % 2 == 0:
            await_attempts_on(node := dice.choice(nodes))
            victim = node
            next(faults)(victim)
            if life < 8:
                await_condition(lambda: events_of_this_life("node_lost"), "a node is lost")
        wanted = life * SHARDS // (RESUMES + 1) + dice.randrange(-60, 1)
        await_condition(
            lambda wanted=wanted: (
                len(journal.of_type("shard_ended")) >= wanted and events_of_this_life("node_joined")
            ),
            f"{wanted} shards have ended",
        )
        coordinator.send(signal.SIGKILL)
        coordinator.wait()
        ended = journal.of_type("attempt_ended")
        seen_red |= {
            e["turn"].get("shard", 0) for e in ended if e["judgement"]["outcome"] == "failed"
        }
        born = len(journal.events)
        coordinator = project.start(*hub.enter, COORD, "resume", "run")
        coordinators.append(coordinator)
        if victim:
            victim.heal()

    victim = None
    project.write({f"gates/{RESUMES}": ""})
    await_condition(lambda: events_of_this_life("run_ended"), "the run has ended")
    run = project.finish(coordinator, "run")

    assert len(journal.of_type("run_resumed")) == RESUMES
    assert not project.has("overlaps"), "a shard ran twice at once, or a GPU had two holders"
    specs = [event["spec"] for event in journal.of_type("shard_added")]
    tests = {index for index, spec in enumerate(specs) if spec["role"] == "test"}
    endings = Counter(event.get("shard", 0) for event in journal.of_type("shard_ended"))
    assert (len(run.shards), Counter(endings[index] for index in tests)) == (SHARDS, {1: SHARDS})
    red = {name for name, outcome in run.outcomes.items() if outcome == "failed"}
    assert len(seen_red) > RESUMES
    assert {specs[index]["id"] for index in seen_red} <= red
    assert red <= {f"s[n={n}]" for n in range(7, SHARDS, 20)}
    assert (run.exit_code, run.counts) == (1, {"passed": SHARDS - len(red), "failed": len(red)})
    assert sum(attempt.outcome == "lost" for attempt in run.attempts) > RESUMES

    for node in nodes:
        node.signal_agent(signal.SIGTERM)
    everyone = [*coordinators, *(agent for node in nodes for agent in node.agents)]
    wait_until(lambda: not any(process.family() for process in everyone), "no process is left")
