"""The inventory: by the real dlopen path and a stand-in for the driver, and from a file."""

import json
import os
import pwd

import pytest

from support.fake_gpus import FakeGpus

ONE_GPU = (
    "suites: {t: {run: 'echo $CUDA_VISIBLE_DEVICES $COORD_GPU_UUIDS ${COORD_SIMULATED-real}'}}"
)
uuid = FakeGpus.uuid


def inventory(project):
    return json.loads(project.coord("gpus", "--json").stdout)


def column(project, key):
    return [gpu.get(key) for gpu in inventory(project)["gpus"]]


@pytest.fixture
def impatient(project):
    project.env["COORD_NVML_TIMEOUT"] = "2s"


@pytest.mark.parametrize("old_driver", [False, True])
def test_gpus_are_listed_with_what_the_driver_knows(project, old_driver):
    FakeGpus(project, "ok t4+no_memory+no_ecc+no_processes", old_driver=old_driver)
    system_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    first = {"model": "Fake H100", "memory_mib": 81559, "capability": "9.0", "vendor": "nvidia"}
    second = {"model": "Fake T4", "memory_mib": system_mib, "capability": "7.5", "vendor": "nvidia"}
    assert inventory(project) == {
        "version": 1,
        "driver": "550.54.15",
        "gpus": [
            {"id": "0", "uuid": uuid(0), "state": "ok", "links": ["board", "switch"], **first},
            {"id": "1", "uuid": uuid(1), "state": "ok", "links": ["switch", "board"], **second},
        ],
    }


def test_eight_gpus_with_nvlink_pairs(project):
    FakeGpus(project, "nvlink " * 8)
    links = column(project, "links")
    assert links[2] == ["numa_node"] * 2 + ["board", "nvlink"] + ["system"] * 4
    assert [row.index("nvlink") for row in links] == [1, 0, 3, 2, 5, 4, 7, 6]
    text = project.coord("gpus").stdout
    assert (text.count("nvlink"), text.count(" ok\n")) == (8, 8)
    assert "8 GPUs, driver 550.54.15" in text


def test_links_follow_an_inherited_order(project):
    FakeGpus(project, "nvlink " * 8)
    project.env["CUDA_VISIBLE_DEVICES"] = "5,0,4"
    assert column(project, "links")[0] == ["board", "system", "nvlink"]


def test_mig_instances_replace_their_parent_despite_gaps(project):
    FakeGpus(project, "mig t4")
    *instances, whole = inventory(project)["gpus"]
    assert [gpu["id"] for gpu in instances] == [uuid(0, 0), uuid(0, 2), uuid(0, 5)]
    assert [gpu["mig"] for gpu in instances] == [
        {"parent_uuid": uuid(0), "gpu_instance": number, "compute_instance": 0}
        for number in (7, 9, 12)
    ]
    assert {(gpu["memory_mib"], gpu["capability"]) for gpu in instances} == {(9984, "9.0")}
    assert (whole["id"], "mig" in whole) == (uuid(1), False)


@pytest.mark.parametrize(
    ("words", "visible", "ids"),
    [
        ("ok ok ok ok", "3,1", ["3", "1"]),
        ("ok ok ok ok", "GPU-a2, GPU-a0", ["2", "0"]),
        ("ok ok ok ok", "", []),
        ("ok ok ok ok", "0,2,-1,1", ["0", "2"]),
        ("ok ok ok ok", "1,1", []),
        ("ok ok ok ok", "1,GPU-a2", ["1"]),
        ("ok ok ok ok", "GPU-a", []),
        ("ok ok ok ok", "9", []),
        ("ok mig", f"MIG-a105,{uuid(1, 0)}", [uuid(1, 5), uuid(1, 0)]),
        ("ok mig", f"MIG-{uuid(1)}/9/0", [uuid(1, 2)]),
        ("ok mig", "MIG-a102,GPU-a0", [uuid(1, 2)]),
        ("ok mig", "1", [uuid(1, 0), uuid(1, 2), uuid(1, 5)]),
    ],
)
def test_an_inherited_list_is_read_as_cuda_reads_it(project, words, visible, ids):
    FakeGpus(project, words)
    project.env["CUDA_VISIBLE_DEVICES"] = visible
    found = inventory(project)
    assert [gpu["id"] for gpu in found["gpus"]] == ids
    assert ids or "CUDA_VISIBLE_DEVICES" in found["note"]


