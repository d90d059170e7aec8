"""AMD's own library, over a made-up sysfs."""

import json
import os

import pytest

from support import amd_machine
from support.engines import install_engines, values_of
from support.fake_gpus import FakeGpus
from support.harness import BUILD, COORD, listening_address

SHOW = "echo $COORD_NODE " + " ".join(
    f"${{{name}_VISIBLE_DEVICES-none}}" for name in ("CUDA", "HIP", "ROCR")
)


class Machine:
    def __init__(self, project):
        self.project, self.sysfs = project, project.root.parent / "sysfs"
        amd_machine.make_sysfs(self.sysfs)
        self.coord = [*amd_machine.command_on(self.sysfs, BUILD / "venvs/rocm/lib"), COORD]

    def gpus(self):
        return json.loads(self.project.call(*self.coord, "gpus", "--json").stdout)

    def run(self, suites):
        self.project.write({"coord.yaml": json.dumps({"suites": suites})})
        return self.project.finish(self.project.start(*self.coord, "run"))


@pytest.fixture
def amd(project):
    return Machine(project)


def test_gpus_are_listed_in_the_runtimes_order_with_their_links(amd):
    found = amd.gpus()
    assert [(gpu["id"], gpu["uuid"][-4:]) for gpu in found["gpus"]] == [
        ("0", "abc2"),
        ("1", "abc1"),
        ("2", "abc0"),
    ]
    first = found["gpus"][0]
    assert (first["vendor"], first["memory_mib"], first["state"]) == ("amd", 196608, "ok")
    assert (first["links"], found["driver"]) == (["board", "nvlink", "numa_node"], "6.10.5")


@pytest.mark.parametrize(
    ("variables", "ids"),
    [
        ({"ROCR": "2,1"}, ["2", "1"]),
        ({"ROCR": "GPU-000000000000abc1"}, ["1"]),
        ({"ROCR": "1,2", "HIP": "1"}, ["2"]),
        ({"ROCR": "1,2", "CUDA": "1,2"}, ["1", "2"]),
        ({"CUDA": ""}, []),
    ],
)
def test_inherited_lists_are_kept(amd, variables, ids):
    amd.project.env |= {f"{name}_VISIBLE_DEVICES": value for name, value in variables.items()}
    assert [gpu["id"] for gpu in amd.gpus()["gpus"]] == ids


def test_only_the_gpus_whose_files_open_are_counted(amd):
    devices = amd.sysfs / "dev"
    amd_machine.write_files(
        devices, dict.fromkeys(["null", "urandom", "shm/x", "dri/renderD128"], "")
    )
    mounts = 'for f in null urandom; do mount --bind /dev/$f "$0/$f"; done; mount --rbind "$0" /dev'
    amd.coord[-1:-1] = ["sh", "-c", f'{mounts} && exec "$@"', devices]
    assert [(gpu["id"], gpu["uuid"][-4:]) for gpu in amd.gpus()["gpus"]] == [("0", "abc0")]


def test_a_busy_gpu_names_its_process(amd):
    amd_machine.write_files(amd_machine.card_folder(amd.sysfs, 0), {"mem_info_vram_used": 90 << 30})
    files = {"pasid": 1, "vram_1000": 90 << 30, "sdma_1000": 0, "queues/0/gpuid": 1000}
    files |= {"stats_1000/cu_occupancy": 0}
    amd_machine.write_files(amd.sysfs / f"class/kfd/kfd/proc/{os.getpid()}", files)
    gpus = amd.gpus()["gpus"]
    assert [gpu["state"] for gpu in gpus] == ["ok", "ok", "busy"]
    assert f"pid {os.getpid()} (" in gpus[2]["reason"]


def test_an_uncorrected_error_quarantines_the_gpu_and_the_shard_moves(amd):
    errors = amd_machine.card_folder(amd.sysfs, 2) / "ras/umc_err_count"
    command = (
        f"[ $ROCR_VISIBLE_DEVICES != 0 ] || {{ printf 'ue: 1\\nce: 0\\n' > {errors}; false; }}"
    )
    run = amd.run({"t": {"run": f"sleep 0.2; {command}", "matrix": {"n": [1, 2, 3]}}})
    assert (run.counts, list(run.quarantined.values())) == (
        {"passed": 3},
        ["1 uncorrected ECC error"],
    )


def test_one_run_has_nodes_of_both_vendors(amd, project):
    project.call(COORD, "keygen", "keys")
    suites = {
        v: {"run": f"{SHOW} >> seen", "gpus": 2, "requires": {"vendor": v}}
        for v in ("amd", "nvidia")
    }
    flags = ["--listen", "tcp://127.0.0.1:0", "--key", "keys/coordinator.key", "--min-nodes", 2]
    coordinator = project.start_run(json.dumps({"suites": suites}), *flags, simulate=None)
    agent = [
        "agent",
        "--connect",
        listening_address(coordinator),
        "--key",
        "keys/agent.key",
        "--once",
    ]
    project.start("env", "HIP_VISIBLE_DEVICES=0,1,2", *amd.coord, *agent, "--name", "red")
    FakeGpus(project, "ok ok")
    project.start(COORD, *agent, "--name", "green")
    assert project.finish(coordinator).outcome == "passed"
    assert sorted(project.lines("seen")) == ["green 0,1 none none", "red none none 0,1"]


def test_repro_and_doctor_know_the_vendor(amd, project):
    amd.run({"t": {"run": f"{SHOW}; false"}})
    project.env["ROCR_VISIBLE_DEVICES"] = "2"
    assert "none none 2" in project.start(*amd.coord, "repro", "t").wait().stdout
    doctor = project.start(*amd.coord, "doctor").wait().stdout
    assert ("/dev/kfd" in doctor, "CUDA" in doctor) == (True, False)


@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_a_container_gets_the_device_files_of_its_gpus(amd, project, engine):
    path = project.env["PATH"]
    calls = install_engines(project, engine)
    amd.coord = [
        "/usr/bin/env",
        f"PATH={path}",
        *amd.coord[:-1],
        f"PATH={project.env['PATH']}",
        COORD,
    ]
    run = amd.run({"t": {"run": SHOW, "gpus": 2, "container": {"image": "i", "engine": engine}}})
    (call,) = calls("run")
    assert values_of(call, "--device") == ["/dev/dri/renderD130", "/dev/dri/renderD129", "/dev/kfd"]
    assert run["t"].attempt.output.split()[1:] == ["none", "none", "0,1"]
    container = {"image": "i", "engine": engine, "args": ["--device=/dev/dri"]}
    run = amd.run({"t": {"run": SHOW, "container": container}})
    assert run["t"].attempt.output.split()[-1].startswith("GPU-000000000000abc")
