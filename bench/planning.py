"""Plans that could grow too fast, and schedules that could leave GPUs idle."""

import json
import random
import statistics
from collections.abc import Callable, Mapping

from measuring import Bench, Cost
from scale import show_growth

ROUNDS = 3


def plan(bench: Bench, suites: Mapping[str, object], nodes: object) -> tuple[Cost, float]:
    """What `coord plan` costs, and the time that it predicts."""
    (bench.folder / "coord.yaml").write_text(json.dumps({"suites": suites}))
    command = [bench.coord, "plan", "--simulate", nodes, "--json"]
    costs = sorted((bench.cost_of(command) for _ in range(ROUNDS)), key=lambda cost: cost.seconds)
    return costs[ROUNDS // 2], json.loads((bench.folder / "output").read_text())["seconds"]


def with_locks(bench: Bench, shards: int) -> Cost:
    suite = {"matrix": {"n": list(range(shards))}, "run": "true", "locks": ["l${{ matrix.n }}"]}
    return plan(bench, {"s": suite}, "2x8")[0]


def with_pairs(bench: Bench, shards: int) -> Cost:
    nodes = round((1 + (1 + 8 * shards) ** 0.5) / 2)
    suite = {"each": "pair", "launcher": "per_node", "gpus": "all", "run": "true"}
    return plan(bench, {"s": suite}, f"{nodes}x8")[0]


def with_overrides(bench: Bench, shards: int) -> Cost:
    lines = "".join(json.dumps({"name": f"t/f{n}_x.py"}) + "\n" for n in range(shards))
    (bench.folder / "items").write_text(lines)
    rules = [{"match": {"path": f"t/f{n}_*.py"}, "timeout": n + 1} for n in range(shards)]
    return plan(bench, {"s": {"list": "cat items", "run": "true", "overrides": rules}}, "2x8")[0]


def mixed_models(bench: Bench, seed: int) -> float:
    """Over a bound that knows which shards need the scarce model."""
    seeded = random.Random(seed)
    counts = {"H100": 8, "A100": 24}
    nodes = [
        {"name": f"{model}-{number}", "gpus": [{"model": model}] * 8}
        for model, count in counts.items()
        for number in range(count // 8)
    ]
    (bench.folder / "nodes.json").write_text(json.dumps({"nodes": nodes}))
    shards = [(seeded.uniform(30, 600), seeded.random() < 0.25) for _ in range(800)]
    suites = {
        f"t{number}": {"run": "true", "estimate": round(seconds)}
        | ({"requires": {"model": "H100"}} if is_choosy else {})
        for number, (seconds, is_choosy) in enumerate(shards)
    }
    scarce = sum(round(seconds) for seconds, is_choosy in shards if is_choosy) / counts["H100"]
    bound = max(scarce, sum(round(seconds) for seconds, _ in shards) / sum(counts.values()))
    return plan(bench, suites, "nodes.json")[1] / bound


def run_with_gang(bench: Bench, estimate: float) -> float:
    """One test of 6 s, a gang that needs all 16 GPUs, and short tests that could fill the wait."""
    suites = {
        "long": {"run": "sleep 6", "estimate": estimate},
        "gate": {"run": "sleep 0.25", "gpus": 0, "estimate": 0.25},
        "gang": {"run": "sleep 0.5", "estimate": 0.5, "needs": "gate", "gpus": 8, "nodes": 2}
        | {"launcher": "per_node"},
        "short": {"run": "sleep 0.5", "estimate": 0.5, "matrix": {"n": list(range(150))}},
    }
    (bench.folder / "coord.yaml").write_text(json.dumps({"suites": suites}))
    history = bench.folder / "history.db"
    history.unlink(missing_ok=True)
    return bench.cost_of([bench.coord, "run", "--simulate", "2x8", "--history", history]).seconds


def planning(bench: Bench) -> None:
    """`coord plan` with ten times the work, mixed models, and a test that overruns"""
    cases: list[tuple[str, Callable[[Bench, int], Cost], int]] = [
        ("a lock each", with_locks, 1000),
        ("each: pair", with_pairs, 1000),
        ("an override each", with_overrides, 300),
    ]
    for what, cost_of, count in cases:
        shards = bench.scaled(count)
        small, large = cost_of(bench, shards), cost_of(bench, 10 * shards)
        show_growth(bench, f"{shards:,} shards, {what}", small, large)
    nodes = bench.scaled(1000)
    cost, _ = plan(bench, {"s": {"each": "node", "run": "true"}}, f"{nodes}x8")
    bench.show(f"{nodes:,} nodes, each: node", f"{cost.seconds:.2f} s")
    worst = max(mixed_models(bench, seed) for seed in range(5))
    bench.show("mixed models, over their bound", f"{worst:.3f}", "at most 1.02", worst <= 1.02)
    ratio = statistics.median(
        run_with_gang(bench, 1) / run_with_gang(bench, 6) for _ in range(ROUNDS)
    )
    bench.show("a gang behind a sixfold overrun", f"{ratio:.2f} x", "at most 1.2", ratio <= 1.2)
