"""The real dlopen path, against a stand-in for the driver's library."""

import json

import pytest

from support.harness import BUILD

ONE_GPU = (
    "suites: {t: {run: 'echo $CUDA_VISIBLE_DEVICES $COORD_GPU_UUIDS ${COORD_SIMULATED-real}'}}"
)


def uuid(index):
    return f"GPU-a{index}000000-1111-2222-3333-444444444444"


def use_driver(project, gpus, visible=None):
    project.env |= {"LD_LIBRARY_PATH": str(BUILD / "fake-nvml"), "FAKE_NVML": gpus}
    if visible is not None:
        project.env["CUDA_VISIBLE_DEVICES"] = visible


def inventory(project):
    return json.loads(project.coord("gpus", "--json").stdout)


def test_gpus_are_listed_with_what_the_driver_knows(project):
    use_driver(project, "ok no_memory")
    common = {"model": "Fake H100", "state": "ok"}
    assert inventory(project)["gpus"] == [
        {"id": "0", "uuid": uuid(0), "memory_mib": 81559, **common},
        {"id": "1", "uuid": uuid(1), "memory_mib": 0, **common},
    ]


@pytest.mark.parametrize(
    ("visible", "ids"),
    [
        ("3,1", ["3", "1"]),
        ("GPU-a2, GPU-a0", ["2", "0"]),
        ("", []),
        ("0,2,-1,1", ["0", "2"]),
        ("1,1", []),
        ("1,GPU-a2", ["1"]),
        ("GPU-a", []),
        ("9", []),
    ],
)
def test_an_inherited_list_is_read_as_cuda_reads_it(project, visible, ids):
    use_driver(project, "ok ok ok ok", visible)
    assert [gpu["id"] for gpu in inventory(project)["gpus"]] == ids


@pytest.mark.parametrize(
    ("fault", "word"), [("lost", "lost"), ("no_permission", "Permissions"), ("mig", "MIG")]
)
def test_an_unusable_gpu_costs_only_itself_and_the_others_go_by_uuid(project, fault, word):
    use_driver(project, f"ok {fault} ok")
    found = inventory(project)
    assert [gpu["id"] for gpu in found["gpus"]] == [uuid(0), uuid(2)]
    assert word in found["note"]


def test_a_run_stays_within_the_inherited_gpus_and_is_not_called_simulated(project):
    use_driver(project, "ok ok ok", "2")
    run = project.run(ONE_GPU, simulate=None)
    assert (run.exit_code, run.results["simulated_gpus"]) == (0, False)
    assert run["t"].attempt.output == f"2 {uuid(2)} real\n"


@pytest.mark.parametrize(
    ("driver", "reason", "excused"),
    [
        ("", "no device", True),
        ("no_driver", "no driver", False),
        ("mismatch", "version mismatch", False),
        ("crash", "SIGABRT", False),
        ("lost", "GPU is lost", False),
    ],
)
def test_without_a_gpu_the_run_is_incomplete_and_says_why(project, driver, reason, excused):
    use_driver(project, driver)
    run = project.run(ONE_GPU, simulate=None)
    assert run.exit_code == 3
    assert reason in run.console
    assert project.run(ONE_GPU, "--allow-unfit", simulate=None).exit_code == (0 if excused else 3)
