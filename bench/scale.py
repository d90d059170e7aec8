"""Large runs, and how time and memory grow."""

import json
import subprocess
from dataclasses import dataclass

from measuring import Bench, Cost, copies, words

HEARTBEAT_SECONDS = 1
MOST_MEMORY_GROWTH = 1.25


@dataclass
class ClusterRun:
    coordinator: Cost
    longest_silence: float


def run_cluster(bench: Bench, agents: int, shards: int, cases_in_a_shard: int) -> ClusterRun:
    with bench.listening({"pytest": "tests"}, agents) as (run, address):
        command = [bench.build / "bench/stand-ins", address, bench.folder / "keys/agent.key"]
        command += [agents, shards, cases_in_a_shard]
        seen = json.loads(subprocess.check_output(words(command)))
        cost = run.finish()
    bench.check_passed(shards * cases_in_a_shard)
    if seen["shards"] != shards:
        raise RuntimeError(f"the stand-ins got {seen['shards']} shards, not {shards}")
    return ClusterRun(cost, seen["longest_silence"] / 1e6)


def cluster(bench: Bench) -> None:
    """1,000 stand-in agents of 8 GPUs, 100,000 shards and a million cases"""
    shards = bench.scaled(100_000)
    run = run_cluster(bench, bench.scaled(1000), shards, 10)
    cost, silence = run.coordinator, run.longest_silence
    rate = shards / cost.seconds
    figure = f"{rate:,.0f} shards/s ({cost.seconds:.1f} s)"
    bench.show("from the command to its exit", figure, "at least 5,000", rate >= 5000)
    bench.show("the coordinator's CPU time", f"{cost.cpu_seconds / shards * 1e6:.0f} us a shard")
    bench.show("its memory", f"{cost.peak_mib:.0f} MiB", "under 1 GiB", cost.peak_mib < 1024)
    held = silence < 2 * HEARTBEAT_SECONDS
    bench.show("its longest silence", f"{silence:.2f} s", "no heartbeat missed", held)


def run_printers(bench: Bench, shards: int, megabytes: int) -> Cost:
    script = f"yes 'a line of a test that prints much' | head -c {megabytes}000000"
    cost = bench.cost_of([*bench.manifest(copies(shards, ["sh", "-c", script])), "--jobs", 2])
    bench.check_passed(shards)
    return cost


def show_growth(bench: Bench, what: str, small: Cost, large: Cost, is_flat: bool = False) -> None:
    growth = large.seconds / small.seconds
    figure = f"{small.seconds:.2f} to {large.seconds:.2f} s ({growth:.1f} x)"
    figure += f", {small.peak_mib:.0f} to {large.peak_mib:.0f} MiB"
    held = growth <= 12 and (not is_flat or large.peak_mib <= MOST_MEMORY_GROWTH * small.peak_mib)
    bench.show(what, figure, "at most 12 x" + (", memory flat" if is_flat else ""), held)


def tenfold(bench: Bench) -> None:
    """ten times the shards, the cases and the log bytes"""
    agents, shards, cases = bench.scaled(100), bench.scaled(10_000), bench.scaled(100_000)
    small, large = (run_cluster(bench, agents, n, 10).coordinator for n in (shards, 10 * shards))
    show_growth(bench, f"{shards:,} shards", small, large)
    small, large = (run_cluster(bench, 1, 1, n).coordinator for n in (cases, 10 * cases))
    show_growth(bench, f"{cases:,} cases in one shard", small, large)
    megabytes, printers = bench.scaled(200), bench.scaled(20)
    small, large = (run_printers(bench, 1, n) for n in (megabytes, 10 * megabytes))
    show_growth(bench, f"{megabytes} MB from one shard", small, large, is_flat=True)
    small, large = (run_printers(bench, n, 5) for n in (printers, 10 * printers))
    show_growth(bench, f"{printers} logs of 5 MB, all stored", small, large, is_flat=True)
