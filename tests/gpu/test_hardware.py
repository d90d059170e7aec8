"""coord on real GPUs. Start these through run.py."""

import ctypes
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import bundle
import machine
from cuda_program import THREADS, load_nccl

PROGRAM = [sys.executable, str(Path(__file__).resolve().parent / "cuda_program.py")]
HELD_MIB = 2048
TORCH_TEST = """
import torch
def test_it():
    assert (torch.ones(4, device="cuda") * 2).sum().item() == 8
"""
# For the table: what a test has measured, by its name.
FIGURES = {}
OPERATIONS = ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "send_recv"]


def without(*names):
    return {name: value for name, value in os.environ.items() if name not in names}


class Inventory(unittest.TestCase):
    def test_it_agrees_with_nvidia_smi(self):
        found = machine.inventory(without("CUDA_VISIBLE_DEVICES"))
        whole = {gpu["uuid"]: gpu for gpu in found["gpus"] if "mig" not in gpu}
        instances = [gpu for gpu in found["gpus"] if "mig" in gpu]
        rows = machine.query_smi("uuid", "name", "memory.total", "compute_cap", "driver_version")
        self.assertEqual(
            {row["uuid"] for row in rows},
            {*whole, *(gpu["mig"]["parent_uuid"] for gpu in instances)},
        )
        self.assertEqual(
            set(re.findall(r"UUID: (MIG-[^)]+)", machine.output_of("nvidia-smi", "-L"))),
            {gpu["uuid"] for gpu in instances},
        )
        self.assertEqual(found["driver"], rows[0]["driver_version"])
        for row in rows:
            if gpu := whole.get(row["uuid"]):
                self.assertEqual(gpu["model"], row["name"])
                self.assertEqual(gpu["capability"], row["compute_cap"])
                system = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
                memory = int(row["memory.total"]) if row["memory.total"].isdigit() else system
                self.assertAlmostEqual(gpu["memory_mib"], memory, delta=1)

    def test_the_calls_of_a_sample_answer(self):
        nvml, device = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
        answer = ctypes.create_string_buffer(1 << 16)

        def processes():
            count = ctypes.byref(ctypes.c_uint(1024))
            return nvml.nvmlDeviceGetComputeRunningProcesses_v3(device, count, answer)

        calls = {
            "start": (1, nvml.nvmlInit_v2),
            "handle": (1, lambda: nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device))),
            "memory": (50, lambda: nvml.nvmlDeviceGetMemoryInfo(device, answer)),
            "utilisation": (50, lambda: nvml.nvmlDeviceGetUtilizationRates(device, answer)),
            "processes": (50, processes),
            "ECC": (50, lambda: nvml.nvmlDeviceGetTotalEccErrors(device, 1, 0, answer)),
        }
        costs = []
        for name, (times, call) in calls.items():
            began = time.perf_counter()
            statuses = {call() for _ in range(times)}
            costs.append(f"{name} {(time.perf_counter() - began) / times * 1000:.2f} ms")
            # Success, not supported, or not permitted under MIG.
            self.assertLessEqual(statuses, {0, 3, 4}, name)
        FIGURES[self.id()] = ", ".join(costs)


