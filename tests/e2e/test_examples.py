"""The manifests in manifests/, on a copy of examples/."""

import csv
import shutil

import pytest

from support.harness import BUILD, COORD, REPO


@pytest.fixture
def run_example(project):
    for folder in ("examples", "manifests"):
        shutil.copytree(REPO / folder, project.root / folder)
    (project.root / "build/examples").mkdir(parents=True)
    shutil.copy(BUILD / "examples/sampling_test", project.root / "build/examples")
    return lambda name, *flags: project.finish(
        project.start(COORD, "run", f"manifests/{name}.yaml", *flags)
    )


@pytest.mark.parametrize("manifest", sorted(path.name for path in REPO.glob("manifests/*.yaml")))
def test_check_accepts_every_manifest(project, manifest):
    assert project.coord("check", REPO / "manifests" / manifest).exit_code == 0


def test_the_full_manifest_passes_on_pretend_gpus_and_says_so(run_example):
    run = run_example("full", "--simulate", "2x4")
    assert run.exit_code == 0
    assert {name for name, outcome in run.outcomes.items() if outcome != "passed"} == {"nccl"}
    assert run.counts == {"passed": 24, "skipped": 3}
    assert run.results["simulated_gpus"] is True
    assert "needs a real GPU" in run.console
    assert len(run["all-reduce"].attempt.ranks) == 4
    assert all(run.line_hits()["examples/tinylm/server.py"].values())
    assert not all(run.line_hits()["examples/tinylm/cuda.py"].values())


def test_the_full_manifest_says_what_one_gpu_leaves_out(run_example):
    suites = ["--suite", "kernels", "--suite", "tensor-parallel", "--suite", "all-reduce"]
    run = run_example("full", "--simulate", "1x1", "--allow-unfit", *suites)
    skipped = {name.split("/")[0] for name, outcome in run.outcomes.items() if outcome == "skipped"}
    assert (run.exit_code, skipped) == (0, {"tensor-parallel", "all-reduce"})
    assert "all-reduce" in run.console


def test_entries_of_the_model_matrix_set_their_gpus(run_example):
    run = run_example("model-matrix", "--simulate", "1x4")
    assert run.exit_code == 0
    servers = {one["name"]: len(one["gpus"]) for one in run.results["services"]}
    assert servers == {
        f"serving[model={n}]": g for n, g in [("small", 1), ("medium", 2), ("large", 4)]
    }
    gpus = {name.split("/")[0]: len(s.attempt.gpus["sim1"]) for name, s in run.shards.items()}
    assert gpus == {
        **dict.fromkeys(servers, 0),
        "accuracy[model=small,quant=int8]": 1,
        "accuracy[model=medium,quant=int8]": 2,
        "accuracy[model=medium,quant=int4]": 2,
        "accuracy[model=large,quant=int8]": 4,
        "accuracy[model=large,quant=int4]": 4,
    }


def test_cuda_start_up_is_tested_with_and_without_gpus(run_example):
    run = run_example("cuda-startup", "--simulate", "1x1")
    file = "examples/tests/startup/test_cuda_startup.py"
    case = "test_starting_fails_without_gpus"
    assert run.exit_code == 0
    assert run[f"startup[gpus=0]/{file}"].case_names[case] == "passed"
    assert run[f"startup[gpus=1]/{file}"].case_names[case] == "skipped"


def test_scaling_is_measured_on_pretend_nodes_but_not_asserted(run_example):
    run = run_example("scaling", "--simulate", "4x2", "--var", "bytes=256KiB")
    assert run.exit_code == 0
    assert run.outcomes == {
        f"{suite}[nodes={nodes}]": outcome
        for suite, outcome in (("mpi", "passed"), ("nccl", "skipped"))
        for nodes in (1, 2, 4)
    }
    rows = csv.DictReader((run.folder / "metrics.csv").read_text().splitlines())
    points = {row["size"]: row for row in rows if row["metric"] == "busbw"}
    assert list(points) == ["1", "2", "4"]
    for size, row in points.items():
        printed = run[f"mpi[nodes={size}]"].attempt.output.partition("busbw_gbps:")[2].split()[0]
        assert float(row["value"]) == float(printed) > 0
        speedup = float(printed) / float(points["1"]["value"])
        assert float(row["efficiency"]) == pytest.approx(speedup)
    assert "Scaling of busbw in mpi[nodes=*]" in run.console
    assert "No efficiency is asserted: pretend nodes share" in run.console


def test_the_health_sweep_visits_every_node_and_pair(run_example):
    run = run_example("health", "--simulate", "2x2", "--var", "bytes=256KiB")
    passed = {name for name, outcome in run.outcomes.items() if outcome == "passed"}
    assert run.exit_code == 0
    assert passed == {"memory[node=sim1]", "memory[node=sim2]", "network[pair=sim1+sim2]"}
    assert "Sweep of busbw in memory[node=*]" in run.console


@pytest.mark.parametrize(("last_rank", "outcome"), [(1, "passed"), (0, "failed")])
def test_nccl_tests_are_read_and_must_have_met_each_other(project, last_rank, outcome):
    project.write(
        {
            "bin/all_reduce_perf": f"""
                #!/bin/sh
                echo "#  Rank  {last_rank} Group  0 Pid   9210 on gpu1 device  0 [0x00] H100"
                echo "# Out of bounds values : 0 OK"
                echo "# Avg bus bandwidth    : 92.3405 "
            """
        }
    )
    (project.root / "bin/all_reduce_perf").chmod(0o755)
    manifest = (REPO / "manifests/nccl-tests.yaml").read_text().replace("root: ..", "")
    run = project.run(
        manifest.replace("real_gpu: true", "real_gpu: false"),
        *("--var", "bin=bin", "--only", "*all_reduce,nodes=2]"),
        simulate="2x1",
    )
    (shard,) = run.results["shards"]
    assert (shard["outcome"], shard["metrics"]) == (outcome, {"busbw": 92.3405})
