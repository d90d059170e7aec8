"""Which GPUs a shard gets."""

import json

import pytest

from support.fake_gpus import FakeGpus


def run_on(project, gpus, keys, *flags):
    FakeGpus(project, gpus)
    manifest = f"suites: {{s: {{run: echo $COORD_GPU_UUIDS, {keys}}}}}"
    return project.run(manifest, *flags, simulate=None)


@pytest.mark.parametrize(
    ("gpus", "keys", "expected"),
    [
        ("t4 a100 ok", "requires: {model: '*a100*'}", [1]),
        ("t4 a100 ok", "requires: {memory: 80GiB}", [2]),
        ("t4 a100 ok", "requires: {capability: '>=8.0'}", [1]),
        ("ok t4 a100", "gpus: 1", [1]),
        ("ok+nvlink ok+nvlink ok", "gpus: 1", [2]),
        ("ok a100 a100 t4", "gpus: 2", [1, 2]),
        ("ok ok ok+nvlink ok+nvlink", "gpus: 2", [2, 3]),
        ("mig ok ok", "gpus: 2", [1, 2]),
        ("ok ok ok", "gpus: all", [0, 1, 2]),
    ],
)
def test_a_shard_gets_the_least_that_serves_it_best(project, gpus, keys, expected):
    run = run_on(project, gpus, keys)
    assert run.exit_code == 0
    assert sorted(run["s"].attempt.output.strip().split(",")) == list(map(FakeGpus.uuid, expected))


@pytest.mark.parametrize(
    ("gpus", "keys"),
    [
        ("t4 a100", "requires: {memory: 80GB}"),
        ("ok", "requires: {labels: infiniband}"),
        ("ok a100", "gpus: 2"),
        ("mig", "gpus: 2"),
        ("ok remap_failed", "gpus: all"),
        ("ok lost", "gpus: all"),
        ("t4", "each: gpu, requires: {model: '*H100*'}"),
    ],
)
def test_a_shard_that_fits_nowhere_is_not_run(project, gpus, keys):
    run = run_on(project, gpus, keys)
    assert (run.exit_code, run.outcomes, run.attempts) == (3, {"s": "not_run"}, [])


def test_allow_unfit_excuses_a_small_gpu_but_not_a_broken_one(project):
    run = run_on(project, "t4", "requires: {memory: 80GB}", "--allow-unfit")
    assert (run.exit_code, run.outcomes) == (0, {"s": "skipped"})
    run = run_on(project, "ok remap_failed", "gpus: 2", "--allow-unfit")
    assert (run.exit_code, run.outcomes) == (3, {"s": "not_run"})


def test_real_gpu_skips_a_shard_only_on_pretend_gpus(project):
    run = project.run("""
        defaults: {run: "true", requires: {real_gpu: true}}
        suites: {once: {gpus: 1}, sweep: {each: gpu}}
        """)
    assert (run.exit_code, run.outcomes) == (0, {"once": "skipped", "sweep": "skipped"})
    assert run_on(project, "ok", "requires: {real_gpu: true}").outcomes == {"s": "passed"}


def test_a_mixed_cluster_can_be_tried_from_a_file(project):
    nodes = [
        {"name": "old", "gpus": [{"model": "T4", "memory_mib": 15360, "capability": "7.5"}]},
        {"name": "new", "labels": ["ib"], "gpus": [{"count": 3}], "nvlink": [[1, 2]]},
    ]
    project.write({"cluster.json": json.dumps({"nodes": nodes})})
    run = project.run(
        """
        defaults: {run: "true"}
        suites:
          linked: {gpus: 2, requires: {labels: ib}}
          turing: {requires: {model: t4}, needs: linked}
          sweep: {each: node, requires: {capability: 8.0}, needs: linked}
        """,
        simulate="cluster.json",
    )
    assert (run.exit_code, set(run.shards)) == (0, {"linked", "turing", "sweep[node=new]"})
    assert run["linked"].attempt.gpu_names == ["new:1", "new:2"]
    assert run["turing"].attempt.gpu_names == ["old:0"]


def test_gpu_ids_chooses_between_indices_and_uuids(project):
    FakeGpus(project, "ok")
    run = project.run(
        """
        defaults: {run: echo $CUDA_VISIBLE_DEVICES}
        suites: {index: {gpu_ids: index}, uuid: {gpu_ids: uuid}}
        """,
        simulate=None,
    )
    assert run["index"].attempt.output == "0\n"
    assert run["uuid"].attempt.output == FakeGpus.uuid(0) + "\n"


def test_shares_fill_one_gpu_together(project):
    run = project.run(
        """
        suites:
          whole: {run: "true"}
          third:
            matrix: {n: [1, 2, 3, 4, 5]}
            gpus: 0.333
            run: mktemp met.XXXXXX; until [ "$(ls met.* | wc -l)" -ge 3 ]; do sleep 0.02; done
        """,
        simulate="1x1",
    )
    assert (run.exit_code, run.counts) == (0, {"passed": 6})
    assert sorted(attempt.gpu_share for attempt in run.attempts) == [0.333] * 5 + [1]


def test_all_gpus_get_a_rank_each(project):
    run = project.run("suites: {s: {run: 'true', gpus: all, launcher: mpi}}", simulate="1x3")
    assert (run.exit_code, len(run["s"].attempt.ranks)) == (0, 3)


def test_each_visits_every_node_gpu_and_pair(project):
    run = project.run(
        """
        defaults: {run: "true"}
        suites:
          n: {each: node, gpus: all}
          g: {each: gpu}
          p: {each: pair, launcher: mpi}
        """,
        simulate="3x1",
    )
    assert run.exit_code == 0
    assert {name: sorted(shard.attempt.gpus) for name, shard in run.shards.items()} == {
        **{f"n[node=sim{n}]": [f"sim{n}"] for n in (1, 2, 3)},
        **{f"g[gpu=sim{n}:0]": [f"sim{n}"] for n in (1, 2, 3)},
        **{f"p[pair=sim{a}+sim{b}]": [f"sim{a}", f"sim{b}"] for a, b in ((1, 2), (1, 3), (2, 3))},
    }


def test_a_sweep_is_repeated_only_where_it_failed(project):
    project.write(
        {
            "test_gpu.py": """
                import os
                def test_it(): assert os.environ["CUDA_VISIBLE_DEVICES"] != "1"
                """
        }
    )
    manifest = "suites: {s: {pytest: test_gpu.py, each: gpu}}"
    failed = {"s[gpu=sim1:1]/test_gpu.py": "failed"}
    first = project.run(manifest, out="first")
    assert first.outcomes == {"s[gpu=sim1:0]/test_gpu.py": "passed", **failed}
    assert project.run(manifest, "--failed-in", "first").outcomes == failed


@pytest.mark.parametrize(
    ("gpus", "each", "outcomes"),
    [
        ("ok remap_failed", "gpu", ["not_run", "passed"]),
        ("ok lost", "gpu", ["not_run", "passed"]),
        ("mismatch", "gpu", ["not_run"]),
        ("mismatch", "node", ["not_run"]),
    ],
)
def test_a_sweep_over_broken_hardware_is_never_green(project, gpus, each, outcomes):
    run = run_on(project, gpus, f"each: {each}", "--allow-unfit")
    assert (run.exit_code, sorted(run.outcomes.values())) == (3, outcomes)
