"""coord-probe over two agents. Its NCCL back end runs on a stand-in for the GPU."""

import json
import re
import shutil

import pytest

from support.harness import BUILD, REPO

PROBE = BUILD / "bin/coord-probe"
# nccl-tests' factors for three ranks, and the sizes that 1 KiB to 20 KiB become.
WHOLE, SHARED = [1024, 2048, 4096, 8192, 16384, 20480], [1020, 2040, 4092, 8184, 16380, 20472]
OPERATIONS = {
    "all_reduce": (4 / 3, WHOLE),
    "all_gather": (2 / 3, SHARED),
    "reduce_scatter": (2 / 3, SHARED),
    "broadcast": (1, WHOLE),
    "send_recv": (1, WHOLE),
}

needs_nccl = pytest.mark.skipif(
    not PROBE.with_name("coord-probe-nccl").exists(), reason="built without CUDA or NCCL"
)


def probe(project, backend, operations, preload=None, fault="", nodes=3, gpus=1):
    library = BUILD / f"fixtures/lib{preload}.so" if preload else ""
    suite = {
        "matrix": {"op": list(operations)},
        "launcher": "mpi",
        "nodes": nodes,
        "gpus": gpus,
        "run": [
            *("env", f"LD_PRELOAD={library}", f"FAULT={fault}", str(PROBE), "--backend", backend),
            *("--op", "${{ matrix.op }}", "--max-bytes", "20KiB", "--iterations", "2"),
        ],
    }
    run = project.run(json.dumps({"suites": {"s": suite}}), simulate=f"{nodes}x5")
    return {op: run[f"s[op={op}]"] for op in operations}, run


def log_of(run, shard, rank):
    (found,) = (one for one in shard.attempt.ranks if one["rank"] == rank)
    return (run.folder / found["log"]).read_text()


@pytest.mark.parametrize(
    ("backend", "preload"), [("mpi", None), pytest.param("nccl", "fake_nccl", marks=needs_nccl)]
)
def test_each_operation_is_right_and_follows_the_formulas(project, backend, preload):
    shards, run = probe(project, backend, OPERATIONS, preload)
    assert run.exit_code == 0
    for op, (factor, sizes) in OPERATIONS.items():
        log = log_of(run, shards[op], 0)
        assert f"# {op} over 3 ranks, back end {backend}: " in log
        rows = [[float(word) for word in row.split()] for row in re.findall(r"(?m)^ +\d.*", log)]
        assert [(row[0], row[4]) for row in rows] == [(size, 0) for size in sizes]
        summary = dict(re.findall(r"(?m)^(\w+): (\S+)$", log))
        assert summary.pop("backend") == backend
        bandwidth = sizes[-1] / rows[-1][1] / 1e3
        assert {name: float(value) for name, value in summary.items()} == pytest.approx(
            {"latency_us": rows[0][1], "algbw_gbps": bandwidth, "busbw_gbps": bandwidth * factor},
            rel=0.01,
            abs=1e-6,
        )
        assert shards[op].attempt.output.count("busbw_gbps") == 1


def test_one_wrong_value_on_one_rank_fails_each_operation(project):
    shards, run = probe(project, "mpi", OPERATIONS, "faulty_mpi", nodes=2)
    for op, shard in shards.items():
        assert shard.outcome == "failed"
        assert re.search(
            rf"rank 1: {op} of \d+ bytes gave wrong values, 1 of", log_of(run, shard, 1)
        )
        assert "busbw_gbps" not in shard.attempt.output


def test_the_result_of_the_warm_up_does_not_pass_for_a_later_one(project):
    project.env |= {"LD_PRELOAD": str(BUILD / "fixtures/libfaulty_mpi.so"), "FAULT": "lost"}
    process = project.start(PROBE, "--backend", "mpi", "--iterations", "1").wait()
    assert process.exit_code == 1
    assert "256 of 256: element 0 is nan, not 1" in process.stderr


@needs_nccl
def test_ranks_take_their_own_gpus_and_abort_on_an_asynchronous_error(project):
    shards, run = probe(
        project, "nccl", ["all_reduce"], "fake_nccl", fault="async", nodes=2, gpus=2
    )
    assert shards["all_reduce"].outcome == "failed"
    log = log_of(run, shards["all_reduce"], 1)
    assert "aborted the communicator" in log
    assert "asynchronous NCCL error: remote process exited" in log
    for rank in range(4):
        assert f"took device {rank % 2}" in log_of(run, shards["all_reduce"], rank)


@needs_nccl
def test_without_a_gpu_nccl_fails_with_the_name_of_the_error(project):
    project.env["CUDA_VISIBLE_DEVICES"] = ""
    process = project.start(PROBE, "--backend", "nccl").wait()
    assert (process.exit_code, process.stdout) == (1, "")
    assert re.search(r"nccl back end: cudaGetDeviceCount: cudaError[A-Z]\w+", process.stderr)


def test_mpi_needs_no_cuda_and_never_stands_in_for_nccl(project):
    alone = shutil.copy(PROBE, project.root)
    assert not re.search(r"lib(cuda|nccl)", project.call("ldd", alone).stdout)
    assert "backend: mpi" in project.call(alone, "--backend", "mpi", "--max-bytes", "8").stdout
    process = project.start(alone, "--backend", "nccl").wait()
    assert (process.exit_code, process.stdout) == (1, "")
    assert "no nccl back end" in process.stderr


def test_ranks_that_have_not_met_measure_nothing(project):
    project.env["WORLD_SIZE"] = "4"
    process = project.start(PROBE, "--backend", "mpi").wait()
    assert (process.exit_code, process.stdout) == (1, "")
    assert "launcher: mpi" in process.stderr


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("", "--backend"),
        ("--backend gloo", "nccl"),
        ("--backend mpi --op sum", "reduce_scatter"),
        ("--backend mpi --min-bytes 0", "--min-bytes"),
        ("--backend mpi --min-bytes=-1", "--min-bytes"),
        ("--backend mpi --max-bytes 1TiB", "--max-bytes"),
        ("--backend mpi --max-bytes lots", "--max-bytes"),
        ("--backend mpi --min-bytes 2MiB --max-bytes 1MiB", "--min-bytes"),
        ("--backend mpi --iterations 0", "--iterations"),
    ],
)
def test_a_bad_flag_is_named(project, flags, named):
    process = project.start(PROBE, *flags.split()).wait()
    assert (process.exit_code, process.stdout) == (2, "")
    assert named in process.stderr


def test_a_build_goes_without_mpi_unless_nccl_is_required(project):
    project.write(
        {
            "CMakeLists.txt": f"""
                cmake_minimum_required(VERSION 3.22)
                project(only_the_probe NONE)
                add_subdirectory("{REPO}/agent/probe" probe)
                """
        }
    )
    cmake = ("cmake", "-B", "build", "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON")
    assert "Leaving out coord-probe" in project.call(*cmake).stdout
    process = project.start(*cmake, "-DCOORD_REQUIRE_NCCL=ON").wait()
    assert process.exit_code != 0
    assert "libopenmpi-dev" in process.stderr
