"""The manifests in manifests/, on a copy of examples/."""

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
    assert (run.exit_code, set(run.outcomes.values())) == (0, {"passed"})
    assert run.counts == {"passed": 24, "skipped": 2}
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
    gpus = {name.split("/")[0]: len(s.attempt.gpus["sim1"]) for name, s in run.shards.items()}
    assert gpus == {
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