@pytest.mark.parametrize(
    ("trait", "word"),
    [
        ("lost", "lost"),
        ("no_permission", "Permissions"),
        ("mig_empty", "no instances"),
        ("hang", "did not answer"),
        ("abort", "SIGABRT"),
    ],
)
def test_an_unusable_gpu_costs_only_itself(project, impatient, trait, word):
    FakeGpus(project, f"ok {trait} ok")
    found = inventory(project)
    assert [(gpu["id"], gpu["state"]) for gpu in found["gpus"]] == [(uuid(i), "ok") for i in (0, 2)]
    assert "GPU 1 is left out" in found["note"]
    assert word in found["note"]


def test_a_hang_over_the_topology_costs_only_links(project, impatient):
    FakeGpus(project, "hang_topology ok nvlink nvlink")
    found = inventory(project)
    assert found["gpus"][3]["links"] == ["system", "numa_node", "nvlink", "board"]
    assert "topology" in found["note"]


def test_a_start_that_never_returns_is_given_up(project, impatient):
    FakeGpus(project, "stuck")
    assert "0 GPUs (no driver that works: NVML did not answer" in project.coord("gpus").stdout


def test_a_bad_time_limit_is_not_passed_over(project):
    FakeGpus(project, "ok")
    project.env["COORD_NVML_TIMEOUT"] = "soon"
    assert "COORD_NVML_TIMEOUT" in inventory(project)["note"]


@pytest.mark.parametrize(("trait", "word"), [("remap_failed", "row"), ("reset", "reset")])
def test_an_unhealthy_gpu_is_listed_as_quarantined(project, trait, word):
    FakeGpus(project, f"remap_pending {trait}")
    healthy, unhealthy = inventory(project)["gpus"]
    assert (healthy["state"], unhealthy["state"]) == ("ok", "quarantined")
    assert word in unhealthy["reason"]


@pytest.mark.parametrize("old_driver", [False, True])
def test_a_busy_gpu_names_its_holder(project, old_driver):
    gpus = FakeGpus(project, "ok ok ok", old_driver=old_driver)
    gpus.write(f"use-0-{os.getpid()}", 7000)
    gpus.write(f"use-1-{os.getpid()}", 9000)
    gpus.write("leak-2", 9000)
    light, held, leaked = inventory(project)["gpus"]
    assert (light["state"], held["state"], leaked["state"]) == ("ok", "busy", "busy")
    assert f"pid {os.getpid()} (" in held["reason"]
    assert f"user {pwd.getpwuid(os.getuid()).pw_name})" in held["reason"]
    assert "no process" in leaked["reason"]


@pytest.mark.parametrize("old_driver", [False, True])
def test_only_a_hardware_xid_is_a_fault(project, old_driver):
    xids = [13, 31, 43, 63, 92, 94, 79, 155]
    gpus = FakeGpus(project, "ok " * len(xids), old_driver=old_driver)
    for index, xid in enumerate(xids):
        gpus.write(f"xid-{index}", xid)
    assert column(project, "reason") == [None] * 6 + ["Xid 79: fallen off the bus", "Xid 155"]


def test_instances_are_used_apart_and_fail_together(project):
    gpus = FakeGpus(project, "mig mig")
    gpus.write("leak-0.2", 5000)
    gpus.write("xid-1", 48)
    assert column(project, "state") == ["ok", "busy", "ok"] + ["quarantined"] * 3