class Runs(unittest.TestCase):
    def setUp(self):
        self.idle = [gpu for gpu in machine.inventory()["gpus"] if gpu["state"] == "ok"]
        self.assertTrue(self.idle, "no GPU is idle and healthy; see `coord gpus`")
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)

    def shards_of(self, gpus, suites, exit_code=0):
        (self.root / "coord.yaml").write_text(json.dumps({"root": ".", "suites": suites}))
        visible = ",".join(gpu["uuid"] for gpu in gpus)
        run = subprocess.run(
            [machine.coord(), "run", "coord.yaml", "--out", "out", "--jobs", "4"],
            cwd=self.root,
            env={
                **without("COORD_NODES"),
                "CUDA_VISIBLE_DEVICES": visible,
                "XDG_CACHE_HOME": str(self.root / "cache"),
            },
            check=False,
            capture_output=True,
            text=True,
            timeout=machine.DEADLINE_SECONDS,
        )
        self.assertEqual(run.returncode, exit_code, run.stdout + run.stderr)
        self.console = run.stdout
        results = json.loads((self.root / "out/results.json").read_text())
        self.assertFalse(results["simulated_gpus"])
        return results["shards"]

    def run_to_pass(self, gpus, suites):
        """The attempt of each shard, with its `output`."""
        attempts = {}
        for shard in self.shards_of(gpus, suites):
            (attempt,) = shard["attempts"]
            attempt["output"] = (self.root / "out" / attempt["log"]).read_text()
            attempts[shard["id"]] = attempt
        return attempts

    def run_on(self, gpus, suites):
        """The same, each with what its program `printed`."""
        attempts = self.run_to_pass(gpus, suites)
        for attempt in attempts.values():
            lines = attempt["output"].splitlines()
            attempt["printed"] = json.loads(next(line for line in lines if line.startswith("{")))
        return attempts

    def test_a_kernel_runs_on_the_gpu_that_it_was_given(self):
        whole = [gpu for gpu in self.idle if "mig" not in gpu]
        gpus = whole or self.idle  # One list can't name both kinds.
        attempts = self.run_on(gpus, {"kernel": {"each": "gpu", "run": [*PROGRAM, "kernel"]}})
        seen = {}
        for attempt in attempts.values():
            printed = attempt["printed"]
            self.assertEqual(printed["devices"], 1)
            self.assertEqual(printed["squares"], [number**2 for number in range(THREADS)])
            (given,) = attempt["nodes"][0]["gpus"]
            seen[given] = printed["uuid"]
        self.assertEqual(seen, {gpu["id"]: gpu["uuid"][len("GPU-") :] for gpu in gpus})

    def test_the_next_shard_gets_the_memory_of_an_orphan(self):
        suites = {
            "leaves": {"run": [*PROGRAM, "orphan", str(HELD_MIB)]},
            "next": {"needs": "leaves", "run": [*PROGRAM, "kernel"]},
        }
        attempts = self.run_on(self.idle[:1], suites)
        orphan = attempts["leaves"]["printed"]
        self.assertIn(f"pid {orphan['pid']}", " ".join(attempts["leaves"]["leftovers"]))
        self.assertFalse(Path(f"/proc/{orphan['pid']}").exists())
        free_mib = attempts["next"]["printed"]["free_mib"]
        self.assertGreater(free_mib, orphan["free_mib"] - HELD_MIB // 4)
        if self.idle[0]["memory_mib"] > 0:
            self.assertGreaterEqual(attempts["leaves"]["peak_gpu_memory_mib"], HELD_MIB)

    def test_programs_share_a_gpu_once_they_have_been_measured(self):
        run = [*PROGRAM, "hold", str(HELD_MIB // 4)]
        suites = {name: {"gpu_memory": "auto", "run": run} for name in "ab"}
        for shares in (False, True):
            first, second = sorted(
                self.run_on(self.idle[:1], suites).values(), key=lambda one: one["start"]
            )
            self.assertEqual(second["start"] < first["end"], shares)
            self.assertEqual(second["printed"]["squares"][-1], (THREADS - 1) ** 2)

    def test_a_program_that_a_neighbour_leaves_no_memory_passes_alone(self):
        suites = {
            "hog": {"gpu_memory": "1GiB", "run": [*PROGRAM, "hog"]},
            "victim": {"gpu_memory": "1GiB", "run": [*PROGRAM, "victim", str(HELD_MIB)]},
        }
        hog, victim = self.shards_of(self.idle[:1], suites)
        self.assertEqual((hog["outcome"], victim["outcome"]), ("passed", "flaky"))
        beside = (self.root / "out" / victim["attempts"][0]["log"]).read_text()
        self.assertIn("CUDA_ERROR_OUT_OF_MEMORY", beside)

    def fail_and_go_on(self, program, **keys):
        """The shard that fails. The GPU must then serve the next."""
        suites = {
            "bad": {"run": [*PROGRAM, program], "estimate": "1h", **keys},
            "next": {"run": [*PROGRAM, "kernel"], "estimate": "1s"},
        }
        bad, following = self.shards_of(self.idle[:1], suites, exit_code=1)
        self.assertEqual((len(bad["attempts"]), following["outcome"]), (1, "passed"))
        return bad

    def test_a_bad_address_is_explained_by_xid_31_and_blames_no_gpu(self):
        self.assertIn(31, self.fail_and_go_on("stray")["attempts"][0].get("xids", []))
        self.assertIn("Xid 31: a kernel read or wrote a bad address", self.console)

    def test_a_lack_of_memory_on_an_empty_gpu_stands(self):
        self.assertEqual(self.fail_and_go_on("too_much")["outcome"], "failed")
        self.assertIn("CUDA_ERROR_OUT_OF_MEMORY", self.console)

    def test_a_kernel_that_hangs_is_reported_and_ended(self):
        bad = self.fail_and_go_on("spin", timeout="15s")
        self.assertEqual(bad["outcome"], "timed_out")
        self.assertIn(
            "in spin", (self.root / "out" / bad["attempts"][0]["hang_report"]).read_text()
        )

    def test_pytorch_files_start_warm(self):
        if not all(map(importlib.util.find_spec, ("torch", "pytest"))):
            self.skipTest("this Python lacks PyTorch or pytest")
        for number in range(4):
            (self.root / f"test_{number}.py").write_text(TORCH_TEST)
        suite = {"pytest": ".", "python": sys.executable}
        attempts = self.run_to_pass(self.idle[:1], {"torch": suite}).values()
        self.assertTrue(all(attempt.get("warm") for attempt in attempts))
        seconds = min(attempt["end"] - attempt["start"] for attempt in attempts)
        FIGURES[self.id()] = f"{seconds:.1f} s for a file"

    def test_nccl_works_on_one_rank(self):
        gpus = [gpu for gpu in self.idle if "mig" not in gpu][:1]
        if not gpus or load_nccl() is None:
            self.skipTest("this machine has no NCCL, or only MIG instances")
        attempts = self.run_on(gpus, {"nccl": {"run": [*PROGRAM, "nccl"]}})
        self.assertEqual(attempts["nccl"]["printed"], {"status": 0, "sum": 7})

    def test_nccl_gives_the_right_values_over_all_gpus(self):
        probe = Path(machine.coord()).with_name("coord-probe")
        if bundle.is_bundle(Path(__file__).resolve().parent):
            self.skipTest("the tarball holds neither MPI nor NCCL; use ./dev test-gpu")
        self.assertTrue(shutil.which("mpirun"), "install Open MPI")
        gpus = [gpu for gpu in self.idle if "mig" not in gpu]
        if not gpus:
            self.skipTest("NCCL doesn't support MIG")
        suite = {
            "matrix": {"op": OPERATIONS},
            "launcher": "mpi",
            "gpus": len(gpus),
            "run": [str(probe), "--backend", "nccl", "--op", "${{ matrix.op }}"],
        }
        attempts = self.run_to_pass(gpus, {"nccl": suite})
        for op in OPERATIONS:
            output = attempts[f"nccl[op={op}]"]["output"]
            self.assertIn(f"# {op} over {len(gpus)} rank", output)
            self.assertIn("backend: nccl", output)
            self.assertGreater(float(re.search(r"algbw_gbps: (\S+)", output)[1]), 0)