def test_a_run_stays_within_the_inherited_gpus_and_is_not_called_simulated(project):
    FakeGpus(project, "ok ok ok")
    project.env["CUDA_VISIBLE_DEVICES"] = "2"
    run = project.run(ONE_GPU, simulate=None)
    assert (run.exit_code, run.results["simulated_gpus"]) == (0, False)
    assert run["t"].attempt.output == f"2 {uuid(2)} real\n"


@pytest.mark.parametrize(
    ("driver", "reason", "excused"),
    [
        ("", "no device", True),
        ("no_driver", "no driver", False),
        ("mismatch", "version mismatch", False),
        ("denied", "Permissions", False),
        ("crash", "SIGABRT", False),
        ("lost", "GPU is lost", False),
    ],
)
def test_without_a_gpu_the_run_is_incomplete_and_says_why(project, driver, reason, excused):
    FakeGpus(project, driver)
    run = project.run(ONE_GPU, simulate=None)
    assert run.exit_code == 3
    assert reason in run.console
    assert project.run(ONE_GPU, "--allow-unfit", simulate=None).exit_code == (0 if excused else 3)


def simulate(project, text):
    project.write({"nodes.json": text})
    run = project.run(ONE_GPU, simulate="nodes.json")
    assert (run.exit_code, run.results["simulated_gpus"]) == (0, True)
    return run


def gpus_by_node(run):
    return {node["name"]: node["gpus"] for node in run.results["nodes"]}


def test_a_file_describes_a_mixed_cluster(project):
    big = {"name": "big", "gpus": [{"model": "H100", "count": 4}], "nvlink": [[0, 1], [2, 3]]}
    cut = {"name": "cut", "gpus": [{"memory_mib": 10, "capability": 8.6, "mig": True, "count": 2}]}
    nodes = gpus_by_node(simulate(project, json.dumps({"nodes": [big, cut]})))
    assert [gpu["links"].index("nvlink") for gpu in nodes["big"]] == [1, 0, 3, 2]
    assert [gpu["id"] for gpu in nodes["big"]] == ["0", "1", "2", "3"]
    assert [
        (gpu["id"][:4], gpu["capability"], gpu["memory_mib"], gpu["mig"]["gpu_instance"])
        for gpu in nodes["cut"]
    ] == [("MIG-", "8.6", 10, 0), ("MIG-", "8.6", 10, 1)]
    assert len({gpu["uuid"] for gpus in nodes.values() for gpu in gpus}) == 6


def test_what_coord_wrote_is_simulated_as_it_is(project):
    FakeGpus(project, "nvlink nvlink mig t4+prohibited")
    real = inventory(project)
    first = simulate(project, json.dumps(real))
    assert gpus_by_node(first) == {"node1": real["gpus"]}
    assert gpus_by_node(simulate(project, json.dumps(first.results))) == {"node1": real["gpus"]}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("nodes: []", "line 1"),
        ("[]", "the file is []"),
        ('{"nodes": []}', "nodes needs 1 to"),
        ('{"nodes": [{"gpus": [{"memory": 1}]}]}', 'nodes[0].gpus[0] has the unknown key "memory"'),
        ('{"nodes": [{"gpus": [{"count": -1}]}]}', "nodes[0].gpus[0].count is -1"),
        ('{"nodes": [{"gpus": [{"capability": "sm90"}]}]}', 'such as "9.0"'),
        ('{"nodes": [{"gpus": [{"count": 2}], "nvlink": [[0, 2]]}]}', "nvlink[0][1] is 2"),
        ('{"nodes": [{"name": "a"}, {"name": "a"}]}', 'nodes[1] repeats the name "a"'),
    ],
)
def test_a_bad_file_is_refused_with_the_place(project, text, words):
    project.write({"nodes.json": text})
    process = project.start_run(ONE_GPU, simulate="nodes.json").wait()
    assert process.exit_code == 2
    assert "nodes.json: " in process.stderr
    assert words in process.stderr
